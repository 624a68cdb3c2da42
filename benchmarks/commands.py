"""Every command as a whole process, on an empty store and on a large one, in SQLite and then in PostgreSQL.

    python benchmarks/commands.py [--runs 100000] [COMMAND ...]

The agent is a graph that pays, and asks for approval of one payment in ten. The large store has copies of ten such
runs. Each time is the lower of two, so `stats` has its tallies by then. `migrate` runs once, and makes the stores in
PostgreSQL, which needs its server programs and pgvector. `serve`, `worker` and `gate` start, get ready and stop. The
model of `improve` and the collector of `trace` are mocks that answer at once.
"""

import argparse
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import closing
from pathlib import Path

from cluster.fleet import postgres
from typer.main import get_command

from uzda.cli import app
from uzda.testing import call

HEAD = "role: Clerk.\ngoal: Pay.\n"
FILES = {
    "agent.yaml": HEAD
    + """name: till
tools: [{python: tools.py}]
memory: {embedder: none, summaries: false}
knowledge: {paths: [faq.md], embedder: none}
authority: {pay: [{when: args.amount < 10, level: act}, {level: propose}]}
graph: {pay: {tool: pay, args: {amount: int(text)}}}
""",
    "tools.py": """from uzda import tool
@tool(trusted=True)
def pay(amount: int) -> str:
    return "Paid."
pay.undo(lambda: None)
""",
    "faq.md": "Returns are free.",
    "cases.yaml": "cases: [{name: small, say: '1', script: [], expect: {calls: pay}}]",
    "asks.yaml": HEAD + "graph: {which: {ask: 'Which?'}}",
    "sleeps.yaml": HEAD + "workflow: nap.py:nap",
    "nap.py": "async def nap(steps):\n    await steps.sleep(2.1)\n    return 'Up.'\n",
    "talks.yaml": HEAD + "model: openai:mock",
    "tests.yaml": "cases: [{name: a, say: Hi, expect: {output: Yes.}}, {name: b, say: Ho, expect: {output: Yes.}}]",
}
COMMANDS = """--help; new; schema; check .; graph .; eval .; improve talks.yaml --cases tests.yaml;
run . 1 --user u; chat .; runs; show DONE; inbox; approve REQUEST; reject REQUEST; answer QUESTION This; wake;
cancel WAITING; resume DONE; undo DONE; replay DONE; fork DONE; case DONE; rate DONE 5; trace DONE; stats; backtest .;
suggest .; index .; search . returns; memory add . Tea --user u; memory list . --user u; memory search . tea --user u;
memory edit . MEMORY Milk --user u; memory history . MEMORY --user u; memory forget . MEMORY --user u;
memory log . --user u; token create u; token list; token revoke TOKEN; serve . --port 0; worker .; gate .;
consent mail --user u; export --user u; audit --user u; audit; purge .; erase --user u --yes; rekey"""
MCP = [
    {
        "id": 1,
        "method": "initialize",
        "params": {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "b", "version": "1"}},
    },
    {"method": "notifications/initialized"},
    {"id": 2, "method": "tools/call", "params": {"name": "pay", "arguments": {"amount": 1}}},
]


class Shell:
    """Commands on one store. What COMMANDS has in capitals is made first, outside the timing."""

    def __init__(self, folder, model, collector):
        self.folder, self.model = folder, model
        self.env = os.environ | {
            "UZDA_STORE": f"{folder}/store",
            "XDG_DATA_HOME": str(folder),
            "OPENAI_BASE_URL": model.url,
            "OPENAI_API_KEY": "none",
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
        }
        for name, text in FILES.items():
            (folder / name).write_text(text)

    def uzda(self, *words, talk=lambda _: None, **env):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        began, command = time.perf_counter(), [sys.executable, "-m", "uzda", *words]
        with subprocess.Popen(command, cwd=self.folder, env=self.env | env, text=True, **pipes) as process:
            try:
                talk(process)
                said, errors = process.communicate()
            finally:
                process.kill()
        self.seconds = time.perf_counter() - began
        assert process.returncode in (0, 3) and "Traceback" not in errors, (words, process.returncode, errors)
        return said

    def made(self, *words):
        return json.loads(self.uzda(*words, "--json"))

    def timed(self, command):
        things = {
            "DONE": lambda: self.made("run", ".", "1")["run"],
            "WAITING": lambda: self.made("run", ".", "10")["run"],
            "REQUEST": lambda: self.made("run", ".", "10")["requests"][0]["id"],
            "QUESTION": lambda: self.made("run", "asks.yaml", "Hi")["requests"][0]["id"],
            "MEMORY": lambda: self.made("memory", "add", ".", f"Note {time.time()}", "--user", "u")[0]["id"],
            "TOKEN": lambda: self.uzda("token", "create", "u").strip(),
        }
        name, *words = (things[it]() if it in things else it for it in command.split())
        match name:
            case "improve":  # one round, whose proposal is kept
                self.model.script = ["No.", "No.", call("finish", instructions="Greet."), "Yes.", "Yes."]
                assert "Greet." in self.uzda(name, *words)
            case "wake":
                self.uzda("run", "sleeps.yaml", "Hi")
                time.sleep(2.1)
                assert "done" in self.uzda(name)
            case "erase":
                self.uzda("run", ".", "1", "--user", "u")
                assert "Erased" in self.uzda(name, *words)
            case "rekey":
                self.uzda(name, UZDA_KEY=(key := "k" * 43))
                seconds = self.seconds
                self.uzda(name, "--off", UZDA_OLD_KEY=key)
                return seconds
            case _:
                self.uzda(name, *words, talk=TALKS.get(name, lambda _: None))
        return self.seconds


def chat(process):
    process.stdin.write("1\n2\n3\n")


def serve(process):
    urllib.request.urlopen(f"{process.stderr.readline().split()[-1]}/readyz").close()
    process.terminate()


def worker(process):
    assert "Working" in process.stderr.readline()
    process.terminate()


def gate(process):
    for message in MCP:
        print(json.dumps({"jsonrpc": "2.0"} | message), file=process.stdin, flush=True)
        reply = process.stdout.readline() if "id" in message else ""
    assert "Paid." in reply, reply


TALKS = {it.__name__: it for it in (chat, serve, worker, gate)}


def grow(shell, size):
    for amount in range(1, 11):
        shell.uzda("run", ".", str(amount))
    with closing(sqlite3.connect(shell.folder / "store/uzda.db")) as db, db:
        copies = f"WITH n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < {size // 10 - 1}) INSERT INTO"
        db.execute(f"{copies} events SELECT run || i, seq, kind, replace(body, run, run || i) FROM n, events")
        db.execute(f"{copies} runs SELECT NULL, id || i, agent, user, status, touched, due, asks FROM n, runs")


def every_name():
    for name, it in get_command(app).commands.items():
        yield from [f"{name} {inner}" for inner in getattr(it, "commands", ())] or [name]


def row(label, cells):
    print(f"{label[:32]:34}", *(f"{it:>9}" for it in cells), flush=True)


def main(size, only):
    import loopback
    from support import ModelServer

    commands = [it.strip() for it in COMMANDS.split(";")]
    missing = [it for it in every_name() if not any(f"{one} ".startswith(f"{it} ") for one in [*commands, "migrate"])]
    assert not missing, missing
    commands = [it for it in commands if not only or it.split()[0] in only]
    with (
        tempfile.TemporaryDirectory() as one,
        tempfile.TemporaryDirectory() as many,
        ModelServer() as model,
        loopback.serving() as collector,
        postgres() as database,
    ):
        collector.otherwise = 200, {}, b""
        shells = [Shell(Path(it), model, collector) for it in (one, many)]
        shells[0].uzda("run", ".", "1")
        grow(shells[1], size)
        for kind in ("SQLite", "PostgreSQL"):
            row(f"Seconds on {kind}", ["empty", f"{size:,}"])
            if kind == "PostgreSQL":
                for shell in shells:
                    shell.uzda("migrate", url := database.database())
                    shell.env["UZDA_STORE"] = url
                row("migrate", [f"{it.seconds:.2f}" for it in shells])
            for command in commands:
                row(command, [f"{min(it.timed(command), it.timed(command)):.2f}" for it in shells])


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("only", nargs="*", metavar="COMMAND")
    main(*vars(parser.parse_args()).values())
