"""What a runtime itself costs: Uzda, with its journal and gate on, beside other frameworks.

    pip install -e . -r benchmarks/speed/requirements.txt
    python benchmarks/speed
    python benchmarks/speed --only uzda --measure steps gate

This process plays the model over loopback. Each figure comes from a new client process in an empty folder, with
telemetry off. A run of N steps calls a sync tool N times, gets 1 KB each time, and then answers. The server checks
that every request came once and carried all the results before it. Uzda streams; the peers, by default, do not.

start  From starting the process to the server's first request; the median of three.
steps  The client's CPU per model reply, in runs of 10, 50, 100 and 500 steps, after imports and a warm-up run; and what
       the longest run leaves on disk, once SQLite's log has been folded in, over the bytes of its results.
load   200 runs at once, of 10 steps each, with 200 ms for each reply. The ideal is 2.2 s.
crowd  The same with 2,000 runs, for Uzda and the fastest peer: the peak of resident memory.
tokens The client's CPU per token of a reply of 2,000, which arrive one by one and are each handed to the caller.
gate   Stages 1 to 4 of Uzda's gate for one call; with `steps`, also as a share of the fastest peer's step.

By default Uzda sets old results aside, from step 90 or so; uzda-whole resends them all, as the peers do.
uzda-writes declares the tool a write, so each call is flushed to disk first. agno-sqlite saves after each batch of
calls, langgraph checkpoints to SQLite, and openai-agents keeps its history there. agno and pydantic-ai save nothing.
"""

import argparse
import asyncio
import json
import os
import platform
import sqlite3
import sys
import sysconfig
import tempfile
import time
from asyncio.subprocess import DEVNULL, PIPE
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from statistics import median

from clients import CLIENTS, task
from server import Server

HERE = Path(__file__).resolve().parent
CLI = "uzda-cli"
NAMES = ["uzda", CLI, *list(CLIENTS)[1:]]
MEASURES = ["start", "steps", "load", "crowd", "tokens", "gate"]
LOAD_STEPS, LOAD_LATENCY = 10, 200
CROWD, WORDS = 2000, 2000
MAX_SECONDS = 300  # of one process
QUIET = {
    "AGNO_TELEMETRY": "false",
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}


async def spawn(server: Server, command: list, tasks: dict[str, int], whole=True) -> tuple[bytes, float, int]:
    """Runs a client, which must make exactly `tasks`. Gives its output, its time to a request, and its disk use."""
    server.reset()
    with tempfile.TemporaryDirectory() as folder:
        # Nothing is inherited: no real key, proxy or tracing setting may reach a client.
        env = QUIET | {"PATH": os.defpath, "HOME": folder, "UZDA_STORE": f"{folder}/store", "NO_PROXY": "127.0.0.1"}
        env |= {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "none"}
        words, began = list(map(str, command)), time.perf_counter()
        process = await asyncio.create_subprocess_exec(
            *words, cwd=folder, env=env, stdin=DEVNULL, stdout=PIPE, stderr=PIPE
        )
        try:
            output, errors = await asyncio.wait_for(process.communicate(), MAX_SECONDS)
        finally:
            if process.returncode is None:
                process.kill()
        if process.returncode:
            sys.exit(f"`{' '.join(words)}` failed.\n{(output + errors).decode()}")
        if server.seen != {name: list(range(steps + 1)) for name, steps in tasks.items()} or (
            whole and server.shortened
        ):
            sys.exit(f"`{' '.join(words)}` did not make each step once, with the whole history.")
        return output, (server.first or began) - began, disk_used(Path(folder))


def disk_used(folder: Path) -> int:
    for file in folder.rglob("*.db"):
        with closing(sqlite3.connect(file)) as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


async def drive(server: Server, client: str, steps: int, rounds: int, at_once=1, latency=0, words=0):
    tasks = {"warm-up": 2} | {f"{number}-{i}": steps for number in range(rounds) for i in range(at_once)}
    command = [sys.executable, HERE / "clients.py", client, steps, rounds, at_once, latency, words]
    return await spawn(server, command, tasks, whole=client not in ("uzda", "uzda-writes"))


async def figures(server: Server, client: str, options: argparse.Namespace):
    """Yields a column's title and a figure for it."""
    for _ in range(3 if "start" in options.measure else 0):
        if client == CLI:
            command = [Path(sysconfig.get_path("scripts"), "uzda"), "run", HERE / "agent.yaml", task("cli", 2)]
            _, start, _ = await spawn(server, command, {"cli": 2})
        else:
            _, start, _ = await drive(server, client, steps=0, rounds=0)
        yield "start, s", start
    if client == CLI:
        return
    for steps in options.steps if "steps" in options.measure else ():
        longest = steps == max(options.steps)
        output, _, disk = await drive(server, client, steps, rounds=1 if longest else max(min(10, 200 // steps), 1))
        for _, cpu, _ in last_line(output):
            yield f"ms/step at {steps}", cpu / (steps + 1) * 1000
        if longest and disk:
            yield "disk / results", disk / (1024 * (steps + 2))
    if "load" in options.measure:
        output, _, _ = await drive(server, client, LOAD_STEPS, 1, options.runs, LOAD_LATENCY)
        ((wall, cpu, _),) = last_line(output)
        yield "load wall, s", wall
        yield "load CPU, s", cpu
    if "crowd" in options.measure and client in ("uzda", "agno"):
        output, _, _ = await drive(server, client, LOAD_STEPS, 1, CROWD, LOAD_LATENCY)
        yield "crowd MB", last_line(output)[0][2] / 1e6
    if "tokens" in options.measure:
        output, _, _ = await drive(server, client, steps=0, rounds=1, words=WORDS)
        yield "µs/token", last_line(output)[0][1] / WORDS * 1e6


def last_line(output: bytes):
    return json.loads(output.splitlines()[-1])


def best_peer(column: dict[str, float]) -> float | None:
    return min((value for client, value in column.items() if not client.startswith("uzda")), default=None)


def show(columns: dict[str, dict[str, float]], clients: list[str]) -> None:
    def cell(column: dict[str, float], client: str) -> str:
        if client not in column:
            return "-"
        best = best_peer(column)
        return f"{column[client]:.2f}" + (f" ({column[client] / best:.2f})" if best else "")

    rows = [["", *columns]] + [[client, *(cell(it, client) for it in columns.values())] for client in clients]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        print(name.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="  ")
    if any(map(best_peer, columns.values())):
        print("In brackets: the ratio to the best peer in that column. Lower is better.")


def show_gate(calls: dict[str, float], columns: dict[str, dict[str, float]]) -> None:
    steps = {title: best for title, it in columns.items() if title.startswith("ms/step") and (best := best_peer(it))}
    print(
        "The gate, stages 1 to 4" + (", and its share of the fastest peer's step (target: under 5%):" if steps else ":")
    )
    for title, seconds in calls.items():
        shares = [f"{seconds * 1000 / best:.1%} {column.removeprefix('ms/step ')}" for column, best in steps.items()]
        print(f"  {title}: {seconds * 1e6:.0f} µs", *shares, sep=", ")


async def main(options: argparse.Namespace) -> None:
    began, samples = time.perf_counter(), defaultdict(lambda: defaultdict(list))
    print(f"Python {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores")
    async with Server() as server:
        for client in options.only * options.repeat if options.measure != ["gate"] else ():
            print(f"{client}...", file=sys.stderr)
            async for title, value in figures(server, client, options):
                samples[title][client].append(value)
        columns = {title: {client: median(them) for client, them in it.items()} for title, it in samples.items()}
        if columns:
            show(columns, options.only)
        if "gate" in options.measure:
            output, _, _ = await spawn(server, [sys.executable, HERE / "gate.py"], {})
            show_gate(last_line(output), columns)
    print(f"Measured in {time.perf_counter() - began:.0f} s.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser("speed", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES, metavar="CLIENT", help=", ".join(NAMES))
    parser.add_argument("--measure", nargs="+", choices=MEASURES, default=MEASURES)
    parser.add_argument(
        "--steps", nargs="+", type=int, default=[10, 50, 100, 500], help="the lengths of run for `steps`"
    )
    parser.add_argument("--runs", type=int, default=200, help="runs at once for `load`")
    parser.add_argument("--repeat", type=int, default=1, help="go through the clients this often, and take medians")
    asyncio.run(main(parser.parse_args()))
