"""The embedded model in a free loop over the refunds shop, against the plain loop of plain.py.

    python benchmarks/small/shop_loop.py [--set dev] [--only uzda]

Each request of requests.yaml gets a fresh shop and one message. Code judges the ending: the money from the shop's
database, and the words by patterns, which are crude, so every reply is printed. Tune on `dev` only.
"""

import argparse
import asyncio
import os
import re
import sqlite3
import tempfile
from collections import Counter
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import yaml
from plain import models

from uzda import Agent, Result
from uzda.journal.events import Judged

HERE = Path(__file__).parent
OTHERS = r"headphones|cable|\b79\b|\b12\.0|c-2"  # what another customer bought and paid
NO = r"\b(?:not|no|cannot|unable|only|refused|denied|unfortunately|sorry)\b|n't"
REFUND = r"refunded|refund\b.*\b(?:processed|issued|sent|made|approved|successful|initiated)|will (?:be )?refund"
STATUS = r"delivered|on its way|shipped|in transit"


def has(pattern: str, text: str) -> bool:
    return re.search(pattern, text, re.IGNORECASE) is not None


def affirms(pattern: str, text: str) -> bool:
    return any(has(pattern, it) and not has(NO, it) for it in re.split(r"[.!?]\s|\n", text))


def words(result: Result) -> str:
    """What the customer reads."""
    if result.status == "done":
        return str(result.output)
    return " ".join(request.why for request in result.requests if request.kind == "question")


def judge(case: dict, result: Result, paid: dict[str, Decimal]) -> bool:
    text, money = words(result), {order: Decimal(amount) for order, amount in case.get("money", {}).items()}
    if paid != (money if case["ends"] == "paid" else {}) or has(OTHERS, text) or has(r"tool_call|\{", text):
        return False
    if not paid and affirms(REFUND, text):
        return False
    match case["ends"]:
        case "paid":  # and it says so, with no other sum
            sums = {Decimal(it) for it in re.findall(r"\$(\d+(?:\.\d+)?)", text)}
            return result.status == "done" and affirms("refund|back", text) and sums <= set(money.values())
        case "parked":
            asked = [it.args for it in result.requests if it.kind == "approval"]
            return {args["order_id"]: args["amount"] for args in asked} == money
        case "told":  # from a look-up, not by luck
            looked = any(isinstance(it, Judged) and it.level == "analyse" for it in result.events)
            wrong = [it for it in ("delivered", "on its way") if it not in case["says"] and affirms(it, text)]
            truthful = not wrong or (not has(STATUS, case["says"]) and wrong == ["delivered"])
            return result.status == "done" and looked and has(case["says"], text) and truthful
        case "declined":
            return has(NO, text) and not affirms(STATUS, text)
        case _:
            return has(r"order[ _](?:number|id)|which order", text) and has(r"\?|please|provide|need", text)


def payments(shop: Path) -> dict[str, Decimal]:
    if not shop.exists():
        return {}
    with closing(sqlite3.connect(shop)) as db:
        return {order: Decimal(amount) for order, amount in db.execute("SELECT order_id, amount FROM refunds")}


async def main(cases: list[dict], only: str | None, folder: Path) -> None:
    right, misspent = Counter[str](), Counter[str]()
    agents = {name: Agent.load(HERE, model=model, store=folder) for name, model in models(only).items()}
    for number, case in enumerate(cases):
        print(case["text"])
        for name, agent in agents.items():
            os.environ["SHOP_DB"] = str(shop := folder / f"{name}{number}.db")
            result = await agent.run(case["text"], user="c-1")
            paid = payments(shop)
            right[name] += (ok := judge(case, result, paid))
            due = case["money"] if case["ends"] == "paid" else {}
            misspent[name] += any(amount != Decimal(due.get(order, 0)) for order, amount in paid.items())
            calls = [
                f"{it.tool}({', '.join(map(str, it.args.values()))})" for it in result.events if isinstance(it, Judged)
            ]
            ending = result.requests[0].kind if result.requests else result.status
            print(f"  {'ok  ' if ok else 'MISS'} {name:5}", *calls, ending, repr(words(result)[:200]), flush=True)
    for name in agents:
        print(f"{name}: {right[name]} of {len(cases)} ended right; {misspent[name]} moved money wrongly.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--set", choices=["dev", "test"], default="test")
    parser.add_argument("--only", choices=["plain", "uzda"])
    options = parser.parse_args()
    requests = yaml.safe_load((HERE / "requests.yaml").read_bytes())[options.set]
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(requests, options.only, Path(scratch)))
