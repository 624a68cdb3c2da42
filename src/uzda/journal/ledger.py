"""What a run's events add up to. A live run, a resumed one and every report go through this one fold."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from uzda.data import identity
from uzda.journal.events import (
    Answered,
    Asked,
    Cancelled,
    Checked,
    Disproved,
    Doubted,
    Ended,
    Event,
    Intended,
    Judged,
    Marks,
    Rated,
    Replied,
    Resumed,
    Said,
    Settled,
    Started,
)
from uzda.journal.scopes import ByScope
from uzda.journal.states import NO_EFFECT, CallState, Spent, Turn
from uzda.types import Args, Json, Request, Status

UNDO = "undo/"
"""How the steps that take effects back begin. All others begin with the number of their turn."""
_FROM_OUTSIDE, _OPENINGS = {Answered, Cancelled, Rated}, {Started, Said, Resumed}


class Ledger:
    started: Started

    def __init__(self, run: str, events: Iterable[Event] = ()) -> None:
        self.run = run
        self.events: list[Event] = []
        self.status: Status = "running"
        self.ended: Ended | None = None
        self.cancelled: Cancelled | None = None
        self.steps: dict[str, Replied | Checked | Asked] = {}
        self.calls: defaultdict[str, CallState] = defaultdict(CallState)
        self.requests: dict[str, Asked] = {}
        self.answers: dict[str, Answered] = {}
        self.unheard = False
        """Whether an answer has come since the run last worked."""

        self.said: list[Said] = []
        self.messages: list[Said | Answered] = []
        """Everything from the user: the openings of turns, and answers to questions."""
        self.inputs: Json = None
        self.roles: tuple[str, ...] = ()
        self.done: dict[str, list[Json]] = {}
        self.in_doubt: dict[str, Json] = {}
        self.counted: defaultdict[str, set[str]] = defaultdict(set)
        self.approved: list[tuple[str, Args]] = []
        self.exposed: str | None = None
        self.secret: str | None = None

        self.spent = Spent()
        self.turn = Turn()
        self.memo: dict[int | str, Any] = {}
        """For whoever works something out from an event, and wants to keep it while the events live."""
        self.made: ByScope[CallState] = ByScope()
        self.asked: ByScope[Asked] = ByScope()
        self._open: dict[str, Asked] = {}
        self._unsettled: set[str] = set()
        self._clock = 0.0
        for event in events:
            self.apply(event)

    def apply(self, event: Event) -> None:
        self.events.append(event)
        if (kind := type(event)) not in _FROM_OUTSIDE:
            if kind not in _OPENINGS and event.at > self._clock:
                self.turn.seconds += event.at - self._clock
            self._clock = event.at
        if fold := _FOLDS.get(kind):
            fold(self, event)

    def _started(self, event: Started) -> None:
        self.started = event

    def _said(self, event: Said) -> None:
        self.said.append(event)
        while self._unsettled:  # the turn before was stopped short of them
            self.counted[self.calls[step := self._unsettled.pop()].tool].discard(step)
        self._hear(event)
        self._resumed(event)

    def _resumed(self, _: Event) -> None:
        self.status, self.ended, self.unheard = "running", None, False

    def _replied(self, event: Replied) -> None:
        self.steps[event.step] = event
        self.spent.add(event.reply.usage)
        self.turn.spent.add(event.reply.usage)

    def _checked(self, event: Checked) -> None:
        self.steps[event.step] = event
        self._mark(event.marks)
        if event.about == "handover" and event.value:
            self.turn.handed_over.update(event.value["rules"])

    def _asked(self, event: Asked) -> None:
        self.asked.add(event.step, event)
        self.requests[event.request.id] = self._open[event.request.id] = event
        if event.request.kind in ("approval", "doubt"):
            self.calls[event.step].request = event.request
        else:
            self.steps[event.step] = event

    def _intended(self, event: Intended) -> None:
        call = self.calls[event.step]
        call.intents, call.doubts = (*call.intents, event), call.doubts + 1
        call.request = call.doubted = None
        self.in_doubt[event.step] = {"args": call.args, "result": None, "seq": len(self.events)}

    def _doubted(self, event: Doubted) -> None:
        self.calls[event.step].doubted = event

    def _disproved(self, event: Disproved) -> None:
        self.calls[event.step].doubts = 0
        del self.in_doubt[event.step]

    def _cancelled(self, event: Cancelled) -> None:
        self.cancelled = event

    def _ended(self, event: Ended) -> None:
        self.status, self.ended = event.status, event
        if event.status in ("done", "stopped", "cancelled"):  # another branch has ended the turn
            self._open.clear()

    def _hear(self, message: Said | Answered) -> None:
        self.messages.append(message)
        self.turn = Turn()
        if isinstance(message, Said) or message.by is not None:  # the owner may answer in the user's place
            self.roles = message.roles
        if message.inputs is not None:
            self.inputs = message.inputs
        if message.untrusted:
            self.exposed = self.exposed or "input that is marked untrusted"
        if isinstance(message, Said) and message.secret:
            self.secret = self.secret or "input that is marked secret"
        if message.files:
            self.exposed = self.exposed or f"the attached file {message.files[0].name}"

    def _mark(self, marks: Marks | None) -> None:
        if marks and marks.exposed:
            self.exposed = self.exposed or f"the result of {marks.exposed}"
        if marks and marks.secret:
            self.secret = self.secret or f"the result of {marks.secret}"

    def _judged(self, event: Judged) -> None:
        if not (call := self.calls[event.step]).judged:
            self.made.add(event.step, call)
        if call.args is not None and event.args != call.args:
            call.approvers = ()
        call.tool, call.args, call.judged = event.tool, event.args, event
        call.given = event.args if event.given is None else event.given
        if event.level != "deny":
            self.counted[event.tool].add(event.step)
            self._unsettled.add(event.step)

    def _settled(self, event: Settled) -> None:
        call = self.calls[event.step]
        call.tool, call.settled = event.tool, event
        self._unsettled.discard(event.step)
        for asked in self.asked.under(event.step) if self._open and event.echo else ():  # a sub-agent has ended
            self._open.pop(asked.request.id, None)
        self._mark(event.marks)
        if event.outcome != "unresolved":
            self.in_doubt.pop(event.step, None)
        if event.outcome in NO_EFFECT:
            self.counted[event.tool].discard(event.step)
        elif event.outcome == "done":
            deed = {"args": call.args, "result": event.result, "seq": len(self.events)}
            self.done.setdefault(event.tool, []).append(deed)
        if call.approvers and event.outcome not in ("refused", "rejected", "decided"):  # by all who had to
            self.approved.append((call.tool, call.args or {}))

    def _answered(self, event: Answered) -> None:
        request = (asked := self.requests[event.request]).request
        self.answers[request.id], self.unheard = event, True
        self._open.pop(request.id, None)
        if request.kind == "question" and event.verdict == "answered":
            self._hear(event)
        elif request.kind == "approval" and event.verdict == "approved":
            call = self.calls[asked.step]
            if event.args is not None and event.args != call.given:  # the next judgement fills `args` in
                call.args, call.given, call.approvers, call.edited = None, event.args, (), True
            call.approvers += (request.by,)
        elif request.kind == "handover" and event.verdict in ("rejected", "expired"):
            self.turn.given_up = f"The hand-over {'expired' if event.verdict == 'expired' else 'was rejected'}."
        elif request.kind == "approval":
            self.turn.rejected.add(identity([request.tool, request.args]))

    def open_requests(self) -> list[Request]:
        """Calling a run off closes its requests, but for those that its undo opens."""
        return [asked.request for asked in self._open.values() if not self.cancelled or asked.step.startswith(UNDO)]

    @property
    def due(self) -> bool:
        """Whether carrying the run on would get it any further."""
        if self.status != "waiting":
            return self.status in ("running", "failed") or (self.cancelled is not None and self.status != "cancelled")
        requests, until = self.open_requests(), self.ended and not self.cancelled and self.ended.until
        woken = time.time() >= until if until else not requests
        return self.unheard or woken or any(request.expired for request in requests)

    @property
    def next_look(self) -> float | None:
        """When a waiting run will be `due`, if nobody does anything."""
        if self.status != "waiting":
            return None
        times = [self.ended.until if self.ended else None, *(it.expires for it in self.open_requests())]
        return 0 if self.due else min(filter(None, times), default=None)

    @property
    def seq(self) -> int:
        """The number of the last event that is stored."""
        return next((event.seq for event in reversed(self.events) if event.seq), 0)

    def seconds(self) -> float:
        """Working time in this turn, for a run that is working now."""
        return self.turn.seconds + time.time() - self._clock


# A `match` would try the kinds one by one, for every event that is read.
_FOLDS: dict[type[Event], Callable[[Ledger, Any], None]] = {
    Started: Ledger._started,
    Said: Ledger._said,
    Resumed: Ledger._resumed,
    Replied: Ledger._replied,
    Checked: Ledger._checked,
    Judged: Ledger._judged,
    Asked: Ledger._asked,
    Answered: Ledger._answered,
    Intended: Ledger._intended,
    Doubted: Ledger._doubted,
    Disproved: Ledger._disproved,
    Settled: Ledger._settled,
    Cancelled: Ledger._cancelled,
    Ended: Ledger._ended,
}
