import subprocess

import pytest
from support import REFUND_RULES, UZDA, agent, uzda, write

from uzda import Agent, UsageError, tool
from uzda.audit import backtest, suggest
from uzda.testing import ScriptedModel, call


def refund(amount, order_id="A-17"):
    return call("refund", order_id=order_id, amount=amount)


@pytest.fixture
async def history(shop):
    for line in (refund(10), refund(40), refund(70), refund(5, "B-2")):
        clerk = shop.agent(line, "Ok")
        for request in (await clerk.run("Hi", user="c-1")).requests:
            await clerk.reject(request.id)
    shop.orders.clear()  # a backtest that made a look-up would now fail its rules
    shop.paid.clear()


async def changes(agent):
    return [(case.args["amount"], case.was, case.now) for case in (await backtest(agent)).changes]


async def test_the_same_contract_changes_nothing(shop, history):
    result = await backtest(shop.agent())
    assert (result.runs, result.calls, result.changes) == (4, 4, [])


async def test_it_lists_what_would_newly_run_wait_or_be_refused_and_has_no_effect(shop, history):
    rules = [
        {"when": "args.amount == 10", "level": "deny"},
        REFUND_RULES[0],
        {"when": "args.amount > 50", "level": "act"},
    ]
    changed = shop.agent(rules=[*rules, {"level": "propose"}])
    assert await changes(changed) == [(10, "run", "refused"), (40, "run", "wait"), (70, "wait", "run")]
    assert (await backtest(changed)).changes[-1].people == "rejected"
    assert (shop.paid, changed.model.prompts) == ([], [])


async def test_a_look_up_that_was_never_recorded_is_unknown(shop, history):
    changed = shop.agent(rules=[{"when": "get_order('Z-1').total > 0", "level": "act"}])
    assert {now for _, _, now in await changes(changed)} == {"unknown"}


async def test_a_read_stands_in_for_a_look_up_until_something_is_written(shop):
    await shop.agent(call("get_order", order_id="B-2"), refund(1, "B-2"), refund(2, "B-2"), "Ok", rules="act").run(
        "Hi", user="c-1"
    )
    assert await changes(shop.agent()) == [(1, "run", "refused"), (2, "run", "unknown")]


async def test_a_new_budget_is_played_across_the_runs(shop, history):
    changed = shop.agent(budgets=[{"tool": "refund", "sum": "amount", "max": 45, "period": "1d"}])
    assert await changes(changed) == [(40, "run", "refused"), (70, "wait", "refused")]


async def test_a_budget_that_refused_before_is_no_change(shop):
    budgets = [{"tool": "refund", "max": 1, "period": "1d"}]
    await shop.agent(refund(1), refund(2), "Ok", budgets=budgets).run("Hi", user="c-1")
    assert await changes(shop.agent(budgets=budgets)) == []
    assert await changes(shop.agent()) == [(2, "refused", "run")]


async def test_a_change_of_approver_is_a_change(shop, history):
    changed = shop.agent(rules=[*REFUND_RULES[:3], {"level": "propose", "by": "user"}])
    assert [(case.was_by, case.by) for case in (await backtest(changed)).changes] == [(("manager",), ("user",))]


async def test_edited_arguments_are_judged_and_only_what_ran_uses_a_budget(shop):
    fields = {"budgets": [{"tool": "refund", "sum": "amount", "max": 130, "period": "1d"}]}
    await shop.agent(refund(120), **fields).run("Still waiting", user="c-1")
    clerk = shop.agent(refund(60), refund(40), "Ok", **fields)
    await clerk.approve((await clerk.run("Hi", user="c-1")).requests[0].id, args={"amount": 90})
    assert await changes(shop.agent(**fields)) == []
    stricter = shop.agent(rules=[{"when": "args.amount == 90", "level": "deny"}, *REFUND_RULES])
    assert await changes(stricter) == [(90, "wait", "refused")]


async def test_changed_facts_and_limits_on_calls_are_played_forward(shop):
    await shop.agent(call("get_order", order_id="none"), refund(1), refund(2), "Ok", rules="deny").run("Hi")
    assert await changes(shop.agent(rules="act", limits={"calls": {"refund": 1}})) == [(1, "refused", "run")]
    shop.tools[0] = tool(effect="read")(shop.tools[0].hook.function)
    assert {now for _, _, now in await changes(shop.agent(rules="act"))} == {"wait"}


async def test_whose_runs_is_asked_when_it_is_not_clear(shop, history):
    assert (await backtest(shop.agent(name="draft"))).agent == "clerk"
    await shop.agent("Ok", name="other").run("Hi")
    with pytest.raises(UsageError, match="--of with one of: clerk, other"):
        await backtest(shop.agent(name="draft"))


HEAD = "role: Clerk.\ngoal: Help.\ntools: [{python: tools.py}]\nlimits: {steps: 200}\n"
TOOLS = "from uzda import tool\n@tool(trusted=True)\ndef refund(order_id: str, amount: int): ..."
BLOCK = """authority:
  refund:  # mind the cap
    - {when: args.amount > 500, level: deny}
    - level: propose
      by: manager
"""


async def decide(folder, authority, amounts, most=80, tools=TOOLS, **options):
    """A manager approves up to `most`, cuts down the next one, and rejects the rest."""
    write(folder, tools_py=tools)
    (folder / "agent.yaml").write_bytes((HEAD + authority).encode())
    clerk = Agent.load(folder, model=ScriptedModel([refund(amount) for amount in amounts], "Ok"))
    result = await clerk.run("Hi", **options)
    while result.requests:
        (request,) = result.requests
        if request.args["amount"] > most + 1:
            result = await clerk.reject(request.id)
        else:
            result = await clerk.approve(request.id, args={"amount": min(request.args["amount"], most)})
    return clerk


@pytest.mark.parametrize(
    "authority",
    [BLOCK, BLOCK.replace("\n", "\r\n"), "authority: {refund: propose}", "authority: {refund: [{level: propose}]}"],
)
async def test_a_suggestion_is_a_diff_with_its_backtest_and_a_bound(tmp_path, authority):
    await decide(tmp_path, authority, range(11, 85))
    (made,) = uzda("suggest", ".", "--json", cwd=tmp_path).json["suggestions"]
    assert made["evidence"] == "All 70 calls of refund with amount up to 80 were approved."
    assert (made["rule"]["when"], len(made["changes"])) == ("11 <= args.amount <= 80", 71)
    assert (1 - made["risk"]) ** 70 == pytest.approx(0.05)
    assert uzda("backtest", tmp_path, "--json").json["changes"] == []

    printed = subprocess.run([*UZDA, "suggest", "."], cwd=tmp_path, capture_output=True).stdout
    subprocess.run(["git", "apply", "-p0"], input=printed, cwd=tmp_path, check=True, capture_output=True)
    assert uzda("backtest", tmp_path, "--json").json["changes"] == made["changes"]
    assert "Would newly run: 71" in uzda("backtest", tmp_path).stdout


@pytest.mark.parametrize(
    ("authority", "amounts", "options"),
    [
        pytest.param(BLOCK, range(1, 30), {}, id="too few"),
        pytest.param(BLOCK, range(1, 80), {"most": 20}, id="objections"),
        pytest.param(BLOCK.replace("manager", "user"), range(1, 80), {}, id="the user's consent"),
        pytest.param(BLOCK, range(1, 80), {"untrusted": True}, id="flow would still ask"),
    ],
)
async def test_nothing_is_suggested_without_grounds(tmp_path, authority, amounts, options):
    assert (await suggest(await decide(tmp_path, authority, amounts, **options))).suggestions == []


@pytest.mark.parametrize(
    ("before", "amounts", "after"),
    [
        pytest.param(BLOCK.replace("manager", "user"), range(1, 80), BLOCK, id="only users approved"),
        pytest.param(
            BLOCK,
            range(10, 80),
            BLOCK + "budgets: [{tool: refund, max: 70, period: 1d}]",
            id="a budget hides an objection",
        ),
    ],
)
async def test_the_evidence_is_what_the_right_people_really_said(tmp_path, before, amounts, after):
    clerk = await decide(tmp_path, before, amounts)
    if "budgets" in after:
        clerk = Agent.load(tmp_path, model=ScriptedModel(refund(12), "Ok"))
        await clerk.reject((await clerk.run("Hi")).requests[0].id)
    (tmp_path / "agent.yaml").write_text(HEAD + after)
    assert (await suggest(Agent.load(tmp_path))).suggestions == []


async def test_no_number_is_left_unbounded(tmp_path):
    optional = TOOLS.replace("amount: int", "amount: int, tip: int | None = None")
    (made,) = (await suggest(await decide(tmp_path / "a", BLOCK, range(1, 80), tools=optional))).suggestions
    assert made.rule["when"] == "1 <= args.amount <= 79 and args.tip is None"
    nested = TOOLS.replace("amount: int", "amount: int, fees: list[int] = [1]")
    assert (await suggest(await decide(tmp_path / "b", BLOCK, range(1, 80), tools=nested))).suggestions == []


async def test_rules_that_tools_share_get_no_diff(tmp_path):
    tools = TOOLS + "\n@tool\ndef wire(amount: int): ..."
    advice = await suggest(
        await decide(tmp_path, "authority: {refund: &m [{level: propose}], wire: *m}", range(1, 80), tools=tools)
    )
    assert (len(advice.suggestions), advice.diff) == (1, "")


async def test_a_twin_that_once_refused_after_its_approval_is_no_change():
    pay = tool(name="pay", once=[])(lambda: None)
    clerk = agent(call("pay"), call("pay"), "Ok", "Ok", tools=[pay], authority={"pay": "propose"})
    for waiting in [await clerk.run("Pay"), await clerk.run("Pay")]:
        await clerk.approve(waiting.requests[0].id)
    assert (await backtest(clerk)).changes == []
