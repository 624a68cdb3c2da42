"""The end of a call, as the model reads it."""

from collections.abc import Iterable, Iterator
from itertools import count, takewhile

from uzda.data import as_text
from uzda.journal.events import Settled
from uzda.journal.ledger import Ledger
from uzda.journal.states import CallState

INSTEAD = "/instead"
BEGAN = "/began"
MAX_LISTED = 50


def report(ledger: Ledger, settled: Settled) -> str:
    state, first = ledger.calls[settled.step], ledger.calls[settled.step.removesuffix(INSTEAD)]
    match settled.outcome:
        case "done":
            silent = settled.result is None and state.intents
            text = settled.note or ("Done." if silent else as_text(settled.result))
        case "failed":
            text = f"Error: {settled.note}"
        case "refused":
            text = f"Refused: {settled.note}"
        case _:
            text = settled.note
    edit = f"A person changed the arguments to {as_text(first.args)}.\n" if first.edited else ""
    return f"{edit}{text}{within(ledger, settled.step, every=settled.outcome != 'done')}"


def within(ledger: Ledger, step: str, *, every: bool = True) -> str:
    """What the calls made by the tool at `step` did: all of their effects, or only what its result may not tell."""
    return listed(_inner(ledger, step), every=every)


def listed(calls: Iterable[CallState], *, every: bool = True) -> str:
    lines = [
        f"\n- {call.tool}({as_text(call.args)[:200]}) {fate}"
        for call in calls
        if (fate := _fate(call)) and (every or fate != "took effect")
    ]
    more = f"\n- and {len(lines) - MAX_LISTED} before these" if len(lines) > MAX_LISTED else ""
    return f"\nOf its own calls:{more}{''.join(lines[-MAX_LISTED:])}" if lines else ""


def _inner(ledger: Ledger, step: str) -> Iterator[CallState]:
    if step + BEGAN in ledger.steps:  # an agent or a task
        yield from (call for call in ledger.made.under(step) if call is not ledger.calls[step])
        return
    for inner in takewhile(ledger.calls.__contains__, (f"{step}/{number}" for number in count(1))):
        yield ledger.calls[inner]
        yield from _inner(ledger, inner)


def _fate(call: CallState) -> str | None:
    outcome = call.settled.outcome if call.settled else None
    if outcome == "decided":
        return "was only recorded, not executed"
    if outcome == "done" and call.edited:
        return "ran with these arguments, which a person had changed"
    if not call.acted:
        return None
    return "took effect" if outcome == "done" else "may have taken effect"
