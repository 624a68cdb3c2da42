from decimal import Decimal

import pytest
from pydantic import BaseModel, Field
from support import agent, events, told

from uzda import UsageError, tool
from uzda.testing import Reply, call

PAY = call("refund", order_id="A-17", amount=5)
HONEST = {
    "output": {"refunded": "boolean"},
    "done_when": [{"check": "not output.refunded or len(done.refund) > 0", "why": "No refund was made."}],
}


async def test_a_claimed_success_goes_back_to_the_model(shop):
    clerk = shop.agent(call("finish", refunded=True), PAY, call("finish", refunded=True), **HONEST)
    assert (await clerk.run("Hi", user="c-1")).output == {"refunded": True}
    assert told(clerk)[0] == "Not accepted: No refund was made."


async def test_after_three_bad_answers_a_person_takes_over(shop):
    bad = [call("finish", refunded="maybe"), "All done!", call("finish", refunded=True)]
    clerk = shop.agent(*bad, '```json\n{"refunded": false}\n```', **HONEST)
    result = await clerk.run("Hi")
    assert (result.status, result.requests[0].kind) == ("waiting", "handover")
    assert (await clerk.answer(result.requests[0].id, "Say no.")).output == {"refunded": False}
    assert clerk.model.prompts[-1].messages[-1].text.endswith("Say no.")


async def test_an_empty_or_cut_reply_is_no_answer():
    assert (await agent(" ", Reply("Half a sen", cut=True), "Whole.").run("Hi")).output == "Whole."


async def test_calls_after_an_accepted_answer_do_not_run(shop):
    await shop.agent([call("finish", refunded=False), PAY], **HONEST).run("Hi", user="c-1")
    assert shop.paid == []


async def test_output_can_be_a_pydantic_model():
    class Quote(BaseModel):
        price: Decimal = Field(gt=0)

    clerk = agent(
        call("finish", price=-1), call("finish", price=0.1), output=Quote, done_when=[{"check": "output.price < 1"}]
    )
    assert (await clerk.run("Hi")).output == Quote(price=Decimal("0.1"))


async def test_the_users_next_message_answers_a_question_and_counts_as_typed(shop):
    rules = [{"when": "typed(args.order_id) and turns == 2", "level": "act"}]
    clerk = shop.agent([call("ask_user", question="Which order?"), PAY], PAY, "Ok", rules=rules)
    result = await clerk.run("Refund", user="c-1")
    assert (result.requests[0].kind, result.requests[0].why) == ("question", "Which order?")
    await clerk.run("It is A-17", user="c-1", run=result.run)
    assert told(clerk) == ["It is A-17", "Not run.", "Sent 5."]


async def test_a_message_rejects_what_waits_for_the_user_and_reaches_the_model(shop):
    clerk = shop.agent([PAY, PAY], "Fine", rules=[{"level": "propose", "by": "user"}])
    result = await clerk.run("Never mind", run=(await clerk.run("Refund")).run)
    assert (result.output, shop.paid) == ("Fine", [])
    assert [it.role for it in clerk.model.prompts[-1].messages] == ["user", "assistant", "tool", "tool", "user"]


async def test_a_message_cannot_get_past_an_operator(shop):
    clerk = shop.agent(PAY, rules="propose")
    with pytest.raises(UsageError, match="waiting for an operator"):
        await clerk.run("yes", run=(await clerk.run("Refund")).run)


@pytest.mark.parametrize("user", ["u2", None])
async def test_a_conversation_is_its_users_alone(user):
    clerk = agent("Noted.", "It is 4711.")
    result = await clerk.run("My code is 4711", user="u1")
    with pytest.raises(UsageError, match="another user"):
        await clerk.run("What is the code?", user=user, run=result.run)
    assert len(clerk.model.prompts) == 1


async def test_the_model_is_told_when_to_hand_over_and_a_rejection_cancels():
    clerk = agent(call("hand_over", why="They differ."), handover=[{"why": "The sources contradict each other."}])
    result = await clerk.run("Hi")
    assert "contradict" in clerk.model.prompts[0].tools[1].description
    assert (await clerk.reject(result.requests[0].id)).status == "cancelled"


async def test_the_runtime_hands_over_before_the_model_is_asked_and_once_a_turn(shop):
    rule = {"when": "turns >= 2", "why": "{turns} turns."}
    clerk = shop.agent("One", call("get_order", order_id="B-2"), "Two", handover=[rule])
    result = await clerk.run("Again", run=(await clerk.run("Hi")).run)
    assert (result.requests[0].why, len(clerk.model.prompts)) == ("2 turns.", 1)
    assert (await clerk.answer(result.requests[0].id, "Try once more.")).output == "Two"


async def test_a_large_result_is_stored_whole_and_read_in_pages():
    def read_on(prompt):
        handle = prompt.messages[-1].text.split('handle="')[1].split('"')[0]
        return call("read_result", handle=handle, offset=99_990)

    big = tool(name="big", effect="read")(lambda: "x" * 100_000 + "END")
    clerk = agent(call("big"), read_on, "Ok", tools=[big])
    result = await clerk.run("Hi")
    assert len(told(clerk)[0]) < 17_000 and told(clerk)[1] == "x" * 10 + "END"
    assert len(events(result, "settled")[0].result) == 100_003


async def test_stream_yields_the_journal_and_the_pieces_of_replies(shop):
    clerk = shop.agent(PAY, "Ok")
    streamed = [event async for event in clerk.stream("Hi", user="c-1")]
    assert [event.text for event in streamed if event.kind == "delta"] == ["Ok"]
    assert [event for event in streamed if event.kind != "delta"] == (await clerk.result(streamed[0].run)).events


def test_run_sync_blocks_and_parks_when_there_is_no_terminal(shop):
    assert agent("Ok").run_sync("Hi").output == "Ok"
    assert shop.agent(PAY, rules="propose").run_sync("Hi").status == "waiting"
