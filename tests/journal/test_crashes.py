"""Kills a process just before, and just after, each write of a run, and lets other processes finish it."""

import asyncio
import itertools
import multiprocessing
import os
import signal
import sys
from collections import Counter
from pathlib import Path

import pytest
from support import afresh, agent

from uzda import Call, tool
from uzda.testing import call

GRAPH = {
    "plan": {"model": "Plan.", "output": {"amount": "integer"}, "next": "small"},
    "small": {"tool": "pay", "args": {"amount": "state.plan.amount"}, "next": "sure"},
    "sure": {"ask": "More?", "next": "large"},
    "large": {"tool": "pay", "args": {"amount": 100}, "next": "end"},
    "end": {"say": "Paid."},
}
LOOP = [
    [call("look"), call("look"), call("pay", amount=5)],
    call("ask_user", question="More?"),
    call("pay", amount=100),
    "Paid.",
]


class World:
    def __init__(self, folder, pattern, kind):
        self.folder, self.pattern, self.kind = folder, pattern, kind
        folder.mkdir(exist_ok=True)

    def log(self, line):
        with (self.folder / "log").open("a") as file:
            file.write(f"{line}\n")

    def lines(self, start=""):
        path = self.folder / "log"
        return [line for line in (path.read_text().splitlines() if path.exists() else []) if line.startswith(start)]

    def agent(self):
        @tool(effect="critical", trusted=True, timeout=0.1, idempotent=self.kind == "idempotent", once=["amount"])
        async def pay(amount: int, call: Call):
            if not (self.kind == "idempotent" and self.lines(f"paid {amount} {call.key}")):
                self.log(f"paid {amount} {call.key}")

        if self.kind == "verify":
            pay.verify(lambda amount, call: bool(self.lines(f"paid {amount} {call.key}")))
        pay.undo(lambda amount: self.log(f"undone {amount}."))

        def model(prompt):
            number = sum(message.role == "assistant" for message in prompt.messages)
            self.log(f"asked {number}")
            return LOOP[number] if self.pattern == "loop" else call("finish", amount=5)

        rules = [{"when": "args.amount < look()", "level": "act"}, {"level": "propose"}]
        return agent(
            model,
            repeat=True,
            tools=[pay, tool(name="look", effect="read", trusted=True)(lambda: 50)],
            authority={"look": "analyse", "pay": rules},
            budgets=[{"tool": "pay", "sum": "amount", "max": 105, "period": "1d"}],
            store=self.folder,
            **{"graph": GRAPH} if self.pattern == "graph" else {},
        )

    async def finish(self, die_at):
        clerk, moments = self.agent(), itertools.count()
        store = clerk.store

        def mortal(write):
            async def wrapped(*args, **kwargs):
                if next(moments) == die_at:
                    os.kill(os.getpid(), signal.SIGKILL)
                result = await write(*args, **kwargs)
                if write.__name__ == "post":
                    self.log(f"decided {args[1]}")
                elif any(row[2] == "replied" for row in args[0].rows):
                    self.log(f"recorded {self.lines('asked')[-1]}")
                if next(moments) == die_at:
                    os.kill(os.getpid(), signal.SIGKILL)
                return result

            return wrapped

        store.append, store.post = mortal(store.append), mortal(store.post)
        runs = await store.runs()
        result = await self.attend(clerk, await (clerk.resume(runs[0]) if runs else clerk.run("Pay")))
        assert result.status == "cancelled" or result.output == "Paid."
        result = await self.attend(clerk, await clerk.undo(result.run))
        assert result.error == "Effects taken back: 2."

    async def attend(self, clerk, result):
        while result.requests:
            (request,) = result.requests
            assert not self.lines(f"decided {request.id}"), "a decision was lost"
            assert request.kind != "doubt" or self.kind == "plain" or request.tool == "undo pay"
            amount = (request.args or {}).get("amount")
            happened = self.lines(f"paid {amount} " if request.tool == "pay" else f"undone {amount}.")
            if request.kind == "question" or (request.kind == "doubt" and happened):
                result = await clerk.answer(request.id, "done")
            else:
                result = await clerk.approve(request.id)
        return result

    def live(self, die_at=None):
        process = multiprocessing.get_context("fork").Process(target=lambda: asyncio.run(self.finish(die_at)))
        process.start()
        process.join(30)
        process.kill()
        return process.exitcode


@pytest.mark.sqlite
@pytest.mark.parametrize(("pattern", "kind"), [("loop", "plain"), ("loop", "verify"), ("graph", "idempotent")])
def test_no_effect_twice_no_decision_lost_and_no_reply_asked_for_again(tmp_path, pattern, kind):
    kills = int(afresh(__file__, tmp_path, pattern, kind))
    assert kills > 30
    for moment in range(kills):
        lines = World(tmp_path / str(moment), pattern, kind).lines()
        effects = Counter(" ".join(line.split()[:2]) for line in lines if line.startswith(("paid", "undone")))
        assert list(effects.items()) == [("paid 5", 1), ("paid 100", 1), ("undone 100.", 1), ("undone 5.", 1)], moment
        for i, line in enumerate(lines):
            assert not line.startswith("recorded") or line.removeprefix("recorded ") not in lines[i:], moment


if __name__ == "__main__":
    for moment in itertools.count():
        (world := World(Path(sys.argv[1], str(moment)), *sys.argv[2:])).agent()  # so that no fork has to import it all
        if (code := world.live(die_at=moment)) == 0:
            break
        assert (code, world.live()) == (-signal.SIGKILL, 0), moment
    print(moment)
