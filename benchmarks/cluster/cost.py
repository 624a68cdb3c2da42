"""Steps per CPU-second on PostgreSQL, the database's own CPU included, beside LangGraph with its checkpointer.

    pip install -e ".[server,postgres]" -r benchmarks/speed/requirements.txt
    python benchmarks/cluster/cost.py [--shapes 200x10 20x100 200x2]

A shape is runs at once, times calls of a tool with a result of 1 KB. A step is a reply of the model, which takes 50 ms.
`library` is each framework called from Python. `workers` adds HTTP, tokens, Procrastinate and two more processes.
Each is warmed up first, and has a database of its own. The CPU of the model and of the callers is left out.
Each figure is from the median of three rounds.
"""

import argparse
import asyncio
import os
import sys
import tempfile
import time
from pathlib import Path

import aiohttp
from fleet import HERE, Fleet, cpu, postgres

# isort: split
import clients
from server import Server


async def library(client, url, model):
    """In this process's child, so that the model's CPU is not counted."""
    env = os.environ | {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "none", "LANGSMITH_TRACING": "false"}
    pipes = dict.fromkeys(("stdin", "stdout"), asyncio.subprocess.PIPE)
    child = await asyncio.create_subprocess_exec(sys.executable, __file__, "--be", client, url, env=env, **pipes)

    async def play(name, runs, steps):
        child.stdin.write(f"{name} {runs} {steps}\n".encode())
        assert await child.stdout.readline() == b"ok\n"

    try:
        yield play, [child.pid]
    finally:
        child.kill()
        await child.wait()


async def be(client, url):
    run, _ = await (clients.uzda(store=url) if client == "uzda" else clients.langgraph(url))
    while words := (await asyncio.to_thread(input)).split():
        names = [f"{words[0]}-{it}" for it in range(int(words[1]))]
        answers = await asyncio.gather(*(run(it, clients.task(it, int(words[2]), 50)) for it in names))
        print("ok" if {*answers} == {clients.ANSWER} else "wrong", flush=True)


async def workers(_, url, model):
    with tempfile.TemporaryDirectory() as made, Fleet(Path(made), url, OPENAI_BASE_URL=model.url) as fleet:
        contract = (HERE.parent / "speed/agent.yaml").read_text()
        Path(made, "agent.yaml").write_text(f"{contract}limits: {{steps: 10000, tokens: 100000000}}\n")
        path = str(HERE.parent / "speed")
        tool = f"import sys\nsys.path.append({path!r})\nimport clients, uzda\nit = uzda.tool(clients.read_page)\n"
        Path(made, "pages.py").write_text(tool)
        users = [await fleet.bearer(f"u{it}") for it in range(50)]
        fleet.start("worker", ".")
        async with aiohttp.ClientSession(await fleet.serve(), connector=aiohttp.TCPConnector(limit=0)) as session:

            async def one(name, number, steps):
                body = {"text": clients.task(f"{name}-{number}", steps, 50)}
                async with session.post("/agents/reader/runs?wait=600", json=body, headers=users[number % 50]) as reply:
                    assert (await reply.json())["output"] == clients.ANSWER

            yield (
                lambda name, runs, steps: asyncio.gather(*(one(name, it, steps) for it in range(runs))),
                [it.pid for it in fleet.processes],
            )


async def main(options):
    ways = {
        "LangGraph, library": (library, "langgraph"),
        "Uzda, library": (library, "uzda"),
        "Uzda, workers": (workers, ""),
    }
    async with Server() as model:
        with postgres() as db:
            master, first = int(Path(db.folder, "data/postmaster.pid").read_text().split()[0]), {}
            for title, (way, client) in ways.items():
                async for play, pids in way(client, url := db.database(), model):

                    def now(url=url, pids=pids):
                        ((log, size),) = db.sql(
                            "SELECT pg_current_wal_insert_lsn() - '0/0', pg_database_size(current_database())", url
                        )
                        return sum(map(cpu, pids)), cpu(master), int(log), size, time.time()

                    await play("warm", 20, 2)
                    await asyncio.sleep(1)
                    for shape in options.shapes:
                        (runs, steps), rounds = map(int, shape.split("x")), []
                        for number in range(3):
                            before = now()
                            await play(f"s{shape}-{number}", runs, steps)
                            rounds.append([(b - a) / runs / (steps + 1) for a, b in zip(before, now(), strict=True)])
                        own, theirs, log, size, _ = sorted(rounds, key=lambda it: it[0] + it[1])[1]
                        lead = first.setdefault(shape, own + theirs) / (own + theirs)
                        print(
                            f"{title:19}{shape:>8}{1 / (own + theirs):6.0f} steps per CPU-second ({lead:.1f}x).",
                            f"A step: {own * 1e3:.2f} ms in Python, {theirs * 1e3:.2f} ms in PostgreSQL,",
                            f"{log / 1e3:.1f} KB of log, {size / 1e3:.1f} KB kept",
                            flush=True,
                        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--shapes", nargs="+", default=["200x10", "20x100", "200x2"])
    parser.add_argument("--be", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    asyncio.run(be(*given.be) if given.be else main(given))
