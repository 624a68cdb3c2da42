"""The audit trail: who did and decided what, and when, with no argument, result or message."""

from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import cast

from msgspec import Struct

from uzda.journal.events import Answered, Asked, Cancelled, Checked, Ended, Event, Judged, Settled, Started
from uzda.journal.store import open_store
from uzda.types import Request


class Entry(Struct):
    at: float
    run: str | None
    agent: str | None
    user: str | None
    action: str
    what: str
    outcome: str = ""
    by: str | None = None


async def audit_trail(
    *, user: str | None = None, since: float = 0, store: str | Path | None = None
) -> AsyncIterator[Entry]:
    """Run by run, the oldest first, and then the store's notices, in which a user is only a digest."""
    opened = open_store(store)
    async for run, events in opened.journals((await opened.runs(user=user))[::-1]):
        started = cast(Started, events[0])
        requests = {it.request.id: it.request for it in events if type(it) is Asked}
        for event in events[started.fork.events if started.fork else 0 :]:
            for entry in _told(requests, event) if event.at >= since else ():
                yield Entry(event.at, run, getattr(event, "agent", "") or started.agent, started.user, *entry)
    for it in await opened.notices(user):
        if it.at >= since:
            yield Entry(it.at, None, None, user or it.subject, it.action, it.detail, "", it.by)


def _told(requests: dict[str, Request], event: Event) -> Iterator[tuple[str, str, str, str | None]]:
    match event:
        case Started():
            yield "start", event.contract, event.ceiling, None
        case Judged():
            yield "judge", event.tool, f"{event.level}: {event.rule}", None
        case Settled():
            yield "call", event.tool, event.outcome, None
        case Answered():
            request = requests[event.request]
            who = None if event.verdict == "expired" else event.by or "the owner"
            yield request.kind, request.tool or "", event.verdict + " with changes" * bool(event.args), who
        case Checked(about="guard"):
            for it in event.value["verdicts"]:
                yield "guard", f"{it['guard']} at {event.value['at']}", it["verdict"], None
        case Cancelled():
            yield "undo" if event.undo else "cancel", "", "", event.by or "the owner"
        case Ended():
            yield "end", "", event.status, None
