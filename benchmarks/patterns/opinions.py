"""What voting and reflection gain and cost on the embedded model.

    python benchmarks/patterns/opinions.py topics|sums [--tasks 24]

`topics` are model-written, model-labelled messages to a shop.
`sums` are sums of a shop, two or three operations each, made from model-written templates by seeded code, which also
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
TOPICS = {
    "refund": [
        "The lamp arrived broken and I want my money back.",
        "I was charged twice, please give one charge back.",
        "Верните деньги за кружку.",
        "It does not fit. Can I be reimbursed?",
        "Cancel it and put the sum back on my card.",
        "I sent the chair back a week ago and have seen no money.",
    ],
    "delivery": [
        "Where is my parcel?",
        "The courier came when I was out. What now?",
        "Когда привезут мой заказ?",
        "Can it be sent to my office instead?",
        "It says shipped, but nothing has moved for days.",
        "Do you ship to Armenia?",
    ],
    "account": [
        "I cannot log in.",
        "How do I change my e-mail address?",
        "Не приходит код для входа.",
        "Please delete my profile.",
        "Somebody else seems to be using my login.",
        "Stop sending me newsletters.",
    ],
    "product": [
        "Is the mug safe in a dishwasher?",
        "How tall is the chair?",
        "Есть ли эта лампа в белом цвете?",
        "Which bulb does it take?",
        "Will the keyboard work with a tablet?",
        "What is the desk made of?",
    ],
}


def sums(count):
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


def topics(count):
    return [(text, topic) for topic, texts in TOPICS.items() for text in texts][:count]


SETS = {
    "topics": (topics, "Say what the message is about.", {"answer": [*TOPICS]}),
    "sums": (
        sums,
        "Work it out step by step, and answer.",
        {"working": {"type": "string", "maxLength": 300}, "answer": "integer"},
    ),
}


async def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("set", choices=SETS)
    parser.add_argument("--tasks", type=int, default=24)
    options = parser.parse_args()
    (tasks, task, output), count = SETS[options.set], options.tasks
    ways = {
        "One call": {"model": task},
        "A vote of 5": {"vote": {"task": task, "voters": 5, "field": "answer"}},
        "Reflection, 2 rounds": {"reflect": {"task": task}},
    }
    goal = "Do sums." if options.set == "sums" else "Sort messages."
    with tempfile.TemporaryDirectory() as store:
        for name, node in ways.items():
            agent = Agent(role="Clerk.", goal=goal, output=output, graph={"do": node}, model="local", store=store)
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
