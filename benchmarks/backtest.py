"""Times `uzda backtest`, `runs`, `inbox` and `show` as whole commands, on stores that real runs have filled.

python benchmarks/backtest.py [--calls 10000 100000]
"""

import argparse
import asyncio
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from uzda import Agent
from uzda.models.base import Model
from uzda.testing import Reply, call

CALLS_IN_A_RUN = 10
CONTRACT = """
name: refunds
role: Clerk.
goal: Refund.
tools: [{python: tools.py}]
let: {order: get_order(args.order_id)}
authority:
  get_order: analyse
  refund:
    - {when: order.customer != user, level: deny, why: Not this customer's order.}
    - {when: args.amount > order.total, level: deny, why: "Only {order.total} was paid."}
    - {when: args.amount <= LIMIT, level: act}
    - {level: propose, by: manager}
"""
TOOLS = """
from decimal import Decimal
from uzda import tool

@tool(effect="read", trusted=True)
async def get_order(order_id: str): return {"customer": "c-1", "total": 100}

@tool(effect="critical", trusted=True)
async def refund(order_id: str, amount: Decimal): return "Sent."
"""


class Busy(Model):
    """Looks an order up and refunds it, five times. In one run of twenty, the last refund needs a manager."""

    def __init__(self):
        self.random = random.Random(0)

    async def reply(self, prompt, emit):
        if len(prompt.messages) > 1:
            return Reply("Done.")
        calls = []
        for left in reversed(range(CALLS_IN_A_RUN // 2)):
            order = f"A-{self.random.randrange(10**6)}"
            amount = 90 if not left and self.random.random() < 0.05 else self.random.randrange(1, 5000) / 100
            calls += [call("get_order", order_id=order), call("refund", order_id=order, amount=amount)]
        return Reply(calls=tuple(calls))


async def fill(folder: Path, runs: int) -> str:
    agent = Agent.load(folder, model=Busy(), store=folder / "store")
    for done in range(0, runs, 200):
        results = await asyncio.gather(*(agent.run("Refund", user="c-1") for _ in range(min(200, runs - done))))
    return results[0].run


def timed(folder: Path, *words: str) -> tuple[float, str]:
    env, start = os.environ | {"UZDA_STORE": str(folder / "store")}, time.perf_counter()
    done = subprocess.run([sys.executable, "-m", "uzda", *words], env=env, capture_output=True, text=True, check=True)
    return time.perf_counter() - start, done.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, nargs="+", default=[10, 10_000, 100_000])
    for calls in parser.parse_args().calls:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            (folder / "tools.py").write_text(TOOLS)
            (folder / "agent.yaml").write_text(CONTRACT.replace("LIMIT", "50"))
            run = asyncio.run(fill(folder, calls // CALLS_IN_A_RUN))
            (folder / "agent.yaml").write_text(CONTRACT.replace("LIMIT", "45"))
            seconds, printed = timed(folder, "backtest", scratch, "--json")
            found = json.loads(printed)
            others = [f"{it[0]} {timed(folder, *it)[0]:.2f} s" for it in (["runs"], ["inbox"], ["show", run])]
            print(
                f"{found['calls']} calls: backtest {seconds:.2f} s ({len(found['changes'])} changed)", *others, sep=", "
            )


if __name__ == "__main__":
    main()
