"""Prints the CPU seconds that stages 1 to 4 of the gate take for one call, in an exposed run.

The run is a real one, and its look-ups are fetched beforehand. Each timing includes a new `Context`.
"""

import asyncio
import gc
import json
import statistics
import tempfile
import time
import timeit
from decimal import Decimal
from typing import Annotated

from pydantic import Field

from uzda import Agent, tool
from uzda.journal.events import Lookup
from uzda.journal.ledger import Ledger
from uzda.run.context import Context, Missing
from uzda.run.judge import judge
from uzda.testing import ScriptedModel, call

ORDER = {"customer": "c-1", "total": Decimal("120.10")}
LETTER = "Your refund for order A-17 is on its way. It should reach your card in 3-5 days, e.g. by Friday. " * 11
LINK = " See https://shop.example/refunds for more."
CALLS = {  # each with the level that it must get
    "a refund that reaches the last of four rules": ("refund", {"order_id": "A-17", "amount": 120}, "propose"),
    "a mail with `to`, and a link in its 1 KB body": (
        "send_mail",
        {"to": "ann@mail.example", "body": LETTER[: 1024 - len(LINK)] + LINK},
        "act",
    ),
}


@tool(effect="read", trusted=True)
def get_order(order_id: str) -> dict:
    return ORDER


@tool(effect="read")
def read_ticket() -> str:
    return "The parcel came broken."


@tool(effect="critical", once=["order_id"])
def refund(order_id: str, amount: Annotated[Decimal, Field(gt=0)]) -> None: ...


@tool(effect="write", to={"to": "email"})
def send_mail(to: str, body: str) -> None: ...


def measure(agent: Agent, ledger: Ledger, name: str, args: dict, level: str) -> float:
    terms, lookups = agent.binding.terms, {}

    def once():
        return judge(Context(terms, ledger, time.time(), lookups, {}, "1/9/0"), name, args)

    try:
        once()
    except Missing as missing:
        lookups[missing.key] = Lookup(missing.tool, missing.arguments, ORDER)
    if not ledger.exposed or (judged := once().judged).level != level:
        raise RuntimeError(f"This is not the case to be timed: {ledger.exposed and judged}.")
    return statistics.median(timeit.repeat(once, gc.enable, time.process_time, repeat=9, number=500)) / 500


async def main(store: str) -> None:
    agent = Agent(
        role="Support agent of a small web shop.",
        goal="Settle the customer's request about an order.",
        tools=[get_order, read_ticket, refund, send_mail],
        let={"order": "get_order(args.order_id)"},
        authority={
            "get_order": "analyse",
            "read_ticket": "analyse",
            "send_mail": "act",
            "refund": [
                {"when": "order.customer != user", "level": "deny", "why": "Not this customer's order."},
                {"when": "args.amount > order.total", "level": "deny", "why": "Only {order.total} was paid."},
                {"when": "args.amount <= 50", "level": "act"},
                {"level": "propose", "by": "manager"},
            ],
        },
        allow={"email": ["*@shop.example"], "url": ["shop.example"]},
        limits={"calls": {"refund": 1}},
        model=ScriptedModel(call("read_ticket"), call("get_order", order_id="A-17"), "One moment."),
        store=store,
    )
    result = await agent.run("Please refund order A-17, and write to me at ann@mail.example.", user="c-1")
    ledger = Ledger(result.run, result.events)
    print(json.dumps({title: measure(agent, ledger, *case) for title, case in CALLS.items()}))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(scratch))
