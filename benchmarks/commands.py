"""Every command that needs no model, as a whole process, on a store with one run and on a large one.

    python benchmarks/commands.py [--runs 100000]

The agent is a graph that pays, and asks for approval of one payment in ten. The large store has copies of ten such
runs. Each time is the lower of two, so `stats` has its tallies by then.
"""

import argparse
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

FILES = {
    "agent.yaml": """
name: till
role: Clerk.
goal: Pay.
tools: [{python: tools.py}]
memory: {embedder: none, summaries: false}
knowledge: {paths: [faq.md], embedder: none}
authority: {pay: [{when: args.amount < 10, level: act}, {level: propose}]}
graph: {pay: {tool: pay, args: {amount: int(text)}}}
""",
    "tools.py": "from uzda import tool\n@tool(trusted=True)\ndef pay(amount: int) -> str:\n    return 'Paid.'\n",
    "faq.md": "Returns are free.",
    "cases.yaml": "cases: [{name: small, say: '1', script: [], expect: {calls: pay}}]",
}
COMMANDS = """--help; new; schema; check .; graph .; eval .; run . 1 --user u; runs; show DONE; inbox; approve REQUEST;
reject REQUEST; cancel WAITING; resume DONE; undo DONE; replay DONE; fork DONE; case DONE; rate DONE 5; stats;
backtest .;
suggest .; index .; search . returns; memory list . --user u; token create u; token list; consent mail --user u;
export --user u; audit --user u; audit; purge .; erase --user u --yes; rekey --off"""


def uzda(folder, *words):
    began, env = time.perf_counter(), os.environ | {"UZDA_STORE": f"{folder}/store"}
    done = subprocess.run([sys.executable, "-m", "uzda", *words], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode != 2 and "Traceback" not in done.stderr, (words, done.stderr)
    return time.perf_counter() - began, done.stdout


def grow(folder, size):
    for amount in range(1, 11):
        uzda(folder, "run", ".", str(amount))
    with closing(sqlite3.connect(folder / "store/uzda.db")) as db, db:
        copies = f"WITH n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < {size // 10 - 1}) INSERT INTO"
        db.execute(f"{copies} events SELECT run || i, seq, kind, replace(body, run, run || i) FROM n, events")
        db.execute(f"{copies} runs SELECT NULL, id || i, agent, user, status, touched, due, asks FROM n, runs")


def timed(folder, command):
    def once():
        run = (
            json.loads(uzda(folder, "run", ".", "1" if "DONE" in command else "10", "--json")[1])
            if command != command.lower()
            else {}
        )
        names = {"DONE": run.get("run"), "WAITING": run.get("run"), "REQUEST": f"{run.get('run')}-1"}
        return uzda(folder, *(names.get(it, it) for it in command.split()))[0]

    return min(once(), once())


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=100_000)
    size = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as many:
        for folder in map(Path, (one, many)):
            for name, text in FILES.items():
                (folder / name).write_text(text)
        uzda(one, "run", ".", "1")
        grow(Path(many), size)
        print(f"{'Seconds':28}{'empty':>8}{size:>10,}")
        for command in map(str.strip, COMMANDS.split(";")):
            print(f"{command:28}{timed(one, command):8.2f}{timed(many, command):10.2f}", flush=True)
