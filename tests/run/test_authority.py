import asyncio
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import Shop, agent, events, told

from uzda import tool
from uzda.testing import call


def refund(amount, order_id="A-17"):
    return call("refund", order_id=order_id, amount=amount)


async def test_the_first_matching_rule_wins_and_the_model_is_told_why(shop):
    clerk = shop.agent(refund(5, "B-2"), refund(120.11), refund(50), "Ok")
    result = await clerk.run("Hi", user="c-1")
    assert told(clerk) == ["Refused: Not this customer's order.", "Refused: Only 120.1 was paid.", "Sent 50."]
    assert shop.paid == [("A-17", 50)]
    assert events(result, "judged")[-1].rule == "refund, rule 3: args.amount <= 50"


async def test_look_ups_are_fresh_journalled_and_not_shown_to_the_model(shop):
    def sell_it_on(prompt):
        shop.orders["A-17"] = {"customer": "c-9", "total": 5}
        return refund(1)

    clerk = shop.agent(refund(1), sell_it_on, refund(1, "Z-0"), "Ok")
    result = await clerk.run("Hi", user="c-1")
    assert len(shop.paid) == 1
    assert [it.result["customer"] for judged in events(result, "judged")[:2] for it in judged.lookups] == ["c-1", "c-9"]
    assert "c-9" not in repr(clerk.model.prompts) and "No order" not in repr(clerk.model.prompts)


async def test_decide_records_and_does_not_execute(shop):
    result = await shop.agent(refund(7), "Ok", rules="decide").run("Hi")
    assert [(it.tool, it.args["amount"]) for it in result.decisions] == [("refund", 7)]
    assert (result.status, shop.paid) == ("done", [])


async def test_a_tool_that_authority_does_not_name_is_hidden_and_refused(shop):
    clerk = shop.agent(refund(1), call("no_such_tool"), "Ok", authority={"get_order": "analyse"})
    await clerk.run("Hi")
    assert [it.name for it in clerk.model.prompts[0].tools] == ["get_order", "ask_user", "hand_over", "read_result"]
    assert shop.paid == [] and all(text.startswith("Refused: There is no tool") for text in told(clerk))


@pytest.mark.parametrize("authority", [{}, None, {"*": "analyse"}, {"*": "act", "refund": "deny"}, {"refund": []}])
async def test_ways_of_granting_nothing(shop, authority):
    assert (await shop.agent(refund(1), "Ok", authority=authority).run("Hi")).status == "done"
    assert shop.paid == []


async def test_with_no_authority_reads_run_and_the_rest_ask_the_user(shop):
    def undeclared(): ...

    result = await agent(call("get_order", order_id="B-2"), call("undeclared"), tools=[*shop.tools, undeclared]).run(
        "Hi"
    )
    assert [it.level for it in events(result, "judged")] == ["analyse", "propose"]
    assert result.requests[0].by == "user"


async def test_a_write_is_judged_after_the_calls_before_it(shop):
    rules = [{"when": "sum(it.args.amount for it in done.refund) + args.amount <= 50", "level": "act"}]
    await shop.agent([refund(30), refund(30), refund(20)], "Ok", rules=rules).run("Hi")
    assert [amount for _, amount in shop.paid] == [30, 20]


@pytest.mark.parametrize("delays", [(0.03, 0), (0, 0.03)])
async def test_results_enter_the_history_in_call_order(delays):
    @tool(effect="read")
    async def nap(seconds: float, name: str):
        return await asyncio.sleep(seconds, name)

    clerk = agent(
        [call("nap", seconds=delays[0], name="a"), call("nap", seconds=delays[1], name="b")], "Ok", tools=[nap]
    )
    await clerk.run("Hi")
    assert told(clerk) == ["a", "b"]


LEVELS = ["deny", "decide", "propose", "act"]
RULES = st.lists(st.tuples(st.integers(0, 9), st.sampled_from(LEVELS)), max_size=4)


@given(RULES, st.integers(0, 9), st.sampled_from(["analyse", "decide", "propose", "act"]), st.booleans())
async def test_a_write_runs_only_if_rule_ceiling_and_flow_all_let_it(rules, amount, ceiling, untrusted):
    shop = Shop()
    clerk = shop.agent(refund(amount), "Ok", rules=[{"when": f"args.amount <= {n}", "level": it} for n, it in rules])
    result = await clerk.run("Hi", max_level=ceiling, untrusted=untrusted)
    ruled = next((level for most, level in rules if amount <= most), "deny")
    expected = min(ruled, ceiling.replace("analyse", "deny"), "propose" if untrusted else "act", key=LEVELS.index)
    assert events(result, "judged")[0].level == expected
    assert shop.paid == ([("A-17", Decimal(amount))] if expected == "act" else [])
