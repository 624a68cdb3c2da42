import asyncio
from decimal import Decimal

import pytest
from support import agent, told

from uzda import Agent, UsageError, tool
from uzda.models.openai import OpenAI
from uzda.testing import Reply, Usage, call

LOOK, PAY = call("get_order", order_id="A-17"), call("refund", order_id="A-17", amount=1)


async def test_a_model_that_never_ends_is_stopped_and_the_next_turn_starts_afresh(shop):
    clerk = shop.agent(LOOK, repeat=True, limits={"steps": 3})
    result = await clerk.run("Hi")
    assert (result.status, len(clerk.model.prompts)) == ("stopped", 3)
    assert (await clerk.resume(result.run)).usage.steps == 3
    assert (await clerk.run("Go on", run=result.run)).usage.steps == 6


async def test_the_defaults_are_finite(shop):
    clerk = shop.agent(lambda prompt: call("get_order", order_id=str(len(prompt.messages))), repeat=True)
    assert (await clerk.run("Hi")).status == "stopped"


@pytest.mark.parametrize("limits", [{"tokens": 100}, {"cost": 0.5}])
async def test_the_reply_that_crosses_a_limit_makes_no_call(shop, limits):
    clerk = shop.agent(Reply(calls=(PAY,), usage=Usage(90, 20, cost=Decimal("0.6"))), "Ok", limits=limits)
    result = await clerk.run("Hi", user="c-1")
    assert result.status == "stopped" and next(iter(limits)) in result.error
    await clerk.run("Well?", user="c-1", run=result.run)
    assert (shop.paid, told(clerk)) == ([], ["Not run."])


async def test_seconds_cut_a_slow_model_short():
    result = await agent(lambda _: asyncio.Event().wait(), limits={"seconds": 0.05}).run("Hi")
    assert result.status == "stopped" and "seconds" in result.error


async def test_waiting_and_downtime_are_not_counted(shop):
    clerk = shop.agent(PAY, ConnectionError("down"), "Ok", rules="propose", limits={"seconds": 1})
    result = await clerk.run("Hi")
    await asyncio.sleep(1)
    result = await clerk.approve(result.requests[0].id)
    await asyncio.sleep(1)
    assert (await clerk.resume(result.run)).output == "Ok"


async def test_calls_hold_for_the_whole_run_and_refuse_only_that_tool(shop):
    clerk = shop.agent(PAY, "Ok", PAY, [LOOK] * 3, "Ok", limits={"calls": {"refund": 1, "get_order": 2}})
    result = await clerk.run("Hi", user="c-1")
    assert (await clerk.run("Again", user="c-1", run=result.run)).status == "done"
    assert [text.startswith("Refused") for text in told(clerk)] == [False, True, False, False, True]


async def test_a_request_over_the_context_limit_is_not_sent():
    clerk = agent("Ok", limits={"context": 1000})
    assert (await clerk.run("word " * 1000)).status == "stopped" and not clerk.model.prompts


async def test_cost_comes_from_real_prices_and_an_unknown_price_is_an_error(server):
    server.script = ["Ok"]
    costed = {"role": "a", "goal": "b", "limits": {"cost": 1}}
    with pytest.raises(UsageError, match="no known price"):
        await Agent(**costed).run("Hi")
    result = await Agent(**costed, model=OpenAI("gpt-4o-mini")).run("Hi")
    assert result.usage.cost == Decimal("0.000021")


async def test_a_cancellation_does_not_wait_for_the_model():
    clerk, seen = agent(lambda _: asyncio.Event().wait()), asyncio.Queue()
    work = asyncio.create_task(clerk.run("Hi", watch=seen.put_nowait))
    await clerk.cancel((await seen.get()).run)
    assert (await work).status == "cancelled"


async def test_no_write_begins_after_a_slow_look_up_has_used_the_time_and_it_is_not_counted(shop):
    naps = [0.6, 0]

    @tool(effect="read")
    async def slow():
        return await asyncio.sleep(naps.pop(0), True)

    limits = {"seconds": 0.5, "calls": {"refund": 1}}
    clerk = shop.agent(
        PAY, PAY, "Ok", tools=[*shop.tools, slow], rules=[{"when": "slow()", "level": "act"}], limits=limits
    )
    result = await clerk.run("Hi")
    assert (result.status, shop.paid) == ("stopped", [])
    await clerk.run("Again", run=result.run)
    assert len(shop.paid) == 1
