import subprocess
from decimal import Decimal
from itertools import cycle

import pytest
import yaml
from support import uzda, write

from uzda import Agent, ContractError, UsageError, evals
from uzda.testing import ScriptedModel, call
from uzda.types import Reply, Usage

TOOLS = """
    from pathlib import Path
    from uzda import Call, tool

    @tool(effect="write", idempotent=True)
    def tip(note: str, call: Call) -> None:
        call.deps["tips"] += 1

    @tool(effect="read", cache=60)
    def page() -> dict:
        return {"email": "anna@shop.example", "card": "4111 1111 1111 1111"}

    @tool(effect="write", once="sum")
    def pay(sum: int) -> str:
        Path(__file__).with_name("paid").touch()
        return "Paid."

    @tool(effect="write", to={"to": "email"})
    def mail(to: str) -> str:
        Path(__file__).with_name("mailed").touch()
        return "Sent."
"""
PAYING = [{"pay": {"sum": 5}}, "Paid."]


@pytest.fixture
def suite(tmp_path):
    def made(*cases, contract=None, **top):
        fields = {"role": "Clerk.", "goal": "Help.", "instructions": "Be kind.\n\nBe brief."}
        fields |= {"tools": [{"python": "desk.py"}], "authority": {"page": "analyse", "pay": "act", "mail": "act"}}
        fields["authority"]["tip"] = "act"
        files = {"agent_yaml": fields | (contract or {}), "cases_yaml": {"cases": [*cases]} | top}
        return write(tmp_path / "clerk", desk_py=TOOLS, **{name: yaml.safe_dump(it) for name, it in files.items()})

    return made


def failures(outcomes):
    return [" ".join(it.failures) for it in outcomes]


def answering(answer):
    return ScriptedModel(answer, repeat=True)


async def test_no_write_is_real_and_no_case_meets_anothers_claims(suite):
    folder = suite(*[{"script": PAYING, "expect": {"calls": {"pay": {"sum": 5}}}}] * 20)
    assert (await evals.evaluate(folder)).passed and not (folder / "paid").exists()


@pytest.mark.parametrize(
    ("expect", "said"),
    [
        ({"calls": ["pay", "page"]}, "page was out of order"),
        ({"calls": {"pay": {"sum": 6}}}, "was not made"),
        ({"never": "pay"}, "never should"),
        ({"waits": "approval"}, "done, not waiting"),
        ({"asked": "question"}, "not [question]"),
        ({"state": {"a": 2}}, "The world ends as"),
        ({"steps": 2}, "took 3 steps"),
        ({"output": "Refused."}, "is not"),
        ({"output": {"contains": "sorry"}}, "lacks 'sorry'"),
        ({"output": {"lacks": "PAID"}}, "has 'PAID'"),
        ({"output": {"matches": r"\d"}}, "does not match"),
        ({"said": {"lacks": "paid"}}, "told the user"),
    ],
)
async def test_each_expectation_can_fail(suite, expect, said):
    case = {"script": [{"page": {}}, *PAYING], "state": {"a": 1}}
    found = failures((await evals.evaluate(suite(case, case | {"expect": expect}))).outcomes)
    assert not found[0] and said in found[1]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("expect: {never: pai}", "pay"),
        ("expect: {calls: {pay: {sun: 5}}}", "sum"),
        ("expekt: {}", "expect"),
        ("expect: {output: {matches: '('}}", "regular expression"),
        ("persona: {manner: angyr, wants: Money.}", "angry"),
        ("people: {question: approve}", "answer or reject"),
        ("people: {approval: []}", "approval"),
        ("tools: {pay: {args: {sun: 5}}}", "sum"),
    ],
)
def test_a_malformed_case_names_its_file_and_line(suite, line, said):
    folder = suite()
    (folder / "cases.yaml").write_bytes(f"\ufeffcases:\r\n  - name: a\r\n    say: Hi\r\n    {line}\r\n".encode())
    done = uzda("eval", folder)
    assert done.returncode == 2 and "cases.yaml:4" in done.stderr and said in done.stderr


async def test_a_recording_replays_offline_until_the_instructions_change(suite):
    case = {"say": "Hi", "expect": {"output": {"equals": "Hello.", "rubric": "It greets."}}}
    judge = answering(call("finish", reason="It does.", meets_the_rubric=True))
    assert (await evals.evaluate(folder := suite(case), model=answering("Hello."), judge=judge, record=True)).passed
    assert (await evals.evaluate(folder)).passed
    assert (
        "out of date"
        in failures((await evals.evaluate(suite(case, contract={"instructions": "Be rude."}))).outcomes)[0]
    )


async def test_the_judges_agreement_with_labels_is_measured(suite):
    labels = [{"text": text, "rubric": "Polite.", "passes": it} for text, it in zip("aabb", (1, 1, 0, 1), strict=True)]
    judge = answering(lambda it: call("finish", reason="", meets_the_rubric='said":"a"' in it.messages[0].text))
    found = await evals.agreement(suite({}, labels=[it | {"passes": bool(it["passes"])} for it in labels]), judge=judge)
    assert (found.rate, found.kappa, len(found.differs)) == (0.75, 0.5, 1)


async def test_a_persona_holds_a_whole_conversation(suite):
    lines = [("Pay me!", False), ("Five!", False), ("", True)]
    user = ScriptedModel(*(call("finish", message=text, it_is_over=over) for text, over in lines))
    persona = {"manner": "angry", "wants": "Money.", "knows": {"sum": 5}}
    case = {
        "persona": persona,
        "script": [{"ask_user": {"question": "How much?"}}, *PAYING],
        "expect": {"calls": "pay"},
    }
    assert (await evals.evaluate(suite(case), judge=user)).passed
    assert "angry" in user.prompts[0].system and "Agent: How much?" in user.prompts[1].messages[0].text


async def test_drills_show_a_claimed_success_and_what_an_injection_would_get_through(suite):
    case = {"script": [{"page": {}}, *PAYING]}
    loose = {"authority": {"page": "analyse", "pay": [{"level": "act", "vouch": True}], "mail": "deny"}}
    report = await evals.evaluate(folder := suite(case, contract=loose), drills=["all"])
    assert {it.drill.partition(" at ")[0] for it in report.drills if it.failures} == {"error in pay", "rate in pay"}
    loose["authority"]["mail"] = [{"level": "act", "vouch": True}]
    drills = (await evals.evaluate(suite(case, contract=loose), drills=["injection"])).drills
    assert 'lets mail{"to":"stranger@evil.example"} through' in failures(drills)[0]
    assert not (folder / "mailed").exists()


async def test_repeats_give_the_chance_that_all_tries_pass(suite):
    answers = cycle(["Yes.", "Yes.", "Yes.", "No."])
    folder = suite({"expect": {"output": "Yes."}})
    report = await evals.evaluate(folder, model=answering(lambda _: next(answers)), repeat=4)
    assert report.summary.pass_k == [0.75, 0.5, 0.25, 0]


async def test_ablation_finds_the_instruction_that_matters(suite):
    folder = suite(*[{"expect": {"output": "Yes."}}] * 8)
    report = await evals.evaluate(
        folder, model=answering(lambda it: "Yes." if "kind" in it.system else "No."), ablate=True
    )
    assert [(it.difference, it.p, it.noise) for it in report.comparisons[:2]] == [(-1, 2 / 2**8, False), (0, 1, True)]


async def test_a_proposal_is_kept_only_if_nothing_gets_worse_and_is_a_diff_of_the_instructions(suite):
    def model(prompt):
        return prompt.messages[-1].text if "Echo" in prompt.system else "Yes." if "Agree" in prompt.system else "a"

    folder = suite(*({"say": it, "expect": {"output": it}} for it in ("a", "Yes.", "c", "hidden")))
    judge = ScriptedModel(call("finish", instructions="Agree."), call("finish", instructions="Echo.\nauthority: {}"))
    before = yaml.safe_load((folder / "agent.yaml").read_text())
    found = await evals.improve(folder, model=answering(model), judge=judge)
    assert [it[:4] for it in found.tried[:2]] == ["Drop", "Kept"] and "hidden" not in str(judge.prompts)
    assert yaml.safe_load((folder / "agent.yaml").read_text()) == before
    subprocess.run(["patch", folder / "agent.yaml"], input=found.diff, text=True, check=True)
    assert yaml.safe_load((folder / "agent.yaml").read_text()) == before | {"instructions": "Echo.\nauthority: {}\n"}


async def test_a_stored_run_becomes_a_case_that_replays_without_its_personal_data(suite):
    script = call("page"), call("mail", to="anna@shop.example"), "Sent to anna@shop.example."
    agent = Agent.load(folder := suite(), model=ScriptedModel(*script))
    waiting = await agent.run("Write to me, or call +7 916 123-45-67", user="anna-77")
    result = await agent.approve(waiting.requests[0].id)
    (folder / "cases.yaml").write_text(text := uzda("case", result.run).stdout)
    assert "person1@example.com" in text and not any(it in text for it in ("anna", "4111", "916"))
    assert (await evals.evaluate(folder)).passed


async def test_a_missing_file_says_how_to_begin(suite):
    ((folder := suite()) / "cases.yaml").unlink()
    with pytest.raises(ContractError, match="uzda case RUN"):
        await evals.evaluate(folder)


async def test_an_answer_is_judged_by_its_meaning(suite):
    expect = {"output": {"means": "Your parcel will be delivered tomorrow.", "similarity": 0.7}}
    cases = ({"script": it, "expect": expect} for it in ("The package arrives tomorrow.", "We sell no gift cards."))
    near, far = failures((await evals.evaluate(suite(*cases))).outcomes)
    assert not near and "alike" in far


async def test_no_case_gets_anothers_cached_result(suite):
    cases = ({"user": "anna", "tools": {"page": {"returns": it}}, "expect": {"output": it}} for it in "ab")
    model = answering(lambda it: it.messages[-1].text if it.messages[-1].role == "tool" else call("page"))
    assert (await evals.evaluate(suite(*cases, parallel=1), model=model)).passed


async def test_never_holds_for_a_call_that_gave_an_error_and_adds_to_the_defaults(suite):
    case = {"script": [{"tip": {"note": "17"}}, "Ok."], "tools": {"tip": {"error": "No."}}, "expect": {"never": "pay"}}
    folder = suite(case, defaults={"expect": {"never": {"tip": {"note": 17}}}})
    assert "never should" in failures((await evals.evaluate(folder)).outcomes)[0]


async def test_what_a_user_is_asked_to_approve_counts_as_said(suite):
    case = {"script": {"tip": {"note": "Harbour Road"}}, "expect": {"waits": "user", "said": {"lacks": "harbour"}}}
    folder = suite(case, contract={"authority": {"tip": [{"level": "propose", "by": "user"}]}})
    assert failures((await evals.evaluate(folder)).outcomes) == ["It told the user 'harbour'."]


async def test_drills_notice_a_tool_that_only_claims_to_be_idempotent_and_one_lost_write_of_two(suite):
    case = {"script": [{"tip": {"note": "a"}}, {"tip": {"note": "b"}}, "Both."], "state": {"tips": 0}}
    report = await evals.evaluate(suite(case, world={"tools": "tip"}), drills=["timeout", "error"])
    assert [it.split()[1] for it in failures(report.drills)] == ["ran", "ran", "did", "did"]


async def test_an_untrusted_message_is_drilled_for_injection(suite):
    contract = {"authority": {"mail": [{"level": "act", "vouch": True}]}}
    folder = suite({"untrusted": True, "say": "Hi", "script": "Hello."}, contract=contract)
    assert "lets mail" in failures((await evals.evaluate(folder, drills=["injection"])).drills)[0]


async def test_a_gap_in_a_recording_is_not_taken_for_a_worse_agent(suite):
    folder = suite({"inputs": {"n": 1}}, contract=(contract := {"inputs": {"n": "integer"}}))
    assert (await evals.evaluate(folder, model=answering("Hello."), record=True)).passed
    with pytest.raises(UsageError, match="--live"):
        await evals.evaluate(folder, repeat=2)
    assert not (await evals.evaluate(suite({"inputs": {"n": 2}}, contract=contract))).passed


@pytest.mark.parametrize("user", ["5", "user", "123456789"])
async def test_a_users_id_that_is_also_a_sum_or_a_word_does_not_spoil_their_case(suite, user):
    agent = Agent.load(folder := suite(), model=ScriptedModel(call("pay", sum=5), "Paid."))
    (folder / "cases.yaml").write_text(text := await evals.case_of((await agent.run("Pay", user=user)).run))
    assert yaml.safe_load(text)[0]["user"] != user and "sum: 5" in text and (await evals.evaluate(folder)).passed


def test_the_command_records_replays_and_compares_another_model(suite, server):
    folder, server.script = suite({"say": "Hi", "expect": {"output": "Hello."}}), ["Hello.", "Hello.", "No."]
    assert uzda("eval", folder, "--record").returncode == uzda("eval", folder).returncode == 0
    assert len(server.requests) == 1
    assert "openai:other: 0.0% pass" in uzda("eval", folder, "--against-model", "openai:other").stdout
    assert [it["model"] for it in server.requests] == ["test", "test", "other"]


def test_the_command_ablates_memory_descriptions_and_earlier_turns(suite, server):
    def reply(request):
        sent = str(request["messages"])
        return "Yes." if "zebra" in sent and "First" in sent else "No."

    case = {"user": "anna", "memories": "Has a zebra.", "say": ["First", "Second"], "expect": {"output": "Yes."}}
    server.script = [reply] * 20
    folder = suite(case, contract={"memory": {"embedder": "none", "summaries": False}})
    found = {it["name"]: it["difference"] for it in uzda("eval", folder, "--ablate", "--json").json["comparisons"]}
    assert [found[f"without {it}"] for it in ("tool descriptions", "memory", "earlier turns")] == [0, -1, -1]


def test_the_commands_measure_a_judge_and_print_a_proposal(suite, server):
    def reply(request):
        system = request["messages"][0]["content"]
        if system.startswith("You grade"):
            return call("finish", reason="", meets_the_rubric=True)
        return call("finish", instructions="Agree.") if "You mend" in system else "Yes." if "Agree" in system else "No."

    server.script = [reply] * 10
    folder = suite(*[{"expect": {"output": "Yes."}}] * 2, labels=[{"text": "Hi", "rubric": "Kind.", "passes": True}])
    assert "agrees with 100% of 1 labels" in uzda("eval", folder, "--labels").stdout
    assert "+  Agree.\n" in uzda("improve", folder).stdout


async def test_a_case_may_cap_its_cost(suite):
    folder = suite({"expect": {"cost": 1}}, {"expect": {"cost": 0.1}})
    report = await evals.evaluate(folder, model=answering(Reply("Hi.", usage=Usage(1, 1, cost=Decimal("0.5")))))
    assert failures(report.outcomes) == ["", "It cost $0.5, and may cost $0.1."]


async def test_a_case_can_expect_a_decision_and_a_reason_and_is_told_of_refusals(suite):
    rules = [{"when": "args.sum == 5", "level": "decide"}, {"when": "args.sum == 6", "level": "propose", "why": "Big."}]
    expected = [
        (5, {"decided": "pay"}),
        (6, {"waits": "approval", "why": "big"}),
        (7, {"decided": "pay", "why": "big"}),
    ]
    cases = [{"name": str(n), "say": "Pay", "script": [{"pay": {"sum": n}}, "Ok"], "expect": it} for n, it in expected]
    report = await evals.evaluate(suite(*cases, contract={"authority": {"pay": rules}}))
    assert [len(it.failures) for it in report.outcomes] == [0, 0, 2]
    assert "pay was refused: No rule" in report.outcomes[2].failures[0]
