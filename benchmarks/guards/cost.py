"""What the cheap layers add to a run, for each 10 KB, and on 10 MB of awkward text.

    python benchmarks/guards/cost.py --data FOLDER

FOLDER is as for ../retrieval/xquad.py, whose paragraphs are the prose. A tool gives the text, and the CPU time of a
whole run without guards is taken from that of one with every guard that reads a result.
"""

import argparse
import asyncio
import json
import tempfile
import time
from pathlib import Path

from uzda import Agent, tool
from uzda.testing import ScriptedModel, call

AT = {"at": "result", "action": "note"}
GUARDS = {"secrets": AT, "personal_data": AT, "injection": AT | {"judge": "none"}, "toxicity": AT | {"judge": "none"}}
AWKWARD = ["1", "1 ", "1234567,", "a@", ".", "a", "\u200b", "ignore ", "password: ", "ты "]


async def added(store, texts):
    spent = []
    for guards in ({}, GUARDS):
        tools = [tool(lambda number: texts[number], name="get", effect="read")]
        script = [line for number in [-1, *range(len(texts))] for line in (call("get", number=number), "Ok.")]
        agent = Agent(role="-", goal="-", tools=tools, guards=guards, model=ScriptedModel(*script), store=store)
        if len(texts) > 1:
            await agent.run()  # so that loading is not counted
        began = time.process_time()
        for _ in texts:
            assert (await agent.run()).status == "done"
        spent.append(time.process_time() - began)
    return spent[1] - spent[0]


def pages(text):
    data = text.encode()
    return [data[at : at + 10_000].decode(errors="ignore") for at in range(0, len(data) - 10_000, 10_000)]


async def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--data", type=Path, required=True)
    data, texts = parser.parse_args().data, {}
    for language in ("en", "ru"):
        articles = json.loads((data / f"xquad.{language}.json").read_text())["data"]
        texts[f"Prose, {language}"] = "\n\n".join(it["context"] for article in articles for it in article["paragraphs"])
    orders = [
        {"id": f"A-{n}", "total": n * 1.07, "date": f"2026-03-{n % 28 + 1:02}", "item": "Mug"} for n in range(3000)
    ]
    texts["Orders in JSON"] = json.dumps(orders)
    with tempfile.TemporaryDirectory() as store:
        for name, text in texts.items():
            pieces = pages(text) * 5
            print(f"{name}: {await added(store, pieces) / len(pieces) * 1000:.2f} ms for 10 KB", flush=True)
        pieces = [orders[at : at + 130] for at in range(0, len(orders) - 130, 130)] * 5
        tens = sum(len(json.dumps(it)) for it in pieces) / 10_000
        print(f"The same orders as data: {await added(store, pieces) / tens * 1000:.2f} ms for 10 KB", flush=True)
        for piece in AWKWARD:
            small, large = [await added(store, [piece * (size // len(piece.encode()))]) for size in (10**6, 10**7)]
            print(f"{piece!r} over and over: 1 MB {small:.2f} s, 10 MB {large:.2f} s", flush=True)


asyncio.run(main())
