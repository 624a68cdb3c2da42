"""What voting and reflection gain and cost on the embedded model.

    python benchmarks/patterns/opinions.py [--tasks 24]

The tasks are sums of a shop, two or three operations each, made from model-written templates by seeded code, which also
works out the answers. Every way runs with its default thresholds. A task that is handed over is counted apart.
"""

import argparse
import asyncio
import random
import tempfile
import time
from collections import Counter

from uzda import Agent

SUMS = {
    "A customer buys {a} mugs at ${b} each and pays ${c} for delivery. How many dollars is that in all?": "a * b + c",
    "A shelf has {big} books. We sell {c} and then get {a} boxes of {b} books. How many now?": "big - c + a * b",
    "An order cost ${big}. We refund {a} items at ${b} each. How many dollars do we keep?": "big - a * b",
    "Anna packs {a} parcels an hour and Boris packs {b}. How many do they pack together in {c} hours?": "(a + b) * c",
    "A lamp costs ${c} more than a ${b} mug. How many dollars do {a} lamps cost?": "(b + c) * a",
    "We had {big} orders on Monday and {c} fewer on Tuesday. How many on both days together?": "2 * big - c",
}
OUTPUT = {"working": {"type": "string", "maxLength": 300}, "answer": "integer"}
WAYS = {
    "One call": {"model": "Work it out step by step, and answer."},
    "A vote of 5": {"vote": {"task": "Work it out step by step, and answer.", "voters": 5, "field": "answer"}},
    "Reflection, 2 rounds": {"reflect": {"task": "Work it out step by step, and answer."}},
}


def tasks(count):
    dice = random.Random(0)
    for number in range(count):
        text, formula = [*SUMS.items()][number % len(SUMS)]
        values = {
            "a": dice.randint(3, 9),
            "b": dice.randint(6, 19),
            "c": dice.randint(4, 15),
            "big": dice.randint(180, 400),
        }
        yield text.format(**values), eval(formula, {}, values)


async def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--tasks", type=int, default=24)
    count = parser.parse_args().tasks
    with tempfile.TemporaryDirectory() as store:
        for name, node in WAYS.items():
            agent = Agent(role="Clerk.", goal="Do sums.", output=OUTPUT, graph={"do": node}, model="local", store=store)
            ends, calls, tokens, began = Counter(), 0, 0, time.perf_counter()
            for text, answer in tasks(count):
                result = await agent.run(text)
                ends[result.status if result.status != "done" else result.output["answer"] == answer] += 1
                calls, tokens = (
                    calls + result.usage.steps,
                    tokens + result.usage.input_tokens + result.usage.output_tokens,
                )
            cost = (
                f"{calls / count:.1f} calls, {tokens / count:.0f} tokens, {(time.perf_counter() - began) / count:.1f} s"
            )
            print(f"{name}: {ends[True]} right, {ends[False]} wrong, {ends['waiting']} handed over; {cost}", flush=True)


asyncio.run(main())
