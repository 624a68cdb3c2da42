"""The parts of a ledger: what has been spent, how a turn stands, and how far a call has come."""

from dataclasses import dataclass, field
from decimal import Decimal

from uzda.journal.events import Doubted, Intended, Judged, Settled
from uzda.types import Args, Request, Usage

NO_EFFECT = ("failed", "refused", "rejected")
REJECTED_BEFORE = "rejected before"


@dataclass(slots=True)
class Spent:
    steps: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: Decimal | None = None

    def add(self, usage: Usage) -> None:
        self.steps += 1
        self.input_tokens += usage.input_tokens
        self.output_tokens += usage.output_tokens
        if usage.cost is not None:
            self.cost = (self.cost or 0) + usage.cost


@dataclass(slots=True)
class Turn:
    """What starts afresh with each message of the user."""

    spent: Spent = field(default_factory=Spent)
    seconds: float = 0
    given_up: str | None = None
    """Why, if a hand-over was turned down. That ends every branch."""
    rejected: set[str] = field(default_factory=set)
    handed_over: set[int | str] = field(default_factory=set)


@dataclass(slots=True)
class CallState:
    """How far one call has come."""

    tool: str = ""
    args: Args | None = None
    given: Args | None = None
    """What to validate to get the function's values."""
    judged: Judged | None = None
    edited: bool = False
    approvers: tuple[str | None, ...] = ()
    """The `by` of each approval given for exactly `args`."""
    request: Request | None = None
    """The latest request since the last attempt."""
    intents: tuple[Intended, ...] = ()
    doubts: int = 0
    """How many attempts may have taken effect."""
    doubted: Doubted | None = None
    settled: Settled | None = None

    @property
    def rejected(self) -> bool:
        """Whether a person said no to it, now or earlier in the turn."""
        if self.judged and self.judged.rule == REJECTED_BEFORE:
            return True
        return self.settled is not None and self.settled.outcome == "rejected"

    @property
    def acted(self) -> bool:
        """Whether it has, or may have, taken effect."""
        return bool(self.intents) and not (self.settled and self.settled.outcome in NO_EFFECT)
