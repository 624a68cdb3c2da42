"""Kills workers with SIGKILL at random moments, and checks that no payment, decision or reply is repeated or lost.

    python benchmarks/crashes.py [--kills 1000] [--seed 1]
    python benchmarks/crashes.py --kills 200 --control retry     # must fail; so must `assume` and `forget`

Each run makes three payments, one of which a manager approves. Runs take turns through every mix of: a loop or a
graph; a tool that is idempotent, has `verify`, or has neither; an approval with or without an edit; and with or
without `once` and a budget. With those, the run also tries to pay one order again and to pass the budget by 1.
The bank is a flushed append-only file, which drops a repeated key only for the idempotent tool. The worker also
plays the person, who answers a doubt from the bank's records.

Workers share one store. Each is forked from a process that has never opened it, reads the journal, says that it is
ready, and is killed after a seeded random delay. A new one takes over, until the run ends.
A kill counts only if its worker had added to the run and had not finished it. The seed fixes the delays, but not
what a worker is doing by then. This tests the death of a process, not a power cut.
"""

import argparse
import asyncio
import itertools
import json
import multiprocessing
import os
import random
import select
import signal
import sqlite3
import sys
import tempfile
import threading
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

from uzda import Agent, Call, tool
from uzda.models.base import Model
from uzda.testing import call
from uzda.types import Reply

MIXES = list(itertools.product(("loop", "graph"), ("idempotent", "verify", "neither"), (False, True), (False, True)))
LATENCY = 0.001  # of the model, and of each way to the bank
VERIFY_TIMEOUT = 0.3
MAX_WORKERS = 200  # of one run; the last is left alive
MAX_SECONDS = 30  # of one worker
CONTROLS = {
    "retry": "the person repeats every call in doubt without looking",
    "assume": "the person calls every call in doubt done without looking",
    "forget": "the journal loses its last events at each kill",
}
VIOLATIONS = {
    "twice": "effects made twice",
    "missing": "effects missing from a finished run",
    "forbidden": "effects over the budget, or not as approved",
    "misreported": "runs whose journal and bank disagree",
    "lost": "acknowledged decisions lost",
    "again": "recorded replies requested again",
    "unfinished": "runs that did not finish",
}


class Log:
    """Lines of JSON outside the store. Each is one `write`, so that a kill does not tear it."""

    def __init__(self, path: Path, *, flush: bool = False) -> None:
        self.path, self.flush = path, flush
        path.touch()

    def add(self, *entry) -> None:
        with self.path.open("ab", buffering=0) as file:
            file.write(json.dumps(entry).encode() + b"\n")
            if self.flush:
                os.fsync(file.fileno())

    def read(self) -> list[list]:
        return [json.loads(line) for line in self.path.read_bytes().splitlines()]


class Player(Model):
    """Finds its place in the script from the prompt alone, logs it, and gives it as the text of the reply."""

    def __init__(self, scripts: dict[str, list], log: Log) -> None:
        self.scripts, self.log = scripts, log

    async def reply(self, prompt, emit) -> Reply:
        task = [it.text for it in prompt.messages if it.role == "user"][-1].splitlines()[-1]
        number = sum(it.role == "assistant" for it in prompt.messages)
        self.log.add("requested", place := f"{task} #{number}")
        await asyncio.sleep(LATENCY)
        script = self.scripts.get(task, [])
        return Reply(place, tuple(script[number]) if number < len(script) else ())


class Case:
    """One run, with its own bank, and the log of what its workers saw."""

    def __init__(self, number: int, folder: Path, control: str | None) -> None:
        self.shape, self.kind, self.edit, self.guarded = MIXES[number % len(MIXES)]
        self.name, self.control, self.store = f"case-{number}", control, folder / "store"
        self.bank, self.log = Log(folder / f"{number}.bank", flush=True), Log(folder / f"{number}.log")
        self.paying = threading.Lock()
        a, b, c, d = (f"{letter}-{number}" for letter in "ABCD")
        self.due = {a: 10, b: 80 if self.edit else 100, c: 20}
        tried = [(a, 10), (a, 10), (b, 100), (c, 20), (d, 1)] if self.guarded else [(a, 10), (b, 100), (c, 20)]
        self.agent = self._agent(tried)

    def _tools(self) -> list:
        @tool(effect="read", trusted=True)
        def get_order(order: str) -> dict:
            return {"total": 100}

        @tool(
            effect="critical",
            trusted=True,
            idempotent=self.kind == "idempotent",
            once=["order"] if self.guarded else None,
            timeout=VERIFY_TIMEOUT if self.kind == "verify" else MAX_SECONDS,
        )
        def pay(order: str, amount: int, call: Call) -> str:
            with self.paying:
                time.sleep(LATENCY)
                if not (self.kind == "idempotent" and arrived(call)):
                    self.bank.add(call.key, order, amount)
                time.sleep(LATENCY)
            return "Paid."

        def arrived(call: Call) -> bool:
            return any(key == call.key for key, _, _ in self.bank.read())

        if self.kind == "verify":
            pay.verify(arrived)
        return [get_order, pay]

    def _agent(self, tried: list[tuple[str, int]]) -> Agent:
        calls = [call("pay", order=order, amount=amount) for order, amount in tried]
        scripts, fields = {}, {}
        if self.shape == "loop":
            scripts["Settle."] = [[call("get_order", order=tried[0][0])], calls[:1], calls[1:3]]
            scripts["Settle."] += [[it] for it in calls[3:]]
        else:
            graph = fields["graph"] = {"plan": {"model": "Plan.", "next": "n0"}}
            for i, (order, amount) in enumerate(tried):
                scripts[f"Pay {i}."] = [[calls[i]]]
                direct = {"tool": "pay", "args": {"order": repr(order), "amount": repr(amount)}}
                node = {"agent": f"Pay {i}.", "tools": ["pay"]} if i % 2 else direct
                graph[f"n{i}"] = node | {"next": f"n{i + 1}", "on_error": f"n{i + 1}"}
            graph[f"n{len(tried)}"] = {"model": "Report."}
        if self.guarded:  # it fits exactly, so a share that is counted twice or lost shows at the bank
            budget = {"tool": "pay", "sum": "amount", "max": sum(self.due.values()), "per": "user", "period": "1d"}
            fields["budgets"] = [budget]
        rules = [
            {"when": "args.amount > get_order(args.order).total", "level": "deny"},
            {"when": "args.amount <= 50", "level": "act"},
            {"level": "propose", "by": "manager"},
        ]
        return Agent(
            name=self.name,
            role="Cashier.",
            goal="Pay what is due.",
            tools=self._tools(),
            authority={"get_order": "analyse", "pay": rules},
            model=Player(scripts, self.log),
            store=self.store,
            **fields,
        )

    # In a worker

    async def work(self, ready) -> None:
        runs = await self.agent.store.runs(agent=self.name)
        if runs and self.control == "forget":
            self._forget(runs[0])
        found = await self._look(runs[0]) if runs else {"events": 0, "status": None}
        if self.kind == "verify" and found.get("intent"):  # or the kills would land in the wait for a late effect
            await asyncio.sleep(found["intent"] + VERIFY_TIMEOUT - time.time())
        ready(found)
        if runs:
            result = await self.agent.resume(runs[0], watch=self._watch)
        else:
            result = await self.agent.run("Settle.", user=self.name, watch=self._watch)
        while result.status == "waiting":
            request = result.requests[0]
            verdict, more = self._decide(request)
            result = await self.agent.settle(
                request.id, verdict, by="m-7", roles=["manager"], watch=self._watch, **more
            )
            self.log.add("acknowledged", [request.id, verdict, more.get("args", {}).get("amount")])
        await self._look(result.run)

    def _decide(self, request) -> tuple[str, dict]:
        if request.kind == "approval":
            return "approved", {"args": {"amount": 80}} if self.edit else {}
        if request.kind != "doubt":
            raise RuntimeError(f"Nobody expected {request}.")
        with self.paying:
            paid = any(order == request.args["order"] for _, order, _ in self.bank.read())
        done = {"retry": False, "assume": True}.get(self.control, paid)
        return ("answered", {"text": "done"}) if done else ("approved", {})

    def _watch(self, event) -> None:
        if event.kind == "replied":
            self.log.add("recorded", event.reply.text)
        elif event.kind == "answered":
            self.log.add("acknowledged", decision(event))

    async def _look(self, run: str) -> dict:
        """Logs what the store holds of the run."""
        result = await self.agent.result(run)
        events = result.events
        args = {it.step: it.args for it in events if it.kind == "judged"}
        closed = {it.step: it.at for it in events if it.kind in ("settled", "doubted")}
        intents = [it for it in events if it.kind == "intended"]
        settled = {it.step for it in events if it.kind == "settled"}
        unanswered = intents and intents[-1].at > closed.get(intents[-1].step, 0)
        done = [args[it.step] for it in events if it.kind == "settled" and it.tool == "pay" and it.outcome == "done"]
        found = {
            "events": len(events),
            "status": result.status,
            "error": result.error,
            "last": events[-1].kind if events[-1].seq else "answered, still in the mail",
            "intent": intents[-1].at if intents and intents[-1].step not in settled else None,
            "call": intents[-1].step if intents else None,
            "open": args[intents[-1].step]["order"] if unanswered else None,
            "replies": [it.reply.text for it in events if it.kind == "replied"],
            "decisions": [decision(it) for it in events if it.kind == "answered"],
            "doubts": sum(it.kind == "asked" and it.request.kind == "doubt" for it in events),
            "done": [[it["order"], it["amount"]] for it in done],
        }
        self.log.add("found", found)
        return found

    def _forget(self, run: str) -> None:
        query = "DELETE FROM events WHERE run = ?1 AND seq > (SELECT max(2, max(seq) - 4) FROM events WHERE run = ?1)"
        with closing(sqlite3.connect(self.store / "uzda.db", timeout=MAX_SECONDS)) as db, db:
            db.execute(query, [run])

    # In the harness

    def faults(self) -> Counter:
        recorded, acknowledged, lost, again, found = set(), set(), set(), 0, {}
        for what, value in self.log.read():
            if what == "requested":
                again += value in recorded
            elif what == "recorded":
                recorded.add(value)
            elif what == "acknowledged":
                acknowledged.add(tuple(value))
            else:
                found = value
                recorded.update(found["replies"])
                lost |= acknowledged - set(map(tuple, found["decisions"]))
        paid = [[order, amount] for _, order, amount in self.bank.read()]
        orders, finished = {order for order, _ in paid}, found.get("status") == "done"
        return +Counter(
            twice=len(paid) - len(orders),
            missing=len(self.due.keys() - orders) if finished else 0,
            forbidden=sum(self.due.get(order) != amount for order, amount in paid),
            misreported=int(finished and sorted(found["done"]) != sorted(paid)),
            lost=len(lost),
            again=again,
            unfinished=int(not finished),
        )

    def totals(self) -> Counter:
        log = self.log.read()
        found = next((value for what, value in reversed(log) if what == "found"), {})
        return Counter(
            runs=1,
            payments=len(self.bank.read()),
            replies=len(found.get("replies", ())),
            requests=sum(what == "requested" for what, _ in log),
            decisions=len({tuple(value) for what, value in log if what == "acknowledged"}),
            doubts=found.get("doubts", 0),
        )


def decision(event) -> list:
    return [event.request, event.verdict, (event.args or {}).get("amount")]


def fork(case: Case):
    """Starts a worker. Its pipe brings one line when it is ready, and closes when it ends."""
    reading, writing = os.pipe()
    if pid := os.fork():
        os.close(writing)
        return pid, os.fdopen(reading, "rb")
    try:
        signal.alarm(MAX_SECONDS)
        asyncio.run(case.work(lambda found: os.write(writing, json.dumps(found).encode() + b"\n")))
    except BaseException:
        if not case.control:
            traceback.print_exc()
    finally:
        os._exit(0)


def carry(case: Case, delay, quota: int, tally: Counter) -> float:
    """Starts and kills workers until one ends by itself. Returns how long that one worked."""
    before = None
    for left in reversed(range(MAX_WORKERS)):
        paid = {order for _, order, _ in case.bank.read()}
        pid, pipe = fork(case)
        with pipe:
            found, began = json.loads(pipe.readline() or "null"), time.monotonic()
            if before and found:
                count_kill(case, before, found, paid, tally)
            if found and left and tally["kills"] < quota and not select.select([pipe], [], [], delay())[0]:
                os.kill(pid, signal.SIGKILL)
            if os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) != -signal.SIGKILL:
                break
        before = found
    tally += case.totals() + (faults := case.faults())
    if faults and not case.control:
        print(f"{case.name} ({case.shape}, {case.kind}): {dict(faults)}", file=sys.stderr)
    return time.monotonic() - began


def count_kill(case: Case, before: dict, found: dict, paid: set[str], tally: Counter) -> None:
    if found["status"] == "done" or found["events"] <= before["events"]:
        tally["uncounted"] += 1
        return
    tally.update(["kills", ("last", found["last"]), ("shape", case.shape), ("tool", case.kind)])
    tally["recovering"] += bool(found["intent"] and found["call"] == before.get("call"))
    if found["open"]:
        tally["paid" if found["open"] in paid else "unpaid", case.kind] += 1


def lane(options: argparse.Namespace, folder: Path, index: int) -> Counter:
    """Takes one run after another until it has made its share of the kills."""
    chance, tally = random.Random(f"{options.seed}/{index}"), Counter()
    quota = len(range(index, options.kills, options.jobs))
    cases = (Case(number, folder, options.control) for number in itertools.count(index * 1_000_000))
    whole = min(carry(next(cases), None, 0, tally) for _ in range(3))  # a run that is left alone

    def delay() -> float:
        """The short ones catch a worker that is still recovering from the kill before."""
        return chance.expovariate(chance.choice((2, 8)) / whole)

    while tally["kills"] < quota and tally["unfinished"] < 10:
        carry(next(cases), delay, quota, tally)
    return tally


def report(tally: Counter, seconds: float) -> None:
    def listed(group: str) -> str:
        return ", ".join(f"{key[1]} {count}" for key, count in tally.most_common() if key[0] == group) or "none"

    def total(group: str) -> int:
        return sum(count for key, count in tally.items() if key[0] == group)

    print(f"{tally['kills']} kills of working processes, over {tally['runs']} runs, in {seconds:.0f} s")
    print(f"  not counted: {tally['uncounted']} more, before the worker's first event or after its last")
    print(f"  by last event in the journal: {listed('last')}")
    print(f"  by kind of run: {listed('shape')}; by tool: {listed('tool')}")
    print(f"  between intent and result: {total('paid') + total('unpaid')}")
    print(f"    the bank had paid: {total('paid')} ({listed('paid')})")
    print(f"    it had not: {total('unpaid')} ({listed('unpaid')})")
    print(f"  while recovering a payment that an earlier kill had cut: {tally['recovering']}")
    print(f"{tally['payments']} payments; {tally['replies']} replies recorded of {tally['requests']} requested")
    print(f"{tally['decisions']} decisions acknowledged; {tally['doubts']} doubts put to a person")
    for key, text in VIOLATIONS.items():
        print(f"{tally[key]:6}  {text}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=2, help="workers at once, on the one store")
    parser.add_argument("--control", choices=CONTROLS, help="; ".join(map(": ".join, CONTROLS.items())))
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the store, the banks and the logs")
    options, began = parser.parse_args(), time.monotonic()
    if options.keep:
        options.keep.mkdir(parents=True)
    if options.control:
        print(f"Control, which must fail: {CONTROLS[options.control]}.", flush=True)
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(options.jobs, multiprocessing.get_context("fork")) as pool,
    ):
        tally = sum(pool.map(partial(lane, options, options.keep or Path(scratch)), range(options.jobs)), Counter())
    report(tally, time.monotonic() - began)
    return int(any(tally[key] for key in VIOLATIONS))


if __name__ == "__main__":
    sys.exit(main())
