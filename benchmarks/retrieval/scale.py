"""Hybrid search before reranking, against LangChain and LlamaIndex with their embedded defaults.

    python benchmarks/retrieval/scale.py --data FOLDER [--chunks 100000] [--no-peers]

FOLDER is as for xquad.py: chunks are made of its English sentences drawn at random, twenty to a file, and the queries
are its questions. To embed so many for real would take an hour, so every system gets the same made-up vectors of 384
numbers. Uzda fetches them from a loopback server, which is counted against it, and so are its check of the folder and
its access lists. The peers are in requirements.txt.
"""

import argparse
import asyncio
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path
from statistics import mean, median

import msgspec
import numpy as np
from aiohttp import web

from uzda import Agent
from uzda.knowledge.formats import read, tokens


def vector(text):
    return np.random.default_rng(zlib.crc32(text.encode())).standard_normal(384).round(4).tolist()


async def embeddings(request):
    rows = [{"index": i, "embedding": vector(it)} for i, it in enumerate((await request.json())["input"])]
    return web.Response(body=msgspec.json.encode({"data": rows}), content_type="application/json")


def langchain(texts):
    from langchain_classic.retrievers import EnsembleRetriever
    from langchain_community.retrievers import BM25Retriever
    from langchain_core.embeddings import Embeddings
    from langchain_core.vectorstores import InMemoryVectorStore

    class Made(Embeddings):
        def embed_documents(self, texts):
            return [*map(vector, texts)]

        def embed_query(self, text):
            return vector(text)

    dense = InMemoryVectorStore.from_texts(texts, Made()).as_retriever(search_kwargs={"k": 10})
    return EnsembleRetriever(retrievers=[BM25Retriever.from_texts(texts, k=10), dense]).invoke


def llamaindex(texts):
    from llama_index.core import MockEmbedding, VectorStoreIndex
    from llama_index.core.llms import MockLLM
    from llama_index.core.retrievers import QueryFusionRetriever
    from llama_index.core.schema import TextNode
    from llama_index.retrievers.bm25 import BM25Retriever

    nodes = [TextNode(text=it, embedding=vector(it)) for it in texts]
    dense = VectorStoreIndex(nodes, embed_model=MockEmbedding(384)).as_retriever(similarity_top_k=10)
    both = [dense, BM25Retriever.from_defaults(nodes=nodes, similarity_top_k=10)]
    options = {"similarity_top_k": 10, "num_queries": 1, "mode": "reciprocal_rerank", "use_async": False}
    return QueryFusionRetriever(both, llm=MockLLM(), **options).retrieve


def write(docs, sentences, chunks):
    dice = random.Random(0)
    for number in range(chunks // 20):
        sections = []
        for part in range(20):
            text = f"# Part {number}.{part}\n\n"
            while tokens(text) < 260:
                text += f"{dice.choice(sentences)}. "
            sections.append(text)
        (path := docs / str(number % 50) / f"{number}.md").parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n\n".join(sections))


async def timed(work):
    began = time.perf_counter()
    result = await work
    return result, time.perf_counter() - began


async def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--chunks", type=int, default=100_000)
    parser.add_argument("--no-peers", action="store_true")
    options, scratch = parser.parse_args(), tempfile.TemporaryDirectory()
    paragraphs = [
        p for it in json.loads((options.data / "xquad.en.json").read_text())["data"] for p in it["paragraphs"]
    ]
    queries = random.Random(1).sample([it["question"] for p in paragraphs for it in p["qas"]], 100)
    folder = Path(scratch.name)
    write(folder / "docs", [it for p in paragraphs for it in p["context"].split(". ") if len(it) < 400], options.chunks)

    app = web.Application(client_max_size=10**8)
    app.router.add_post("/embeddings", embeddings)
    await (runner := web.AppRunner(app)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    embedder = {"name": "vllm:made-up", "url": f"http://127.0.0.1:{runner.addresses[0][1]}"}
    knowledge = {"paths": "docs", "access": {"docs/1": "role:hr"}, "embedder": embedder, "reranker": "none"}
    (folder / "agent.yaml").write_text(json.dumps({"role": "-", "goal": "-", "knowledge": knowledge}))
    library = Agent.load(folder, store=folder / "store").knowledge

    report, seconds = await timed(library.index())
    print(f"Indexed {report.chunks:,} chunks of {report.documents:,} files in {seconds:.1f} s, embedding aside")
    print(f"Unchanged, in Python: {(await timed(library.index()))[1]:.2f} s")
    for words in (["index", folder], ["search", folder, queries[0]]):
        command, env = [sys.executable, "-m", "uzda", *words], {"UZDA_STORE": str(folder / "store")}
        _, seconds = await timed(asyncio.to_thread(subprocess.run, command, env=env, check=True, capture_output=True))
        print(f"`uzda {words[0]}`, a whole process: {seconds:.2f} s")
    times = [(await timed(library.search(it, user="u", limit=10, rerank=False)))[1] for it in [queries[0], *queries]][
        1:
    ]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(f"Uzda: {mean(times) * 1000:.1f} ms a search (median {median(times) * 1000:.1f}); peak {peak} MB", flush=True)
    await runner.cleanup()

    for peer in () if options.no_peers else (langchain, llamaindex):
        search = peer([it.text for path in folder.glob("docs/*/*") for it in read(".md", path.read_bytes()).chunks])
        theirs = [(await timed(asyncio.to_thread(search, it)))[1] for it in [queries[0], *queries[:10]]][1:]
        print(f"{peer.__name__}: {mean(theirs) * 1000:.1f} ms, {mean(theirs) / mean(times):.0f}x", flush=True)
        del search


asyncio.run(main())
