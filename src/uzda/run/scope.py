"""Where in a run some work stands: under which agent, with which names and dialogue, and within which limits."""

import asyncio
import time
from typing import TYPE_CHECKING, Any, Protocol, Self, cast

from uzda.contract.model import Models
from uzda.data import plain
from uzda.journal.journal import Journal
from uzda.journal.states import Spent
from uzda.models.base import Message, Model
from uzda.run.meter import Meter
from uzda.run.screening import Guards
from uzda.run.stops import Halt
from uzda.run.terms import Terms
from uzda.types import Ceiling, Json

if TYPE_CHECKING:
    from uzda.run.run import Run

NAP = 2
"""A sleep of up to this many seconds is not worth parking for."""


class Cast(Protocol):
    """What the program supplies for each agent of a run. The run's own agent is ""."""

    def model(self, agent: str, using: Models, priced: bool) -> Model: ...

    def deps(self, agent: str) -> Any: ...


class Scope:
    """A run as one scope of it sees it. Branches and sub-agents are copies, which share its journal and its locks."""

    def __init__(self, journal: Journal, terms: Terms, given: Cast) -> None:
        self.journal, self.ledger, self.terms, self.cast = journal, journal.ledger, terms, given
        self.top = cast("Run", self)
        self.agent = ""
        """The name of the agent at work, unless it is the run's own."""
        self.speaker = ""
        """Likewise, of the one that the conversation has been handed to."""
        self.meters: tuple[Meter, ...] = (Meter(terms),)
        """One for each agent from the run's own down to this one."""
        self.ceiling: Ceiling = self.ledger.started.ceiling
        self.nesting = 0
        self.quiet = False
        """Its replies are not for the user, and are not streamed."""
        self.turn = 0
        """The turn that the code has reached. It lags behind the ledger while earlier turns are replayed."""
        self.names: dict[str, Json] = {}
        self.dialogue: list[Message] = []
        """What the user and the agent have said to each other."""
        self.heard: tuple[str, Json] = "", None
        """The user's latest words and inputs at this point of the code, which on a replay the ledger is ahead of."""
        self.guarded = bool(self._guards())
        self.reacting = False
        self.closing = False
        """The turn is over. The runtime's own last calls are made even if a limit ended it."""
        self.writing = asyncio.Lock()
        self._models: dict[object, tuple[Model, Models]] = {}
        self._deadlines: set[asyncio.Timeout] = set()

    # Scopes

    def scope(self, **names: Json) -> Self:
        it = object.__new__(type(self))
        vars(it).update(vars(self), names=self.names | names, dialogue=self.dialogue.copy(), quiet=True)
        return it

    def enter(self, agent: str, since: float = 0) -> Self:
        """A scope under another agent's contract, with a clean context."""
        it, team = self.scope(), self.top.terms.team
        it.agent = "" if team[agent] is self.top.terms else agent
        it.terms, it.names, it.dialogue = team[agent].under(self.terms) if it.agent else team[agent], {}, []
        if shape := it.terms.contract.inputs:
            it.names["inputs"] = shape.defaults | (self.ledger.inputs or {})
        it.meters += (Meter(it.terms, Spent(), since),)
        it.guarded = bool(it._guards())
        return it

    @property
    def text(self) -> str:
        """The user's latest message or, for a sub-agent, its task."""
        return str(self.names.get("text", self.ledger.messages[-1].text))

    @property
    def inputs(self) -> Json:
        return plain(self.names.get("inputs", self.ledger.inputs or {}))

    def _guards(self) -> list[Guards]:
        return [it.guards for meter in self.meters for it in (meter.terms, meter.terms.today) if it and it.guards]

    def now(self, step: str) -> float:
        return time.time()

    async def sleep(self, until: float) -> None:
        if (left := until - time.time()) > NAP:
            raise Halt("waiting", until=until)
        if left > 0:
            await self.journal.commit()
            await asyncio.sleep(left)

    # Limits

    def proceed(self, *, to_model: bool = False) -> None:
        """Halts the run unless it may take a new step."""
        self.in_last_turn()
        self.heed()
        for meter in self.meters if to_model or not self.closing else ():
            meter.check(self.ledger, to_model)

    def seconds_left(self) -> float:
        return max(min(meter.seconds_left(self.ledger) for meter in self.meters), 0)

    def in_last_turn(self) -> None:
        if self.turn < len(self.ledger.said):
            raise Halt("stopped")  # a turn is over once the next has begun

    def heed(self) -> None:
        """Halts a run that has been called off. Its undo is turn 0, and goes on."""
        if self.ledger.cancelled and self.turn:
            raise Halt("cancelled", f"Cancelled by {self.ledger.cancelled.by or 'the owner'}.")
        if self.ledger.turn.given_up and self.turn and not self.closing:
            raise Halt("cancelled", self.ledger.turn.given_up)

    async def listen(self) -> None:
        """Runs beside the work, so that a cancellation does not wait for a slow model."""
        while not self.ledger.cancelled:
            await asyncio.sleep(0.5)
            if self.journal.store.may_have_mail(self.ledger.run):
                await self.journal.collect()
        for deadline in self._deadlines:
            if not deadline.expired():
                deadline.reschedule(0)
