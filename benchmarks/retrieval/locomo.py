"""LoCoMo: the share of a question's evidence turns that are among the ten memories found.

    python benchmarks/retrieval/locomo.py --data FOLDER [--only 41 42]

FOLDER has one JSON file for each conversation (github.com/snap-research/locomo, labelled by its authors). Each turn is
added as `Speaker: text` with its session's date, through the public API with default settings. No model reads or
rewrites anything. Questions are those of categories 1 to 4 that name evidence, and their shares are averaged.
"""

import argparse
import asyncio
import json
import re
import tempfile
import time
from datetime import datetime
from pathlib import Path
from statistics import mean, median

from uzda import Agent


async def measure(memory, path):
    data, turns, began = json.loads(path.read_text()), {}, time.perf_counter()
    talk, mine = data.get("conversation", data), memory.of(path.stem)
    for session in sorted((it for it in talk if re.fullmatch(r"session_\d+", it)), key=lambda it: int(it[8:])):
        at = datetime.strptime(talk[f"{session}_date_time"], "%I:%M %p on %d %B, %Y")
        for turn in talk[session]:
            turns[turn["dia_id"]] = (await mine.add(f"{turn['speaker']}: {turn['text']}", kind="message", at=at)).id
    adding, shares, times = (time.perf_counter() - began) / len(turns), [], []
    for it in data["qa"]:
        evidence = {turns[id] for id in re.findall(r"D\d+:\d+", " ".join(it["evidence"])) if id in turns}
        if it["category"] <= 4 and evidence:
            began = time.perf_counter()
            found = {memory.id for memory in await mine.search(it["question"])}
            times.append(time.perf_counter() - began)
            shares.append(len(evidence & found) / len(evidence))
    speed = f"{adding * 1000:.0f} ms to add, {median(times) * 1000:.0f} ms to search"
    print(f"{path.stem}: {mean(shares):.1%} over {len(shares)} questions and {len(turns)} turns; {speed}", flush=True)
    return shares


async def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", nargs="*")
    parser.add_argument("--set", nargs="*", default=[], help="Settings to compare, such as reranker=none.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as store:
        settings = dict(it.split("=") for it in options.set)
        memory = Agent(name="locomo", role="-", goal="-", memory=settings, store=store).memory
        await memory.finder.prepare()
        paths = [it for it in sorted(options.data.glob("*.json")) if not options.only or it.stem in options.only]
        shares = [share for path in paths for share in await measure(memory, path)]
    print(f"All: {mean(shares):.1%} over {len(shares)} questions")


asyncio.run(main())
