"""The few value types and errors that every layer shares."""

import time
from collections.abc import Iterable
from decimal import Decimal
from difflib import get_close_matches
from typing import Any, Literal, TypeAlias

from msgspec import Struct

Json: TypeAlias = Any
"""Plain data: null, booleans, `int`, `Decimal`, text, lists and string-keyed dicts. Never a `float`."""
Args: TypeAlias = dict[str, Json]

Level: TypeAlias = Literal["analyse", "propose", "decide", "act", "deny"]
Ceiling: TypeAlias = Literal["analyse", "propose", "decide", "act"]
Effect: TypeAlias = Literal["read", "write", "critical"]
Status: TypeAlias = Literal["running", "waiting", "done", "stopped", "failed", "cancelled"]
UNFINISHED: tuple[Status, ...] = ("running", "waiting", "failed")
Place: TypeAlias = Literal["input", "attachment", "result", "answer"]
"""Where a guard stands."""
Kind: TypeAlias = Literal["fact", "preference", "lesson", "summary", "message"]
"""Of a memory."""
RequestKind: TypeAlias = Literal["approval", "question", "handover", "doubt"]


class UzdaError(Exception):
    """An error whose text is written for a person."""


class UsageError(UzdaError):
    """The caller asked for something that cannot be done. Nothing has changed."""


class ContractError(UsageError):
    """A contract or a tool is written wrongly."""


class ModelError(UzdaError):
    """The model gave no reply. The run fails, and can be resumed."""


class ContextOverflow(ModelError):
    """The prompt is longer than the model takes. The runtime shortens it and asks again."""


class Outgrown(ContextOverflow):
    """The prompt is too long for a stand-in, while the model that takes it has failed and may come back."""


class StoreError(UzdaError):
    """The journal could not be read or written."""


class ToolError(Exception):
    """Raised by a tool to say that nothing happened. The model reads its text."""


class FileError(ToolError, UsageError):
    """A file cannot be read without a guess. Out of a tool, it means that nothing happened."""


class StepError(ToolError):
    """A step of a workflow did not succeed. It was `rejected` by a person, or has `acted` all the same, or neither."""

    def __init__(self, text: str, *, rejected: bool = False, acted: bool = False) -> None:
        super().__init__(text)
        self.rejected, self.acted = rejected, acted


class Verdict(Struct, frozen=True):
    """What a guard's function may give. `action` overrides the contract's, and `text` replaces what it was shown."""

    why: str
    action: Literal["pass", "note", "mask", "repair", "escalate", "block"] | None = None
    text: str | None = None


class ToolCall(Struct, frozen=True, omit_defaults=True):
    """A call as the model wrote it. One with an `error` was cut off or malformed, and never runs."""

    id: str
    name: str
    args: Args = {}
    error: str = ""


class Usage(Struct, frozen=True, omit_defaults=True):
    """What one reply used. `input_tokens` includes those read from the cache and those written to it."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: Decimal | None = None
    cache_write_tokens: int = 0


class Attachment(Struct, frozen=True):
    """A file that comes with a message. A model is only ever given PNG, JPEG, GIF, WebP and PDF; text is inlined."""

    name: str
    media_type: str
    data: bytes


class Reply(Struct, frozen=True, omit_defaults=True):
    """One reply of a model. `echo` holds what its provider wants sent back unchanged, such as reasoning."""

    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    usage: Usage = Usage()
    cut: bool = False
    echo: dict[str, Json] = {}


class Request(Struct, frozen=True):
    """What a run waits for. `by` is `user`, an operator's role, or None for any operator."""

    id: str
    kind: RequestKind
    by: str | None
    tool: str | None
    args: Args | None
    why: str
    expires: float | None = None
    preview: str | None = None
    agent: str | None = None
    """The sub-agent that asks, if it is not the run's own."""

    @property
    def run(self) -> str:
        return self.id.rpartition("-")[0]

    @property
    def expired(self) -> bool:
        return self.expires is not None and time.time() >= self.expires


def suggest(word: object, known: Iterable[str]) -> str:
    """The sentence that follows "unknown X": the nearest known word, or else the choice."""
    words = sorted(known)
    if near := get_close_matches(str(word).lower(), words, n=1):
        return f"Did you mean '{near[0]}'?"
    if not words:
        return "There are none."
    return f"Choose from: {', '.join(words[:20])}{', …' if len(words) > 20 else '.'}"


def check_caller(user: object, roles: Iterable[str] | str = (), team: object = None) -> tuple[str, ...]:
    """Checks who a caller says that they speak for, and returns the roles."""
    listed = tuple(roles) if isinstance(roles, Iterable) and not isinstance(roles, str) else (roles,)
    for what, name, example in [("user", user, "c-1"), ("team", team, "sales"), *(("role", it, "hr") for it in listed)]:
        if (name is not None or what == "role") and not (isinstance(name, str) and name.strip() and name.isprintable()):
            raise UsageError(f"A {what} is named by a line of text, such as '{example}'.")
        if isinstance(name, str) and len(name) > 500:
            raise UsageError(f"The name of a {what} may have 500 characters.")
    return listed
