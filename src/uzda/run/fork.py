"""The beginning of a stored run, as the beginning of a new one."""

from msgspec.structs import replace

from uzda.journal.events import Answered, Asked, Cancelled, Ended, Event, Fork
from uzda.journal.ledger import UNDO, Ledger
from uzda.run.reports import BEGAN
from uzda.types import UsageError


def branch(past: Ledger, at: str, run: str) -> tuple[Fork, list[Event]]:
    """The events before the step `at`, less the first. What is unfinished there is done afresh, but for effects."""
    events = [it for it in past.events if not it.step.startswith(UNDO)]
    cut = next((i for i, it in enumerate(events) if at and f"{it.step}/".startswith(f"{at}/")), None)
    if cut is None:
        raise UsageError(f"Run {past.run} has no step '{at}'. `uzda show {past.run} --steps` names them.")
    before = Ledger(past.run, events[:cut])
    kept: list[Event] = []
    ids: dict[str, str] = {}
    for event in events[1:cut]:
        if isinstance(event, Asked):
            # A yes was given for that run alone, so one that has not been used yet is asked for again.
            used = event.request.kind in ("question", "handover") or _used(before, event)
            if not (used and event.request.id in before.answers):
                continue
            ids[event.request.id] = f"{run}-{len(ids) + 1}"
            event = replace(event, request=replace(event.request, id=ids[event.request.id]))
        elif isinstance(event, Answered) and event.request in ids:
            event = replace(event, request=ids[event.request])
        elif isinstance(event, Answered | Cancelled) or (isinstance(event, Ended) and event.status == "cancelled"):
            continue
        kept.append(event)
    for step, call in before.calls.items():
        if call.settled or not call.intents or f"{step}{BEGAN}" in before.steps or f"{step}/1/is" in before.steps:
            continue
        if not (settled := past.calls[step].settled):
            raise UsageError(f"At that step, {past.calls[step].tool} is in doubt. Settle that, or fork before it.")
        kept.append(settled)
    wrote = {call.tool for call in past.calls.values() if call.acted} | {*(past.started.fork or Fork("", 0)).wrote}
    return Fork(past.run, len(kept) + 1, tuple(sorted(wrote))), [replace(it, run="", seq=0) for it in kept]


def _used(before: Ledger, asked: Asked) -> bool:
    call = before.calls[asked.step]
    return bool(call.settled or call.intents)
