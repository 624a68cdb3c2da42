"""Plays a stored run again, and says whether it goes the same way."""

from collections.abc import Awaitable, Callable, Iterator
from typing import cast

from msgspec import Struct
from msgspec.structs import replace

from uzda.data import as_text
from uzda.journal.events import Answered, Cancelled, Checked, Ended, Judged, Replied, Said, Settled
from uzda.journal.journal import Journal
from uzda.journal.ledger import UNDO, Ledger
from uzda.journal.store import Store
from uzda.run.driver import drive
from uzda.run.playback import Nowhere, Playback
from uzda.run.run import Run
from uzda.run.terms import Terms
from uzda.types import Json


class Replay(Struct):
    """If it is not the `same`, `step` is the first at which it went another way."""

    run: str
    same: bool
    steps: int
    step: str | None = None
    was: str | None = None
    now: str | None = None


async def play(past: Ledger, terms: Terms, program: Callable[[Run], Awaitable[Json]]) -> Replay:
    journal = Journal(cast(Store, Nowhere()), ledger := Ledger(past.run), None)
    journal.record(replace(past.started, seq=0, at=0))
    capped = (it for it in past.calls.values() if it.settled and it.judged and it.judged.level != "deny")
    refused = [it for it in capped if it.settled and it.settled.outcome == "refused" and not it.request]

    async def work() -> None:
        if ledger.due:
            await drive(Playback(journal, terms, past), program, str)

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
            case Checked(about="guard"):
                found = (f"{it['guard']}: {it['verdict']}" for it in event.value["verdicts"] if it["verdict"] != "pass")
                yield from ((event.step, it) for it in filter(None, [", ".join(found)]))
            case Ended() if event.status == "stopped" and "seconds" not in str(event.why):  # no time passes here
                yield f"{turn} (the stop)", str(event.why).partition(",")[0]
            case Ended() if event.status == "done":
                yield f"{turn} (the answer)", as_text(event.output)
