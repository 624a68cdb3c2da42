"""A reply as it streams in, and the echo by which its parts are sent back in their order."""

import re
from collections.abc import Iterator
from typing import Literal, TypeAlias

from msgspec import Struct

from uzda.data import encode
from uzda.models.base import Emit, parse_call
from uzda.models.trouble import Trouble
from uzda.types import Json, Reply, ToolCall, Usage

PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
"""The ids of calls that every provider takes."""
Said: TypeAlias = tuple[str | ToolCall | None, dict[str, Json]]
"""A part of an earlier reply: text, a call or reasoning (None), with the provider's own fields for it."""


class Part(Struct):
    """`pieces` add up to the text, or to the arguments of a call. `extra` is sent back unchanged."""

    kind: Literal["text", "call", "reasoning"]
    extra: dict[str, Json] = {}
    pieces: list[str] = []
    id: str = ""
    name: str = ""


class Draft:
    """Each protocol subclasses this with a `take` that reads its events."""

    prefix = b"data:"

    def __init__(self, emit: Emit) -> None:
        self.emit = emit
        self.parts: list[Part] = []
        self.words = self.open(Part("text")).pieces
        """Where the text that comes next belongs."""
        self.usage: Usage | None = None
        self.finished = self.over = self.cut = False

    def take(self, data: bytes) -> object:
        raise NotImplementedError

    def close(self) -> None:
        """Completes `parts` and `usage` when the stream has ended."""

    def open(self, part: Part) -> Part:
        self.parts.append(part)
        return part

    def say(self, text: str) -> None:
        self.words.append(text)
        self.emit(text)

    def reply(self, author: str, sent: int) -> Reply:
        if not (self.finished or self.over):
            raise Trouble("its reply broke off")
        self.close()
        parts = [(it, "".join(it.pieces)) for it in self.parts if it.pieces or it.kind != "text"]
        while parts and parts[-1][0].kind == "reasoning":  # providers refuse reasoning that led to nothing
            parts.pop()
        text = "".join(words for it, words in parts if it.kind == "text")
        calls = tuple(
            parse_call(it.id, it.name or "unnamed", args, cut=self.cut) for it, args in parts if it.kind == "call"
        )
        echo = {}
        if any(it.extra or (it.id and not PORTABLE_ID.fullmatch(it.id)) for it, _ in parts):
            echo[author] = [[it.kind, len(words), it.extra] for it, words in parts]
        # Limits must hold on a server that reports nothing.
        return Reply(text, calls, self.usage or Usage(sent // 3, len(encode([text, calls])) // 3), self.cut, echo)


def retell(text: str, calls: list[ToolCall], echo: Json) -> Iterator[Said]:
    """The parts of a reply, in the order that its echo records. Without one, the text and then the calls."""
    rest = iter(calls)
    for kind, length, extra in echo or ():
        if kind == "reasoning":
            yield None, extra
        elif kind == "text":
            words, text = text[:length], text[length:]
            if words.strip():
                yield words, extra
        elif call := next(rest, None):
            yield call, extra
    if text.strip():
        yield text, {}
    for call in rest:
        yield call, {}
