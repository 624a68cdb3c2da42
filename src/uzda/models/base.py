"""What a model is to the runtime: it takes a prompt and gives a reply."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal, Protocol, TypeAlias

from msgspec import Struct

from uzda.data import BAD_JSON, decode
from uzda.types import Attachment, Json, Reply, ToolCall, Usage

Emit: TypeAlias = Callable[[str | None], None]
"""Takes each piece of a reply's text as it arrives. None withdraws the pieces so far: the reply starts over."""


class ToolSpec(Struct, frozen=True):
    name: str
    description: str
    parameters: Json


class Message(Struct, frozen=True):
    role: Literal["user", "assistant", "tool"]
    text: str
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""
    echo: dict[str, Json] = {}
    files: tuple[Attachment, ...] = ()


@dataclass(slots=True)
class Prompt:
    """One conversation as a model sees it.

    `system` never changes and `messages` only grows, so an adapter can keep what it has already encoded in
    `cache`, under a key of its own. When the runtime does rewrite old messages, it empties `cache`.
    With `must_call`, a reply without a call is of no use.
    """

    system: str
    messages: list[Message] = field(default_factory=list)
    tools: tuple[ToolSpec, ...] = ()
    must_call: bool = False
    cache: dict[object, Any] = field(default_factory=dict)
    settled: tuple[int, ...] = ()
    """Up to two counts of leading messages that the next rewrite will leave alone: places for cache breakpoints."""
    sample: int = 0
    """Which of several independent samples this is. A model that would always say the same should then vary."""
    narrow: Callable[[], Awaitable[dict[str, Json]]] | None = None
    """For a model that can hold its decoding to schemas: the tools worth calling now, each with a tighter one.

    A read is marked `readOnly`, and `not` lists the calls that would be repeats.
    """


class Model(Protocol):
    """Subclass this and write `reply`."""

    local: bool = False
    """Whether personal data may go to it as it is."""

    @property
    def down(self) -> bool:
        """Whether it has lately been failing, so that a fallback chain should ask it last."""
        return False

    async def reply(self, prompt: Prompt, emit: Emit) -> Reply:
        """The next reply, or a `ModelError`. The runtime may cancel it at any moment."""

    async def prepare(self) -> bool:
        """Do any slow set-up, such as a download, and say whether there was any. No limit counts this time."""
        return False

    def window(self) -> int | None:
        """How many tokens of input it takes, if that is known at no cost."""
        return None

    def takes(self, media_type: str) -> bool:
        """Whether it can be sent an image or a document of this type."""
        return True

    def price(self, usage: Usage) -> Decimal | None:
        """What `usage` costs in US dollars, or None if that is not known."""
        return None


def parse_call(id: str, name: str, arguments: str | None, *, cut: bool = False) -> ToolCall:
    """A call from the JSON text of its arguments. Nothing unfinished is ever repaired."""
    if cut:
        return ToolCall(id, name, error="Your reply was cut off, so this call did not run. Send a shorter one.")
    try:
        args = decode((arguments or "").strip() or "{}")
        if isinstance(args, str):  # some models encode twice
            args = decode(args)
    except BAD_JSON as error:
        return ToolCall(id, name, error=f"The arguments are not valid JSON, so this call did not run: {error}")
    if args is not None and not isinstance(args, dict):
        return ToolCall(id, name, error="The arguments must be a JSON object, so this call did not run.")
    return ToolCall(id, name, args or {})
