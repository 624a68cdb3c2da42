"""`uzda serve` beside agno's AgentOS, and an inbox among very many waiting runs.

    python benchmarks/speed/serving.py [--conversations 1000] [--waiting 100000]

All conversations begin at once, each as a user of its own. Each is one request in which the model reads two pages and
answers, with 200 ms for each of the three replies. Uzda checks tokens and journals. agno has no sign-in, and is timed
both with no database and with its asynchronous SQLite one. The waiting runs are copies of one that asks for approval.
"""

import argparse
import asyncio
import os
import resource
import shutil
import socket
import sqlite3
import sys
import tempfile
import time
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

import aiohttp
from clients import ANSWER, INSTRUCTIONS, MODEL, task
from server import Server

HERE = Path(__file__).resolve().parent


def agno(port, saving):
    import uvicorn
    from agno.agent import Agent
    from agno.db.sqlite import AsyncSqliteDb
    from agno.models.openai import OpenAIChat
    from agno.os import AgentOS
    from pages import read_page

    db = AsyncSqliteDb(db_file="agno.db") if saving else None
    tools, model = [read_page.hook.function], OpenAIChat(id=MODEL)
    agent = Agent(id="reader", model=model, instructions=INSTRUCTIONS, tools=tools, db=db, telemetry=False)
    uvicorn.run(AgentOS(agents=[agent], telemetry=False).get_app(), port=port, log_level="error", backlog=4096)


@asynccontextmanager
async def started(name, folder, model, *more):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = ["-m", "uzda", "serve", ".", "--port"] if name == "uzda" else [HERE / "serving.py", "--be", name, "--port"]
    env = os.environ | {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "none", "UZDA_STORE": f"{folder}/store"}
    quiet = dict.fromkeys(("stdout", "stderr"), asyncio.subprocess.DEVNULL)
    process = await asyncio.create_subprocess_exec(
        sys.executable, *words, str(port), *more, cwd=folder, env=env, **quiet
    )
    try:
        async with aiohttp.ClientSession(
            f"http://127.0.0.1:{port}", connector=aiohttp.TCPConnector(limit=0)
        ) as session:
            while process.returncode is None:
                with suppress(aiohttp.ClientError):
                    await session.get("/healthz")
                    break
                await asyncio.sleep(0.05)
            yield session, process.pid
    finally:
        process.kill()
        await process.wait()


def used(pid):
    """CPU seconds, and resident megabytes."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:13])) / os.sysconf("SC_CLK_TCK"), int(fields[21]) * resource.getpagesize() / 1e6


async def bearer(folder, user, *roles):
    from uzda.journal.store import open_store
    from uzda.server import tokens

    return {"Authorization": f"Bearer {await tokens.create(open_store(folder / 'store'), user, roles)}"}


async def crowd(name, folder, model, count):
    callers = await asyncio.gather(*(bearer(folder, f"u{it}") for it in range(count + 1)))

    async def talk(session, number):
        text = task(f"t{number}", 2, 200)
        ours, theirs = {"json": {"text": text}, "headers": callers[number]}, {"message": text, "stream": "false"}
        with suppress(aiohttp.ClientError, TimeoutError):
            async with session.post("/agents/reader/runs", **(ours if name == "uzda" else {"data": theirs})) as reply:
                return reply.status == 200 and ANSWER in await reply.text()
        return False

    async with started(name, folder, model) as (session, pid):
        assert await talk(session, count)
        began, (before, _) = time.perf_counter(), used(pid)
        good = sum(await asyncio.gather(*(talk(session, it) for it in range(count))))
        took, (cpu, memory) = time.perf_counter() - began, used(pid)
    print(f"{name:12}{good / took:6.0f} a second, {count - good} errors, {cpu - before:.1f} s of CPU, {memory:.0f} MB")


async def waiting(folder, model, count):
    contract = folder / "agent.yaml"
    contract.write_text(contract.read_text().replace("analyse", "propose"))
    user, boss = await bearer(folder, "u"), await bearer(folder, "boss", "operator")
    for size in (1, count):
        async with started("uzda", folder, model) as (session, pid):
            if size == 1:
                await session.post("/agents/reader/runs", json={"text": task("t", 1)}, headers=user)
            await asyncio.sleep(2)
            began = time.perf_counter()
            page = await (await session.get("/inbox", headers=boss)).json()
            took, (cpu, memory) = time.perf_counter() - began, used(pid)
            await asyncio.sleep(3)
            idle = (used(pid)[0] - cpu) / 3
        print(f"{size:,} waiting: {len(page['requests'])} in {took * 1000:.0f} ms, {memory:.0f} MB, {idle:.1%} CPU")
        with closing(sqlite3.connect(folder / "store/uzda.db")) as db, db:
            numbers = f"WITH n(i) AS (SELECT 2 UNION SELECT i + 1 FROM n WHERE i < {count}) INSERT OR IGNORE INTO"
            if size == 1:
                db.execute(f"{numbers} events SELECT i, seq, kind, replace(body, run, i) FROM events, n")
                db.execute(f"{numbers} runs SELECT i, i, agent, user, status, touched, due, asks FROM runs, n")


async def main(options):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    async with Server() as model:
        for name in options.only:
            with tempfile.TemporaryDirectory() as made:
                for file in ("agent.yaml", "pages.py"):
                    shutil.copy(HERE / file, folder := Path(made))
                if name == "waiting":
                    await waiting(folder, model, options.waiting)
                else:
                    await crowd(name, folder, model, options.conversations)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--conversations", type=int, default=1000)
    parser.add_argument("--waiting", type=int, default=100_000)
    parser.add_argument("--only", nargs="+", default=["uzda", "agno", "agno-sqlite", "waiting"])
    parser.add_argument("--be", help=argparse.SUPPRESS)
    parser.add_argument("--port", type=int, help=argparse.SUPPRESS)
    given = parser.parse_args()
    agno(given.port, given.be == "agno-sqlite") if given.be else asyncio.run(main(given))
