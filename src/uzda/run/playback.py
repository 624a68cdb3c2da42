"""Runs a stored run again, offline: today's code, contract and gate, with yesterday's replies, results and people."""

from collections.abc import Awaitable, Callable, Iterator
from math import inf
from typing import Any, cast

from msgspec import Struct
from msgspec.structs import replace

from uzda.contract.model import Models
from uzda.data import as_text
from uzda.journal.events import Answered, Cancelled, Checked, Ended, Event, Judged, Lookup, Replied, Said, Settled
from uzda.journal.journal import Journal
from uzda.journal.ledger import UNDO, Ledger
from uzda.journal.store import Store
from uzda.models.base import Model, Prompt
from uzda.run.context import Missing
from uzda.run.driver import drive
from uzda.run.run import Run
from uzda.run.stops import Halt
from uzda.run.terms import Terms
from uzda.tools.hook import Hook
from uzda.tools.threads import Attempt
from uzda.types import Json, Reply, ToolError


class Replay(Struct):
    """If it is not the `same`, `step` is the first at which it went another way."""

    run: str
    same: bool
    steps: int
    step: str | None = None
    was: str | None = None
    now: str | None = None


class _Nowhere(Model):
    """Stands in for the store, the models and the program's `deps`."""

    async def append(self, batch: object) -> None: ...

    async def check(self, claims: object) -> None: ...

    async def mail(self, run: str) -> list[Event]:
        return []

    async def hold(self, name: str) -> Callable[[], None]:
        return lambda: None

    async def reply(self, prompt: Prompt, emit: object) -> Reply:
        raise NotImplementedError

    async def record(self, *whose: object) -> None: ...

    def model(self, *which: object) -> Model:
        return self

    def deps(self, agent: str) -> None: ...


class _Playback(Run):
    def __init__(self, journal: Journal, terms: Terms, past: Ledger) -> None:
        super().__init__(journal, terms, _Nowhere())
        self.past = past

    def now(self, step: str) -> float:
        event = self.past.steps.get(step) or (call.judged if (call := self.past.calls.get(step)) else None)
        return (event or self.past.said[self.turn - 1]).at

    async def sleep(self, until: float) -> None:
        if self.past.ended and self.past.ended.until and until >= self.past.ended.until:
            raise Halt("waiting", until=inf)

    async def note(self, step: str, checked: Checked) -> Checked:
        if isinstance(old := self.past.steps.get(step), Checked) and checked.about in ("sleep", "room"):
            checked.value = old.value
        return await super().note(step, checked)

    async def ask_model(self, step: str, prompt: Prompt, using: Models, quiet: bool) -> Reply:
        if not isinstance(old := self.past.steps.get(step), Replied):
            raise Halt("stopped", "It would ask the model for a reply that the stored run does not have.")
        return old.reply

    async def look_up(self, step: str, missing: Missing, made: int) -> Lookup:
        old = self.past.steps.get(step)
        events = [old] if isinstance(old, Checked) else [it for it in self.past.events if isinstance(it, Judged)]
        tries = sum(isinstance(it, Judged) and it.step == step for it in self.ledger.events)
        here = [it for it in events if it.step == step]
        for lookup in (lookup for it in [*here[tries:], *reversed(here)] for lookup in it.lookups):
            if (lookup.tool, lookup.args) == (missing.tool, missing.arguments):
                return lookup
        raise Halt("stopped", f"It would look up {missing.tool}, which the stored run did not.")

    def start(self, step: str, hook: Hook, values: dict[str, Any], on_end: Callable[[], None] | None = None) -> Attempt:
        if hook.delegates:  # it has no effect of its own, and its calls come back here
            return super().start(step, hook, values, on_end)
        mine, theirs = self.ledger.calls.get(step), self.past.calls.get(step)
        old = theirs.settled if theirs and mine and (mine.tool, mine.args) == (theirs.tool, theirs.args) else None
        tool, worked = self.terms.tools.get(mine.tool) if mine else None, self.past.steps.get(step)

        async def recorded() -> Json:
            if tool and hook is not tool.hook:
                return True if hook is tool.verifier and old and old.outcome == "done" else None
            if isinstance(worked, Checked) and worked.error is None:
                return worked.value
            if old and old.outcome == "done":
                return old.result
            if old and old.outcome == "unresolved":
                raise TimeoutError
            raise ToolError(worked.error if isinstance(worked, Checked) else old.note if old else "It would be called.")

        return Attempt(recorded, {}, on_end)


async def play(past: Ledger, terms: Terms, program: Callable[[Run], Awaitable[Json]]) -> Replay:
    journal = Journal(cast(Store, _Nowhere()), ledger := Ledger(past.run), None)
    journal.record(replace(past.started, seq=0, at=0))
    capped = (it for it in past.calls.values() if it.settled and it.judged and it.judged.level != "deny")
    refused = [it for it in capped if it.settled and it.settled.outcome == "refused" and not it.request]

    async def work() -> None:
        if ledger.due:
            await drive(_Playback(journal, terms, past), program, str)

    for event in past.events:
        if isinstance(event, Said):
            journal.record(replace(event, seq=0, at=0))
            for call in refused if len(ledger.said) == 1 else ():  # by `once` or a budget, which other runs had used
                for known in filter(None, (call.judged, call.settled)):
                    journal.record(replace(known, seq=0, at=0))
        elif isinstance(event, Ended) and event.status != "failed":
            await work()
        elif isinstance(event, Answered):
            await _answer(journal, past, event, work)
        elif isinstance(event, Cancelled):
            break
    await work()
    was, now = dict(_course(past)), dict(_course(ledger))
    unfinished = past.status != "done" and past.status != "waiting"
    for step in [*was, *([] if unfinished else now)]:
        if was.get(step) != now.get(step):
            why = next((it.why for it in ledger.events if isinstance(it, Ended) and it.why), None)
            return Replay(past.run, False, len(was), step, was.get(step, "nothing"), now.get(step, why or "nothing"))
    return Replay(past.run, True, len(was))


async def _answer(journal: Journal, past: Ledger, answer: Answered, work: Callable[[], Awaitable[None]]) -> None:
    asked, ledger = past.requests[answer.request], journal.ledger
    for _ in range(2):  # it may have come while the run was still at work
        for request in ledger.open_requests():
            if (ledger.requests[request.id].step, request.kind) == (asked.step, asked.request.kind):
                journal.record(replace(answer, request=request.id, seq=0, at=0))
                return
        if asked.request.kind != "doubt":
            await work()


def _course(ledger: Ledger) -> Iterator[tuple[str, str]]:
    """What a run did that anyone would notice."""
    turn = 0
    for event in ledger.events:
        turn += isinstance(event, Said)
        match event:
            case _ if event.step.startswith(UNDO):
                pass
            case Judged():
                by = f" by {', '.join(it or 'an operator' for it in event.by)}" if event.by else ""
                yield f"{event.step} (the gate)", f"{event.tool}({as_text(event.args)}): {event.level}{by}"
            case Settled():
                yield event.step, f"{event.tool}: {event.outcome}"
            case Replied():
                yield event.step, "a reply of the model"
            case Checked() if event.about in ("answer", "next", "ask", "say", "handover", "handoff", "step"):
                yield event.step, f"{event.about}: {event.error or as_text(event.value or 'passed')}"
            case Ended() if event.status == "done":
                yield f"{turn} (the answer)", as_text(event.output)
