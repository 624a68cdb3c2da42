"""A conversation as one provider takes it, whoever wrote it. Each message is encoded once, which keeps runs linear."""

import re
from base64 import b64encode
from collections.abc import Iterable
from typing import Protocol

from msgspec.structs import replace

from uzda.data import encode
from uzda.models.base import Message
from uzda.models.draft import PORTABLE_ID, Said, retell
from uzda.models.profiles import Profile
from uzda.types import Attachment, Json, ModelError, ToolCall

CACHE_CONTROL = {"cache_control": {"type": "ephemeral"}}
_BREAKPOINT = b"," + encode(CACHE_CONTROL)[1:-1]
_SILENCE = Message("assistant", "(no reply)")

_ODD = re.compile(r"[^A-Za-z0-9_-]")  # in a made-up name, which providers would refuse for ever after


class Wire(Protocol):
    """How a protocol writes each kind of message, as the items that it adds to the request's list."""

    title: str
    profile: Profile

    def echo(self, message: Message) -> Json: ...
    def user(self, message: Message) -> list[Json]: ...
    def assistant(self, parts: list[Said]) -> list[Json]: ...
    def result(self, call: ToolCall, text: str, first: bool) -> list[Json]: ...


class Transcript:
    closing = b"]}"

    def __init__(self, wire: Wire, forget: int = 0) -> None:
        """The first `forget` messages go without their reasoning."""
        self.wire, self.forget = wire, forget
        self.data = bytearray()
        self.opening: tuple[object, bytes, list[str]] = None, b"", []
        """The request up to `data`: what it was made from, its bytes, and the fields that it could do without."""
        self.unsigned = False
        """Whether the turn that is going on began without this model's reasoning."""
        self._spots = [0]
        """For each count of leading messages, the last place in `data` where a cache breakpoint can go."""
        self._spot = self._last_start = 0
        self._last = Message("assistant", "")
        self._ids: set[str] = set()
        self._calls: dict[str, tuple[ToolCall, bool]] = {}

    def extend(self, messages: list[Message]) -> None:
        for message in messages[len(self._spots) - 1 :]:
            if message.role == "user":
                self._add_user(message)
            elif message.role == "assistant":
                self._add_assistant(message if message.calls or message.text.strip() else _SILENCE)
            else:
                call, first = self._calls[message.call_id]
                self._add(message, self.wire.result(call, message.text, first))
            self._spots.append(self._spot)

    def request(self, breakpoints: Iterable[int]) -> bytes:
        """With a cache breakpoint after each of these counts of messages."""
        data, start = memoryview(self.data), 0
        pieces: list[bytes | memoryview] = [self.opening[1]]
        for spot in sorted({self._spots[count] for count in breakpoints if count < len(self._spots)} - {0}):
            pieces += data[start:spot], _BREAKPOINT
            start = spot
        return b"".join((*pieces, data[start:], self.closing))

    def write(self, role: str, items: list[Json]) -> int:
        """Adds to `data`. Gives the end of the last block of content if a breakpoint can go there, or else 0."""
        self.data += b"," + encode(items)[1:-1]
        return len(self.data) - 3 if role != "assistant" and self.data.endswith(b"}]}") else 0

    def _add(self, message: Message, items: list[Json]) -> None:
        self._last, self._last_start = message, len(self.data)
        self._spot = self.write(message.role, items) or self._spot

    def _add_user(self, message: Message) -> None:
        wire, last = self.wire, self._last
        for file in message.files:
            if file.media_type not in wire.profile.files:
                takes = ", ".join(wire.profile.files) or "no attachments"
                raise ModelError(f"{wire.title} cannot be sent {file.name} ({file.media_type}). It takes {takes}.")
        if wire.profile.alternates and last.role == "tool":
            self._add_assistant(_SILENCE)
        elif wire.profile.alternates and last.role == "user":
            del self.data[self._last_start :]
            message = Message("user", f"{last.text}\n\n{message.text}", files=last.files + message.files)
        self.unsigned &= last.role != "assistant"
        self._add(message, wire.user(message if message.text.strip() else replace(message, text="(no text)")))

    def _add_assistant(self, message: Message) -> None:
        echo, self._calls = self.wire.echo(message) if len(self._spots) > self.forget else None, {}
        for call in message.calls:
            id = call.id
            if id in self._ids or not (echo or PORTABLE_ID.fullmatch(id)):  # a model gets its own odd ids back
                id = f"call_{len(self._ids)}_renamed"
            self._ids.add(id)
            self._calls[call.id] = replace(call, id=id, name=_ODD.sub("_", call.name)[:64]), not self._calls
        self.unsigned |= self._last.role == "user" and not echo
        calls = [call for call, _ in self._calls.values()]
        self._add(message, self.wire.assistant(list(retell(message.text, calls, echo))))


def data_url(file: Attachment) -> str:
    return f"data:{file.media_type};base64,{b64encode(file.data).decode()}"
