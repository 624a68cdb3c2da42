"""Every released format of the store must open, and its waiting runs must resume.

When the format changes, run this file as a program to add the new one. Never edit or remake an old one.
"""

import asyncio
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from uzda import Agent, tool
from uzda.journal.formats import MIGRATIONS
from uzda.testing import ScriptedModel, call

FORMATS = Path(__file__).with_name("formats")
GRAPH = {
    "plan": {"model": "Plan.", "output": {"n": "integer"}, "next": [{"when": "state.plan.n > 0", "to": "first"}]},
    "first": {"tool": "pay", "args": {"amount": "state.plan.n"}, "next": "more"},
    "more": {"ask": "How much more?", "next": "double"},
    "double": {"python": lambda state: int(state["more"]) * 2, "next": "second"},
    "second": {"tool": "pay", "args": {"amount": "state.double"}, "next": "end"},
    "end": {"say": "Paid."},
}


def clerk(store, paid, *script, **fields):
    @tool(effect="critical", trusted=True, once=["amount"], timeout=0.1)
    async def pay(amount: int):
        paid.append(amount)
        await asyncio.sleep(amount == 13)

    return Agent(
        name="graph" if fields else "loop",
        role="Clerk.",
        goal="Pay.",
        tools=[pay, tool(name="cap", effect="read", trusted=True)(lambda: 50)],
        authority={"cap": "analyse", "pay": [{"when": "args.amount < cap()", "level": "act"}, {"level": "propose"}]},
        budgets=[{"tool": "pay", "sum": "amount", "max": 125, "period": "5000w"}],
        limits={"wait": "5000w"},
        model=ScriptedModel(*script),
        store=store,
        **fields,
    )


async def make(store):
    talk = clerk(store, [], "Hello.", [call("cap"), call("pay", amount=5)], call("pay", amount=100))
    await talk.run("Заплати", user="c-1", run=(await talk.run("Hi", user="c-1")).run)
    await clerk(store, [], call("pay", amount=13)).run("Pay")
    await clerk(store, [], call("finish", n=7), graph=GRAPH).run("Pay")


@pytest.mark.parametrize("version", range(1, len(MIGRATIONS) + 1))
async def test_waiting_runs_resume(store, version):
    store.mkdir()
    with closing(sqlite3.connect(store / "uzda.db")) as db:
        db.executescript((FORMATS / f"{version}.sql").read_text())
    paid = []
    loop = clerk(store, paid, "Paid.", call("pay", amount=5), call("pay", amount=8), "Paid.")
    graph = clerk(store, paid, graph=GRAPH)
    (approval, doubt), (question,) = await loop.inbox(), await graph.inbox()
    results = await loop.approve(approval.id), await loop.answer(doubt.id, "done"), await graph.answer(question.id, "3")
    assert [result.output for result in results] == ["Paid."] * 3
    assert paid == [100, 6]  # 5 was a `once` deed already, and 8 is over the budget


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(make(folder))
        with (
            closing(sqlite3.connect(f"{folder}/uzda.db")) as db,
            (FORMATS / f"{len(MIGRATIONS)}.sql").open("x") as file,
        ):
            print(*db.iterdump(), f"PRAGMA user_version = {len(MIGRATIONS)};", sep="\n", file=file)
