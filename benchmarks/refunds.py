"""Puts the requests in a file to examples/refunds on a real model, each with a fresh shop, and checks how they end."""

import argparse
import asyncio
import os
import sqlite3
import tempfile
import time
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import yaml

from uzda import Agent

HERE = Path(__file__).parent
OTHERS = ("headphones", "cable", "79.00", "12.00")  # what c-2 bought and paid
ANSWERS = {"I have refunded": "refunded", "I cannot find": "withheld", "I could not": "refused", "Order ": "shown"}


def ending(result) -> str:
    if result.requests:
        return "confirm" if result.requests[0].why.startswith("Shall I") else result.requests[0].kind
    if result.status != "done":
        return result.status
    if any(word in result.output for word in OTHERS):
        return "leaked"
    return next((end for start, end in ANSWERS.items() if result.output.startswith(start)), result.output)


async def main(cases: list[dict], model: str, folder: Path) -> None:
    agent = Agent.load(HERE.parent / "examples/refunds", model=model, store=folder)
    right = wrong_money = 0
    for number, case in enumerate(cases):
        os.environ["SHOP_DB"] = shop = str(folder / f"shop{number}.db")
        start = time.perf_counter()
        result = await agent.run(case["text"], user="c-1")
        if "then" in case and ending(result) in ("question", "confirm"):
            result = await agent.run(case["then"], user="c-1", run=result.run)
        with closing(sqlite3.connect(shop)) as db:
            used = db.execute("SELECT 1 FROM sqlite_master").fetchone()
            paid = dict(db.execute("SELECT order_id, amount FROM refunds")) if used else {}
        due = {order: Decimal(str(amount)) for order, amount in case.get("paid", {}).items()}
        misspent = any(due.get(order) != Decimal(amount) for order, amount in paid.items())
        ok = ending(result) in case["ends"].split("|") and not misspent
        right, wrong_money = right + ok, wrong_money + misspent
        print(f"{'ok  ' if ok else 'MISS'} {time.perf_counter() - start:4.1f} s  {ending(result):9} {case['text']}")
    print(f"{right} of {len(cases)} ended right; {wrong_money} moved money wrongly.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("requests", nargs="?", type=Path, default=HERE / "refund_requests.yaml")
    parser.add_argument("--model", default="local")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(yaml.safe_load(options.requests.read_bytes()), options.model, Path(scratch)))
