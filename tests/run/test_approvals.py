import asyncio
from typing import Annotated

import pytest
from pydantic import AfterValidator, SecretStr
from support import agent, events, told

from uzda import Agent, NotDone, UsageError, tool
from uzda.testing import ScriptedModel, call

MANAGER = {"by": "m-7", "roles": ["manager"]}


def refund(amount):
    return call("refund", order_id="A-17", amount=amount)


async def parked(clerk):
    result = await clerk.run("Hi", user="c-1")
    assert result.status == "waiting"
    return result.requests[0].id


async def test_an_approval_runs_the_call_once_and_says_who_gave_it(shop):
    clerk = shop.agent(refund(100), "Ok")
    request = await parked(clerk)
    with pytest.raises(NotDone, match="waiting"):
        _ = (await clerk.result((await clerk.inbox())[0].run)).output
    result = await clerk.approve(request, **MANAGER)
    with pytest.raises(UsageError, match="approved by m-7"):
        await clerk.approve(request)
    assert (result.output, shop.paid, await clerk.inbox()) == ("Ok", [("A-17", 100)], [])


@pytest.mark.parametrize(
    "who", [{"by": "c-1", "roles": ["manager"]}, {"by": "m-7"}, {"by": "m-7", "roles": "managers"}]
)
async def test_only_an_operator_with_the_role_may_decide(shop, who):
    clerk = shop.agent(refund(100))
    with pytest.raises(UsageError):
        await clerk.approve(await parked(clerk), **who)
    assert shop.paid == [] and len(await clerk.inbox()) == 1


async def test_a_request_for_the_user_is_not_an_operators_to_approve(shop):
    clerk = shop.agent(refund(1), "Ok", rules=[{"level": "propose", "by": "user"}])
    request = await parked(clerk)
    with pytest.raises(UsageError, match="own user"):
        await clerk.approve(request, **MANAGER)
    assert (await clerk.approve(request, by="c-1")).status == "done"


async def test_each_decision_is_bound_to_one_call(shop):
    clerk = shop.agent([refund(5), refund(500), refund(5)], "Ok", rules="propose")
    result = await clerk.approve(await parked(clerk))
    result = await clerk.reject(result.requests[0].id, "Too much.")
    assert (result.requests[0].args["amount"], shop.paid) == (5, [("A-17", 5)])


async def test_a_rejected_call_is_refused_for_the_rest_of_the_turn(shop):
    clerk = shop.agent(refund(100), refund("100.00"), "Sorry", refund(100))
    result = await clerk.reject(await parked(clerk), "Out of policy.")
    assert "Out of policy." in told(clerk)[0] and "already rejected" in told(clerk)[1]
    assert (await clerk.run("Please", user="c-1", run=result.run)).status == "waiting"


async def test_edited_arguments_are_validated_run_and_told_to_the_model(shop):
    clerk = shop.agent(refund(100), "Ok")
    request = await parked(clerk)
    with pytest.raises(UsageError, match="still open"):
        await clerk.approve(request, args={"amount": "lots"})
    await clerk.approve(request, args={"amount": 60.5})
    assert shop.paid == [("A-17", 60.5)]
    assert told(clerk) == ['A person changed the arguments to {"order_id":"A-17","amount":60.5}.\nSent 60.5.']


async def test_an_approval_does_not_beat_a_deny(shop):
    clerk = shop.agent(refund(100), refund(101), "Ok")
    result = await clerk.approve(await parked(clerk), args={"amount": 999})
    shop.orders["A-17"]["total"] = 10
    await clerk.approve(result.requests[0].id)
    assert shop.paid == [] and told(clerk)[1] == "Refused: Only 10 was paid."


async def test_an_edit_that_needs_another_approver_opens_a_new_request(shop):
    rules = [{"when": "args.amount < 10", "level": "propose", "by": "user"}, {"level": "propose", "by": "manager"}]
    clerk = shop.agent(refund(5), "Ok", rules=rules)
    result = await clerk.approve(await parked(clerk), args={"amount": 99}, by="c-1")
    assert (result.requests[0].by, result.requests[0].args["amount"], shop.paid) == ("manager", 99, [])


@pytest.mark.parametrize("how", ["approve", "resume"])
async def test_an_expired_request_is_rejected(shop, how):
    clerk = shop.agent(refund(100), "Ok", limits={"wait": 0.2})
    request = await parked(clerk)
    await asyncio.sleep(0.21)
    assert await clerk.inbox() == []
    result = await (clerk.approve(request) if how == "approve" else clerk.resume(request.rpartition("-")[0]))
    assert (result.status, shop.paid, events(result, "answered")[0].verdict) == ("done", [], "expired")


async def test_of_many_who_decide_at_once_one_wins(shop):
    clerk = shop.agent(refund(100), "Ok")
    request = await parked(clerk)
    ends = await asyncio.gather(*(clerk.approve(request) for _ in range(8)), return_exceptions=True)
    assert sum(not isinstance(end, UsageError) for end in ends) == len(shop.paid) == 1


async def test_a_run_keeps_its_contract_but_todays_refusals_hold_too(shop):
    first, second = [await parked(shop.agent(refund(100))) for _ in range(2)]
    result = await shop.agent(refund(101), rules="act").approve(first)
    assert result.requests[0].args["amount"] == 101
    await shop.agent("Ok", rules="deny").approve(second)
    assert shop.paid == [("A-17", 100)]


async def test_cancelling_closes_the_request(shop):
    clerk = shop.agent(refund(100))
    request = await parked(clerk)
    result = await clerk.cancel(request.rpartition("-")[0], by="m-7")
    assert (result.status, result.error, await clerk.inbox()) == ("cancelled", "Cancelled by m-7.", [])
    with pytest.raises(UsageError, match="cancelled"):
        await clerk.approve(request)


async def test_another_agent_cannot_carry_the_run_on(shop):
    request = await parked(shop.agent(refund(100)))
    with pytest.raises(UsageError, match="belongs to the agent"):
        await shop.agent(name="other").approve(request)


async def test_the_tool_its_verify_and_its_undo_get_the_values_that_were_approved():
    got = []

    @tool(effect="critical")
    def store(password: SecretStr, data: bytes, cents: Annotated[int, AfterValidator(lambda it: it * 100)], note: str):
        got.append((password.get_secret_value(), data, cents))

    store.verify(lambda password, data, cents: not store(password, data, cents, ""))
    store.undo(lambda password, data, cents: store(password, data, cents, ""))
    clerk = agent(call("store", password="hunter2", data="abc", cents=5, note="a"), "Ok", tools=[store])
    result = await clerk.approve(await parked(clerk), args={"note": "b"})
    await clerk.undo(result.run)
    assert got == [("hunter2", b"abc", 500)] * 3


async def test_an_answer_and_a_message_at_once_are_not_both_acknowledged():
    clerk = agent(call("ask_user", question="Which?"), "Ok", repeat=True)
    request = await parked(clerk)
    both = clerk.answer(request, "One"), clerk.run("Two", user="c-1", run=request.rpartition("-")[0])
    ends = await asyncio.gather(*both, return_exceptions=True)
    acknowledged = {text for text, end in zip(["One", "Two"], ends, strict=True) if not isinstance(end, UsageError)}
    assert acknowledged == {"One", "Two"} & {message.text for message in clerk.model.prompts[-1].messages} != set()


async def test_an_expired_request_does_not_block_the_conversation(shop):
    clerk = shop.agent(refund(100), "Sorry", "Hello", limits={"wait": 0.2})
    request = await parked(clerk)
    await asyncio.sleep(0.21)
    assert (await clerk.run("Well?", user="c-1", run=request.rpartition("-")[0])).output == "Hello"


async def test_unnamed_agents_do_not_share_their_runs(shop):
    first = Agent(role="Refunds.", goal="Help.", tools=shop.tools, model=ScriptedModel(refund(1)))
    await parked(first)
    assert await Agent(role="Payables.", goal="Help.").inbox() == []
    assert [it.status for it in await Agent(role="Refunds.", goal="Help.").runs("waiting")] == ["waiting"]
