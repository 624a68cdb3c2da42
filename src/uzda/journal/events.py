"""Everything that can happen in a run. These classes are the stored format: fields may be added, never changed."""

from collections.abc import Callable
from decimal import Decimal
from typing import Literal, TypeAlias

import msgspec
from msgspec import Struct

from uzda.types import Args, Attachment, Ceiling, Json, Level, Reply, Request, Status, ToolCall, UsageError

Verdict: TypeAlias = Literal["approved", "rejected", "answered", "expired"]
Outcome: TypeAlias = Literal["done", "failed", "refused", "rejected", "decided", "unresolved"]


class Marks(Struct, frozen=True, omit_defaults=True):
    """What the run has just taken in: the tool whose text is untrusted, and the tool whose text is secret."""

    exposed: str | None = None
    secret: str | None = None


class Lookup(Struct, frozen=True, omit_defaults=True):
    """A read that a condition made."""

    tool: str
    args: Args
    result: Json = None
    error: str | None = None


class Event(Struct, kw_only=True, omit_defaults=True, tag_field="kind", tag=str.lower):
    """`step` names the place in the run's code, and never depends on timing."""

    run: str = ""
    seq: int = 0
    at: float = 0
    step: str = ""

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


class Fork(Struct, frozen=True):
    """Where a run branched off: it begins with `events` of `run`, which had called the tools `wrote`."""

    run: str
    events: int
    wrote: tuple[str, ...] = ()


class Started(Event):
    """`contract` is the digest of the stored contract. `path` is None for an agent that needs its Python."""

    agent: str
    contract: str
    path: str | None = None
    user: str | None = None
    ceiling: Ceiling = "act"
    model: str | None = None
    team: str | None = None
    fork: Fork | None = None


class Said(Event):
    """The user's message that opens a turn, with the roles that the caller says they now have."""

    text: str
    inputs: Json = None
    untrusted: bool = False
    files: tuple[Attachment, ...] = ()
    roles: tuple[str, ...] = ()
    key: str = ""
    """The digest of what its sender calls it, by which a repeat is known."""
    via: str = ""
    """The way in, such as `telegram` or `cron:weekly`."""
    call: ToolCall | None = None
    """With it, the turn is this one call, which an agent outside has chosen."""
    secret: bool = False


class Resumed(Event):
    """Work goes on. The time since the event before is not counted."""


class Replied(Event):
    reply: Reply


class Checked(Event):
    """Something worked out once, by the contract's expressions or a graph's function."""

    about: Literal[
        "answer", "handover", "next", "args", "ask", "say", "why", "python", "room", "repeats",
        "step", "value", "note", "sleep", "began", "handoff", "guard", "pseudonyms",
    ]  # fmt: skip
    value: Json = None
    error: str | None = None
    detail: str | None = None
    lookups: tuple[Lookup, ...] = ()
    marks: Marks | None = None


class Judged(Event):
    """The gate's finding on one attempt at a call. `by` lists whose approval it needs; `detail` is for operators."""

    tool: str
    args: Args
    level: Level
    rule: str = ""
    why: str = ""
    by: tuple[str | None, ...] = ()
    detail: str | None = None
    lookups: tuple[Lookup, ...] = ()
    given: Args | None = None
    """The arguments before validation, if validating `args` would not give the same values again."""
    agent: str = ""
    """The sub-agent whose contract judged it."""


class Asked(Event):
    request: Request


class Answered(Event):
    """A person settled a request. `by` is None for the store's owner, and when the request expired."""

    request: str
    verdict: Verdict
    by: str | None = None
    roles: tuple[str, ...] = ()
    text: str = ""
    args: Args | None = None
    inputs: Json = None
    untrusted: bool = False
    files: tuple[Attachment, ...] = ()
    key: str = ""


class Intended(Event):
    """An effect is about to be attempted. Until its step says otherwise, it may have happened."""


class Doubted(Event):
    """An attempt left it unclear whether the effect happened. `claimed` means that it did return `result`."""

    why: str
    claimed: bool = False
    result: Json = None
    detail: str | None = None


class Disproved(Event):
    """`verify` showed that the attempts so far had no effect."""


class Settled(Event):
    """The end of a call. `note` is for the model, beside or in place of `result`; `detail` is for operators."""

    tool: str
    outcome: Outcome
    result: Json = None
    note: str = ""
    detail: str | None = None
    marks: Marks | None = None
    echo: bool = False
    """The result may be a model's own words: a script's, a memory's or another agent's."""

    @property
    def declined(self) -> bool:
        """Whether the tool itself said that nothing happened. Only its own text has marks, if empty ones."""
        return self.outcome == "failed" and self.marks is not None


class Cancelled(Event):
    """Someone called the run off. With `undo`, its effects are to be taken back."""

    by: str | None = None
    undo: bool = False


class Ended(Event):
    """The run came to a stop. It may go on later: `until` is when it wakes, and `agent` who has taken it over."""

    status: Status
    output: Json = None
    why: str | None = None
    detail: str | None = None
    until: float | None = None
    agent: str = ""


class Rated(Event):
    """A score from 1 to 5, which the work never reads. `by` is the run's user, or None for the store's owner."""

    score: int
    by: str | None = None

    def __post_init__(self) -> None:
        if type(self.score) is not int or not 1 <= self.score <= 5:
            raise UsageError(f"A score is a whole number from 1 to 5, not {self.score!r}.")


class Delta(Event):
    """A piece of a reply as it streams; None withdraws the pieces before. It is the one event never stored."""

    text: str | None


_STORED = (
    Started | Said | Resumed | Replied | Checked | Judged | Asked | Answered
    | Intended | Doubted | Disproved | Settled | Cancelled | Ended | Rated
)  # fmt: skip
decode_event = msgspec.json.Decoder(_STORED, float_hook=Decimal).decode
decode_events: Callable[[bytes], list[Event]] = msgspec.json.Decoder(list[_STORED], float_hook=Decimal).decode  # type: ignore[assignment]
