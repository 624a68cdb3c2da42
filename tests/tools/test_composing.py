import asyncio
from itertools import count

import pytest
from support import REFUND_RULES, agent, events, told

from uzda import Call, ContractError, ToolError, Tools, tool
from uzda.audit import check
from uzda.testing import call


def composer(shop, function, *script, **fields):
    authority = {"*": "act", "refund": REFUND_RULES}
    return shop.agent(*script, "Ok", tools=[*shop.tools, function], **{"authority": authority} | fields)


def in_parts(tools: Tools):
    return [tools.call_sync("refund", order_id="A-17", amount=amount) for amount in (1, 100)]


async def in_parts_async(tools: Tools):
    return await asyncio.gather(*(tools.call("refund", order_id="A-17", amount=amount) for amount in (1, 100)))


@pytest.mark.parametrize("function", [in_parts, in_parts_async])
async def test_a_tool_calls_tools_through_the_gate_and_resumes_without_repeating_them(shop, function):
    clerk = composer(shop, function, call(function.__name__))
    await clerk.approve((await clerk.run("Hi", user="c-1")).requests[0].id)
    assert (told(clerk), len(shop.paid)) == (['["Sent 1.","Sent 100."]'], 2)


async def test_a_tool_that_makes_other_calls_the_second_time_is_stopped(shop):
    amounts = count(1)

    async def fickle(tools: Tools):
        await tools.call("refund", order_id="A-17", amount=next(amounts))
        await tools.call("refund", order_id="A-17", amount=100)

    clerk = composer(shop, fickle, call("fickle"))
    result = await clerk.approve((await clerk.run("Hi", user="c-1")).requests[0].id)
    assert (result.status, shop.paid) == ("done", [("A-17", 1)]) and "other calls" in told(clerk)[0]


async def test_depth_is_bounded(shop):
    async def again(tools: Tools):
        return await tools.call("again")

    clerk = composer(shop, again, call("again"))
    assert len(events(await clerk.run("Hi"), "judged")) == 5 and "only 3 deep" in told(clerk)[0]


async def test_it_has_no_more_authority_than_its_caller(shop):
    graph = {"work": {"agent": "Go.", "tools": ["in_parts"]}}
    await composer(shop, in_parts, call("in_parts"), graph=graph).run("Hi", user="c-1")
    dry = await composer(shop, in_parts, call("in_parts")).run("Hi", user="c-1", max_level="decide")
    assert (shop.paid, len(dry.decisions)) == ([], 2)


def test_it_has_no_effect_of_its_own_and_is_no_look_up(shop):
    with pytest.raises(ContractError, match="has no effect"):
        tool(effect="write")(in_parts)
    with pytest.raises(ContractError, match="calls other tools"):
        composer(shop, in_parts, let={"x": "in_parts()"})


async def test_a_cache_is_per_user_is_dropped_by_a_write_and_never_serves_a_look_up():
    fetched = []

    @tool(effect="read", trusted=True, cache=60)
    def balance(call: Call):
        fetched.append(call.user)
        return len(fetched)

    def clerk_says(prompt):
        return "Ok" if prompt.messages[-1].role == "tool" else call(prompt.messages[0].text)

    spend = tool(name="spend", effect="write")(lambda: None)
    authority = {"balance": "analyse", "spend": [{"when": "balance() > 0", "level": "act"}]}
    clerk = agent(clerk_says, repeat=True, tools=[balance, spend], authority=authority)
    for text, user in [("balance", it) for it in ("a", "a", "b", None, None)] + [("spend", "a"), ("balance", "b")]:
        await clerk.run(text, user=user)
    assert fetched == ["a", "b", None, None, "a", "b"]


async def test_a_read_that_fails_falls_back_through_the_gate():
    @tool(effect="read", trusted=True, fallback="mirror")
    def rate(currency: str):
        raise ToolError("Down.")

    mirror = tool(name="mirror", effect="read")(lambda currency: 90)
    authority = {"rate": "analyse", "mirror": [{"when": "args.currency == 'USD'", "level": "analyse"}]}
    clerk = agent([call("rate", currency=it) for it in ("USD", "EUR")], "Ok", tools=[rate, mirror], authority=authority)
    await clerk.run("Hi")
    assert told(clerk)[0] == "90" and told(clerk)[1].startswith("Refused")
    with pytest.raises(ContractError, match="fallback of rate"):
        agent(tools=[rate])


async def test_an_approver_sees_the_preview():
    rename = tool(name="rename", effect="write")(lambda name: None)
    rename.preview(lambda name: f"-old\n+{name}")
    assert (await agent(call("rename", name="new"), tools=[rename]).run("Hi")).requests[0].preview == "-old\n+new"


ASK_USER = {"*": "act", "refund": [{"when": "args.amount < 50", "level": "act"}, {"level": "propose", "by": "user"}]}


async def test_the_model_learns_what_stands_of_a_tool_that_a_new_message_stopped(shop):
    clerk = composer(shop, in_parts, call("in_parts"), authority=ASK_USER)
    await clerk.run("Wait", run=(await clerk.run("Hi")).run)
    assert told(clerk)[0].endswith('refund({"order_id":"A-17","amount":1}) took effect') and len(shop.paid) == 1


async def test_it_is_not_refused_for_what_its_own_calls_did_and_the_model_learns_of_an_edit(shop):
    authority = ASK_USER | {"in_parts": [{"when": "len(done.refund) == 0", "level": "act"}]}
    clerk = composer(shop, in_parts, call("in_parts"), authority=authority)
    await clerk.approve((await clerk.run("Hi")).requests[0].id, args={"amount": 60})
    assert len(shop.paid) == 2 and '"amount":60}) ran with these arguments' in told(clerk)[0]


async def test_a_doubt_inside_is_settled_even_when_the_time_is_up():
    @tool(effect="write")
    async def slow():
        await asyncio.sleep(0.6)
        raise OSError

    async def outer(tools: Tools):
        await tools.call("slow")

    clerk = agent(call("outer"), tools=[slow, outer], authority={"*": "act"}, limits={"seconds": 0.5})
    result = await clerk.answer((await clerk.run("Hi")).requests[0].id, "done")
    assert (result.status, events(result, "settled")[0].outcome) == ("stopped", "done")


async def test_a_blocking_call_in_an_async_tool_fails_instead_of_hanging(shop):
    async def wrong(tools: Tools):
        tools.call_sync("get_order", order_id="B-2")

    assert "await tools.call" in events(await composer(shop, wrong, call("wrong")).run("Hi"), "settled")[0].detail


async def test_a_fallback_keeps_to_the_callers_tools_and_to_an_approvers_edit():
    rate = tool(name="rate", effect="read", fallback="mirror")(lambda currency: 1 / 0)
    fields = {"tools": [rate, tool(name="mirror", effect="read")(lambda currency: currency)]}
    clerk = agent(call("rate", currency="USD"), "Ok", graph={"a": {"agent": "Go.", "tools": ["rate"]}}, **fields)
    await clerk.run("Hi")
    assert told(clerk) == ["Error: The tool failed."]
    clerk = agent(call("rate", currency="USD"), "Ok", authority={"rate": "propose", "mirror": "analyse"}, **fields)
    await clerk.approve((await clerk.run("Hi")).requests[0].id, args={"currency": "EUR"})
    assert told(clerk) == ['A person changed the arguments to {"currency":"EUR"}.\nEUR']


def test_check_sees_what_a_tool_that_calls_tools_can_reach(shop):
    report = check(composer(shop, in_parts, graph={"a": {"tool": "in_parts"}}))
    assert next(it.alone for it in report.authority if it.tool == "refund").startswith("if args.amount <= 50")
