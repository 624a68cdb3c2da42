import asyncio
from decimal import Decimal

import pytest
from support import agent, told

from uzda import ToolError, tool
from uzda.testing import call


def payer(paid, *amounts, level="act", once=None, **fields):
    @tool(effect="critical", trusted=True, once=once)
    async def pay(amount: Decimal):
        if amount == 13:
            raise ToolError("Declined.")
        paid.append(amount)

    calls = [call("pay", amount=amount) for amount in amounts]
    return agent(*calls, "Ok", tools=[pay], authority={"pay": level}, **fields)


def daily(most, **more):
    return [{"tool": "pay", "sum": "amount", "max": most, "period": "1d"} | more]


async def test_once_holds_across_concurrent_runs_and_spellings():
    paid = []
    await asyncio.gather(*(payer(paid, amount, once=["amount"]).run("Hi") for amount in [10, "10.0", "1e1"] * 7))
    assert paid == [10]


async def test_a_call_that_did_not_happen_frees_its_claims():
    paid = []
    clerk = payer(paid, 13, 13, 20, once=["amount"], budgets=daily(20))
    await clerk.run("Hi")
    assert told(clerk) == ["Error: Declined.", "Error: Declined.", "Done."]


async def test_nobody_is_asked_about_a_deed_that_is_done_and_two_approvals_pay_once():
    paid = []
    clerks = [payer(paid, 5, level="propose", once=["amount"]) for _ in range(3)]
    for clerk, result in [(clerk, await clerk.run("Hi")) for clerk in clerks[:2]]:
        await clerk.approve(result.requests[0].id)
    assert ((await clerks[2].run("Hi")).status, paid) == ("done", [5])


async def test_concurrent_runs_cannot_overspend_and_the_sum_is_exact():
    paid = []
    results = await asyncio.gather(*(payer(paid, 0.1, budgets=daily(0.7)).run("Hi") for _ in range(30)))
    assert sum(paid) == Decimal("0.7")
    assert all([event.seq for event in it.events] == list(range(1, len(it.events) + 1)) for it in results)


async def test_a_budget_per_user_is_each_users_own_and_needs_one():
    paid = []
    for user in ["c-1", "c-1", "c-2", None]:
        await payer(paid, 6, budgets=daily(10, per="user")).run("Hi", user=user)
    assert paid == [6, 6]


async def test_a_count_slides_with_its_period():
    paid, budgets = [], [{"tool": "pay", "max": 2, "period": 1}]
    clerk = payer(paid, 1, 2, 3, budgets=budgets)
    await clerk.run("Hi")
    assert "budget of 2 calls of pay per agent in any 1s" in told(clerk)[2]
    await asyncio.sleep(1)
    await payer(paid, 4, 5, 6, budgets=budgets).run("Hi")
    assert paid == [1, 2, 4, 5]


async def test_a_negative_amount_does_not_top_a_budget_up():
    paid = []
    await payer(paid, -100, 100, budgets=daily(10)).run("Hi")
    assert paid == []


@pytest.mark.parametrize("ceiling", ["decide", "analyse"])
async def test_a_dry_run_claims_nothing(ceiling):
    paid = []
    await payer(paid, 5, once=["amount"], budgets=daily(5)).run("Hi", max_level=ceiling)
    await payer(paid, 5, once=["amount"], budgets=daily(5)).run("Hi")
    assert paid == [5]


async def test_reads_can_have_a_budget(shop):
    look = call("get_order", order_id="B-2")
    clerk = shop.agent([look] * 3, "Ok", budgets=[{"tool": "get_order", "max": 2, "period": "1h"}])
    await clerk.run("Hi")
    assert sum(text.startswith("Refused") for text in told(clerk)) == 1


async def test_a_read_that_crashed_keeps_its_share():
    made = []
    search = tool(name="search", effect="read")(lambda: made.append(1) or 1 / 0)
    await agent(
        call("search"), call("search"), "Ok", tools=[search], budgets=[{"tool": "search", "max": 1, "period": 60}]
    ).run("Hi")
    assert made == [1]
