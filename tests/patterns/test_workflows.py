import asyncio
import time
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from pydantic import AfterValidator, BaseModel
from support import agent, uzda, write

from uzda import ContractError, ModelError, NotDone, StepError, UsageError, llm, tool
from uzda.testing import ScriptedModel, call


class Ticket(BaseModel):
    topic: Literal["refund", "other"]
    amount: Decimal


@dataclass
class Line:
    sku: str


def test_an_llm_function_gives_its_type_and_sends_a_wrong_answer_back():
    model = ScriptedModel(call("finish", topic="spam", amount=1), call("finish", topic="refund", amount=19.99))

    @llm(model=model)
    def read(text: str, language: str = "en") -> Ticket:
        """Read the ticket."""

    assert read("Money back!") == Ticket(topic="refund", amount=Decimal("19.99"))
    assert model.prompts[0].messages[-1].text.endswith("text: Money back!\nlanguage: en\n\nRead the ticket.")
    assert len(model.prompts[0].messages) == 1
    with pytest.raises(UsageError, match="Wrong arguments for read"):
        read(5)


@pytest.mark.parametrize(
    ("kind", "line", "value"),
    [
        (str, "Hi.", "Hi."),
        (bool, call("finish", answer=False), False),
        (int | None, call("finish", answer=None), None),
        (list[Line], call("finish", answer=[{"sku": "a"}]), [Line("a")]),
    ],
)
async def test_an_llm_function_may_give_any_type(kind, line, value):
    async def ask() -> kind:
        """Answer."""

    assert await llm(model=ScriptedModel(line))(ask)() == value


async def test_an_llm_function_that_gets_no_valid_answer_raises_and_leaves_no_request():
    @llm(model=ScriptedModel("many", repeat=True))
    async def number() -> int:
        """Count."""

    with pytest.raises(NotDone, match="3 answers were not accepted"):
        await number()
    assert uzda("inbox", "--json").json == []
    with pytest.raises(ContractError, match="needs a docstring"):
        llm(lambda: 1)


async def test_an_llm_function_is_a_step_in_a_workflow_and_its_own_run_in_a_tool():
    @llm(model=ScriptedModel("own"))
    async def word() -> str:
        """A word."""

    @tool(effect="read")
    async def inner():
        return await word()

    async def flow(steps):
        return f"{await word()} {await steps.call('inner')}"

    result = await agent("shared", workflow=flow, tools=[inner]).run()
    assert (result.output, result.usage.steps) == ("shared own", 1)


async def test_a_workflow_passes_the_gate_and_may_handle_a_refusal(shop):
    async def flow(steps):
        try:
            await steps.call("refund", order_id="B-2", amount=5)
        except StepError as error:
            return f"{error} {await steps.call('refund', order_id=steps.text, amount=100)}"

    made = shop.agent(workflow=flow)
    waiting = await made.run("A-17", user="c-1")
    assert (await made.approve(waiting.requests[0].id)).output == "Not this customer's order. Sent 100."
    assert shop.paid == [("A-17", 100)]


async def test_the_text_of_a_workflow_is_the_same_after_a_question():
    async def flow(steps):
        return await steps.think(f"{steps.text} {await steps.ask(steps.text + '?')} {await steps.ask('More?')}")

    made = agent(lambda prompt: " | ".join(it.text for it in prompt.messages), workflow=flow)
    run = (await made.run("Tea")).run
    await made.run("Green", run=run)
    assert (await made.run("No", run=run)).output == "Tea | Tea? | Green | More? | No | Tea Green No"


async def first(steps):
    await steps.call("refund", order_id="A-17", amount=5)
    return await steps.ask("Well?")


async def other_amount(steps):
    await steps.call("refund", order_id="A-17", amount=6)


async def other_step(steps):
    await steps.ask("Well?")


async def shorter(steps):
    return await steps.call("refund", order_id="A-17", amount=5)


async def swallowing(steps):
    try:
        await other_amount(steps)
    except Exception:
        return "Fine."


@pytest.mark.parametrize(
    ("changed", "said"),
    [
        (other_amount, "step 1/1.workflow/1 was `call refund`, and is now the same with other arguments"),
        (other_step, "is now `ask`"),
        (shorter, "was `ask`, and is now gone"),
        (swallowing, "has changed"),
    ],
)
async def test_changed_code_under_a_waiting_run_is_said_and_the_old_code_still_resumes_it(shop, changed, said):
    waiting = await shop.agent(workflow=first).run(user="c-1")
    failed = await shop.agent(workflow=changed).answer(waiting.requests[0].id, "Good")
    assert failed.status == "failed" and said in failed.error
    assert (await shop.agent(workflow=first).resume(waiting.run)).output == "Good"
    assert shop.paid == [("A-17", 5)]


async def test_a_workflow_that_has_ended_may_change_under_its_conversation(shop):
    done = await shop.agent(workflow=shorter).run(user="c-1")
    assert (await shop.agent(workflow=other_step).run("More", user="c-1", run=done.run)).requests[0].why == "Well?"


async def test_a_workflow_cannot_swallow_a_models_failure_or_take_steps_from_other_tasks():
    async def careless(steps):
        try:
            return await steps.think("Hi")
        except Exception:
            return "Swallowed."

    async def gathering(steps):
        await asyncio.gather(steps.think("a"), steps.think("b"))

    async def outer_steps(steps):
        await steps.parallel(lambda _: steps.think("a"))

    made = agent(ModelError("down"), "Up.", workflow=careless)
    assert (failed := await made.run()).error == "down"
    assert (await made.resume(failed.run)).output == "Up."
    for flow in (gathering, outer_steps):
        assert "steps.parallel" in (await agent(workflow=flow).run()).error


async def test_an_error_that_a_workflow_does_not_handle_goes_to_a_person_and_its_answer_is_checked(shop):
    assert "Not this customer's order" in (await shop.agent(workflow=first).run(user="c-2")).requests[0].why
    waiting = await shop.agent(workflow=shorter, output={"sent": "boolean"}).run(user="c-1")
    assert "not an acceptable answer" in waiting.requests[0].why


async def test_parallel_replies_do_not_pass_the_limit_together():
    async def slow(prompt):
        await asyncio.sleep(0.01)
        return "Ok."

    async def flow(steps):
        return await steps.map(lambda steps, it: steps.think("Hi"), range(20))

    made = agent(slow, repeat=True, workflow=flow, limits={"steps": 5})
    assert (await made.run()).status == "stopped" and len(made.model.prompts) == 5


async def test_ten_independent_steps_are_under_way_at_once():
    barrier = asyncio.Barrier(10)

    async def meet(prompt):
        await asyncio.wait_for(barrier.wait(), 5)
        return "Ok."

    async def flow(steps):
        return len(await steps.map(lambda steps, it: steps.think("Hi"), range(10)))

    assert (await agent(meet, repeat=True, workflow=flow).run()).output == 10


async def test_a_turn_that_one_branch_ends_leaves_no_request_of_another_open():
    async def flow(steps):
        await steps.parallel(lambda it: it.ask("Name?"), lambda it: it.hand_over("Help."))

    made = agent(workflow=flow)
    question, handover = (await made.run()).requests
    assert (await made.reject(handover.id)).status == "cancelled" and await made.inbox() == []
    with pytest.raises(UsageError, match="closed"):
        await made.answer(question.id, "Anna")


def test_a_sleeping_run_holds_no_process_and_is_woken_when_due(tmp_path):
    write(
        tmp_path,
        agent_yaml="role: r\ngoal: g\nworkflow: flow.py:remind",
        flow_py="async def remind(steps):\n    await steps.sleep(float(steps.text))\n    return 'Time.'",
    )
    long, short = (uzda("run", tmp_path, seconds) for seconds in (3600, 2.1))
    assert long.returncode == short.returncode == 3 and "sleeps until" in long.stderr
    asleep = uzda("runs", "--json").json[1]["run"]
    assert "asleep" in uzda("run", tmp_path, "Hello", "--continue", asleep).stderr
    assert uzda("resume", asleep, "--json").json["wakes"]
    time.sleep(2.1)
    assert [it["output"] for it in uzda("wake", "--json").json] == ["Time."]
    assert uzda("cancel", asleep, "--json").json["status"] == "cancelled"


@pytest.mark.parametrize("wrong", [lambda steps: None, Line])
def test_a_workflow_must_be_an_async_function_of_steps(wrong):
    with pytest.raises(ContractError, match="A workflow is an `async def`"):
        agent(workflow=wrong)


async def test_a_rejected_confirmation_is_false_and_a_message_cannot_restart_work_that_has_paid(shop):
    async def flow(steps):
        await shorter(steps)
        return "Shipped." if await steps.confirm("ship", {}, by="user") else "Kept."

    made = shop.agent(workflow=flow)
    waiting = await made.run(user="c-1")
    with pytest.raises(UsageError, match="effects and all"):
        await made.run("yes", user="c-1", run=waiting.run)
    assert (await made.reject(waiting.requests[0].id)).output == "Kept." and len(shop.paid) == 1


async def test_a_finally_block_runs_when_the_work_ends_and_not_when_it_parks(shop):
    async def flow(steps):
        try:
            return await steps.ask("Sure?")
        finally:
            await shorter(steps)

    made = shop.agent(workflow=flow)
    waiting = await made.run(user="c-1")
    assert shop.paid == []
    assert (await made.answer(waiting.requests[0].id, "Yes")).output == "Yes" and len(shop.paid) == 1


async def test_slips_in_a_workflow_are_named():
    async def unawaited(steps):
        return steps.think("Hi")

    async def misspelt(steps):
        return await steps.think("Hi", tools=["pya"])

    assert "return await" in (await agent(workflow=unawaited).run()).error
    assert "Did you mean 'pay'?" in (await agent(workflow=misspelt, tools=[tool(lambda: 1, name="pay")]).run()).error


def test_a_validator_that_changes_a_value_does_so_once():
    @llm(model=ScriptedModel(call("finish", answer=1)))
    def cents() -> Annotated[int, AfterValidator(lambda it: it * 100)]:
        """Dollars."""

    assert cents() == 100
