"""`anthropic:NAME`: Anthropic's Messages."""

from decimal import Decimal

import msgspec
from msgspec import Struct

from uzda.data import as_text, encode
from uzda.models.base import Emit, Message, ToolSpec
from uzda.models.draft import Draft, Part, Said
from uzda.models.hosted import Hosted
from uzda.models.profiles import PDF
from uzda.models.transcript import CACHE_CONTROL, Transcript
from uzda.models.trouble import Trouble, in_stream
from uzda.types import Attachment, Json, ToolCall, Usage

MAX_TOKENS = 8192


class _Delta(Struct, gc=False):
    text: str | None = None
    partial_json: str | None = None
    thinking: str | None = None
    signature: str | None = None
    stop_reason: str | None = None


class _Message(Struct, gc=False):
    content: list[dict[str, Json]] | None = None
    stop_reason: str | None = None
    usage: dict[str, Json] | None = None


class _Event(_Message):
    """A server that does not stream sends a bare message."""

    type: str = ""
    index: int = 0
    delta: _Delta | None = None
    content_block: dict[str, Json] | None = None
    message: _Message | None = None
    error: Json = None


_decode = msgspec.json.Decoder(_Event, float_hook=Decimal).decode


class _Draft(Draft):
    def __init__(self, emit: Emit) -> None:
        super().__init__(emit)
        self.blocks: dict[int, Part] = {}
        self.inputs: list[tuple[Part, Json]] = []
        self.counts: dict[str, int] = {}

    def take(self, data: bytes) -> object:
        event = _decode(data)
        delta = event.delta
        if delta and delta.text:
            self.say(delta.text)
        elif event.type == "content_block_delta" and delta:
            return self._extend(event.index, delta)
        elif event.content_block:
            self._start(event.index, event.content_block)
        elif event.error:
            raise in_stream(event.error)
        else:
            message = event.message or event
            for index, block in enumerate(message.content or ()):
                self._start(index, block)
            # Each report is a running total, not an addition.
            self.counts |= {name: it for name, it in (message.usage or {}).items() if isinstance(it, int) and it}
            if reason := delta.stop_reason if delta else message.stop_reason:
                self.finished, self.cut = True, reason not in ("end_turn", "tool_use", "stop_sequence")
            self.over |= event.type == "message_stop"
        return event.type != "ping"

    def _start(self, index: int, block: dict[str, Json]) -> None:
        kind = block.get("type")
        if kind == "tool_use":
            part = self.open(Part("call", id=block.get("id") or "", name=block.get("name") or ""))
            self.inputs.append((part, block.get("input")))
        elif kind in ("thinking", "redacted_thinking"):
            part = self.open(Part("reasoning", block))
        elif kind == "text":
            self.words = (part := self.open(Part("text"))).pieces
            if block.get("text"):
                self.say(block["text"])
        else:
            part = Part("reasoning")  # a kind that we do not know, and leave out
        self.blocks[index] = part

    def _extend(self, index: int, delta: _Delta) -> bool:
        if not (piece := delta.partial_json or delta.thinking) and not delta.signature:
            return False
        if (part := self.blocks.get(index)) is None:
            raise Trouble("it went on with a block that it had not begun")
        if piece:
            part.pieces.append(piece)
        if delta.signature:
            part.extra["signature"] = delta.signature
        return True

    def close(self) -> None:
        for part, whole in self.inputs:
            part.pieces = part.pieces or [as_text(whole)]
        for part in self.parts:
            if part.extra.get("type") == "thinking":
                part.extra["thinking"] = (part.extra.get("thinking") or "") + "".join(part.pieces)
        if self.counts:
            kinds = "input", "output", "cache_read_input", "cache_creation_input"
            fresh, output, read, written = (self.counts.get(f"{kind}_tokens", 0) for kind in kinds)
            self.usage = Usage(fresh + read + written, output, read, cache_write_tokens=written)


class _Turns(Transcript):
    """The items are blocks. Neighbours from one side make one message, as the results of parallel calls must."""

    closing = b"]}]}"
    _side = b""

    def write(self, role: str, items: list[Json]) -> int:
        side = b"assistant" if role == "assistant" else b"user"
        if side == self._side:
            self.data += b","
        else:
            self.data += b'%s{"role":"%s","content":[' % (b"]}," if self._side else b"", side)
        self._side = side
        self.data += encode(items)[1:-1]
        return 0 if "thinking" in items[-1]["type"] else len(self.data) - 1


class Anthropic(Hosted):
    provider = "anthropic"
    transcript = _Turns

    def draft(self, emit: Emit) -> Draft:
        return _Draft(emit)

    def _budget(self) -> int:
        """The tokens set aside for thinking, in the mode that has a budget. That mode has rules of its own."""
        thinking = self.choice.options.get("thinking")
        return int(thinking.get("budget_tokens") or 0) if isinstance(thinking, dict) else 0

    def forcing(self, tools: list[ToolSpec]) -> dict[str, Json]:
        return {} if self._budget() else {"tool_choice": {"type": "any"}}

    def options(self, transcript: Transcript) -> dict[str, Json]:
        """Thinking cannot be switched on in the middle of a turn that another model began."""
        return self.choice.options | ({"thinking": None} if transcript.unsigned and self._budget() else {})

    def fields(self, system: str, tools: list[ToolSpec], given: dict[str, Json]) -> dict[str, Json]:
        offered = [{"name": it.name, "description": it.description, "input_schema": it.parameters} for it in tools]
        return {
            "max_tokens": self.choice.max_tokens or MAX_TOKENS + self._budget(),
            **given,
            "tools": offered or None,
            "system": [{"type": "text", "text": system} | CACHE_CONTROL] if system.strip() else None,
            "messages": [],
        }

    def user(self, message: Message) -> list[Json]:
        return [*map(_file, message.files), {"type": "text", "text": message.text}]

    def assistant(self, parts: list[Said]) -> list[Json]:
        return [extra if said is None else _block(said) for said, extra in parts]

    def result(self, call: ToolCall, text: str, first: bool) -> list[Json]:
        return [{"type": "tool_result", "tool_use_id": call.id} | ({"content": text} if text.strip() else {})]


def _block(said: str | ToolCall) -> Json:
    if isinstance(said, ToolCall):
        return {"type": "tool_use", "id": said.id, "name": said.name, "input": said.args}
    return {"type": "text", "text": said}


def _file(file: Attachment) -> Json:
    source = {"type": "base64", "media_type": file.media_type, "data": file.data}  # bytes are encoded as base64
    return {"type": "document" if file.media_type == PDF else "image", "source": source}
