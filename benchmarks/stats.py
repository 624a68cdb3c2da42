"""Times `uzda stats` as a whole command, on a store of a million events, plain and encrypted.

python benchmarks/stats.py [--events 1000000]

Twenty real runs of the scripted model are copied under new ids and times, over 90 days.
"""

import argparse
import asyncio
import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from decimal import Decimal

from msgspec.structs import replace

from uzda import Agent, tool
from uzda.data import encode
from uzda.journal.store import Batch
from uzda.testing import ScriptedModel, call
from uzda.types import Reply, Usage

USAGE = Usage(900, 40, cost=Decimal("0.0012"))


@tool(effect="read", trusted=True)
async def get_order(order_id: str):
    return {"customer": "c-1", "total": 100, "items": ["A kettle, 1.7 litres", "A box of filters"]}


@tool(effect="critical", trusted=True)
async def refund(order_id: str, amount: Decimal):
    return "Sent."


async def play(amount):
    calls = call("get_order", order_id="A-17"), call("refund", order_id="A-17", amount=amount)
    script = [*(Reply(calls=(it,), usage=USAGE) for it in calls), Reply("The money is on its way.", usage=USAGE)]
    rules = [{"when": "args.amount <= 50", "level": "act"}, {"level": "propose"}]
    agent = Agent(
        name="refunds",
        role="Clerk.",
        goal="Refund.",
        tools=[get_order, refund],
        authority={"get_order": "analyse", "refund": rules},
        model=ScriptedModel(*script),
    )
    result = await agent.run("The kettle of order A-17 leaks. Please give me my money back.", user="c-1")
    return agent.store, (await agent.approve(result.requests[0].id) if result.requests else result).events


async def fill(wanted):
    played = [await play(80 if number == 0 else 20) for number in range(20)]
    store, runs, count = played[0][0], len(played), sum(len(events) for _, events in played)
    while count < wanted:
        batches = []
        for _, events in played * 10:
            run, shift = secrets.token_hex(6), 90 * 86400 * (1 - count / wanted)
            moved = [replace(it, run="", seq=0, at=it.at - shift) for it in events]
            rows = [(run, seq, it.kind, encode(it)) for seq, it in enumerate(moved, 1)]
            batches.append(Batch(run, rows, moved[0], "done"))
            runs, count = runs + 1, count + len(rows)
        await asyncio.gather(*map(store.append, batches))
    return runs, count


def timed(*words):
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-m", "uzda", "stats", "--json", *words], capture_output=True, check=True)
    return time.perf_counter() - start, sum(it["tasks"] for it in json.loads(done.stdout))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    wanted = parser.parse_args().events
    for name, key in (("plain", ""), ("encrypted", secrets.token_hex(32))):
        with tempfile.TemporaryDirectory() as folder:
            os.environ.update(UZDA_STORE=folder, UZDA_KEY=key)
            runs, events = asyncio.run(fill(wanted))
            first, again, by_day = timed(), timed(), timed("--by", "version", "--by", "day")
            asyncio.run(fill(wanted // 100))
            assert first[1] == again[1] == by_day[1] == runs
            print(
                f"{name}: {events:,} events, {runs:,} runs: first {first[0]:.2f} s, again {again[0]:.2f} s, "
                f"by version and day {by_day[0]:.2f} s, after 1% more {timed()[0]:.2f} s"
            )


if __name__ == "__main__":
    main()
