"""Finding the right paragraph in English and Russian, and finding nothing when it is not there.

    python benchmarks/retrieval/xquad.py --data FOLDER

FOLDER has xquad.en.json and xquad.ru.json (github.com/google-deepmind/xquad, by Artetxe, Ruder and Yogatama;
CC BY-SA 4.0). Each of the 240 paragraphs is a document. The questions are every third of the second half, as the first
half set the reranker's threshold. For "nothing", the question's whole article is filtered out.
"""

import argparse
import asyncio
import json
import tempfile
from pathlib import Path
from statistics import mean

from uzda import Agent

WAYS = {
    "keywords": {"embedder": "none"},
    "with paraphrase-multilingual-MiniLM-L12-v2": {
        "embedder": "local:sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "reranker": "none",
    },
    "with granite-embedding-107m-multilingual": {"reranker": "none"},
    "and reranked: the default": {},
}


def unpack(data, folder):
    questions = []
    folder.mkdir()
    for a, article in enumerate(json.loads(data.read_text())["data"]):
        for p, paragraph in enumerate(article["paragraphs"]):
            (folder / f"{a}-{p}.md").write_text(f"---\narticle: {a}\n---\n{paragraph['context']}")
            questions += [(it["question"], a, f"/{a}-{p}.md") for it in paragraph["qas"]]
    return questions[600::3]


async def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as scratch:
        asked = {it: unpack(data / f"xquad.{it}.json", Path(scratch, it)) for it in ("en", "ru")}
        for way, settings in WAYS.items():
            for language, written in (("en", "en"), ("ru", "ru"), ("ru", "en")):
                knowledge = {"paths": f"{scratch}/{written}"} | settings
                search = Agent(role="-", goal="-", knowledge=knowledge, store=f"{scratch}/store").knowledge.search
                first, nothing = [], []
                for number, (question, article, file) in enumerate(asked[language]):
                    first.append(any(it.file.endswith(file) for it in (await search(question))[:1]))
                    if number % 3 == 0:
                        others = [it for it in range(48) if it != article]
                        nothing.append(not await search(question, where={"article": others}))
                shares = f"first {mean(first):.0%} of {len(first)}; nothing {mean(nothing):.0%} of {len(nothing)}"
                print(f"{way}, {language} in {written}: {shares}", flush=True)


asyncio.run(main())
