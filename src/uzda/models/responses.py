"""`responses:NAME`: OpenAI's Responses, with nothing stored at the provider."""

from decimal import Decimal

import msgspec
from msgspec import Struct

from uzda.data import as_text
from uzda.models.base import Emit, Message, ToolSpec
from uzda.models.draft import Draft, Part, Said
from uzda.models.hosted import Hosted
from uzda.models.openai import TokenDetails
from uzda.models.profiles import PDF
from uzda.models.transcript import data_url
from uzda.models.trouble import in_stream
from uzda.types import Attachment, Json, ToolCall, Usage


class _Usage(Struct):
    input_tokens: int = 0
    output_tokens: int = 0
    input_tokens_details: TokenDetails | None = None


class _Response(Struct, gc=False):
    status: str | None = None
    output: list[dict[str, Json]] | None = None
    usage: _Usage | None = None
    error: Json = None


class _Event(_Response):
    """A server that does not stream sends a bare response."""

    type: str = ""
    delta: Json = None
    output_index: int | None = None
    item: dict[str, Json] | None = None
    response: _Response | None = None
    code: Json = None
    message: Json = None


_decode = msgspec.json.Decoder(_Event, float_hook=Decimal).decode


class _Draft(Draft):
    """The deltas are for show. The reply is read from the items, which come whole in the end."""

    def __init__(self, emit: Emit, max_tokens: int | None) -> None:
        super().__init__(emit)
        self.max_tokens = max_tokens
        self.items: dict[object, dict[str, Json]] = {}

    def take(self, data: bytes) -> object:
        event = _decode(data)
        match event.type:
            case "response.output_text.delta" | "response.refusal.delta":
                if not event.delta:
                    return False
                self.say(as_text(event.delta))
            case "response.output_item.added" | "response.output_item.done" if item := event.item:
                self.items[item.get("call_id") or item.get("id") or event.output_index] = item
                if event.type.endswith("added") and item.get("type") == "function_call":
                    item["arguments"] = "{"  # if it never comes whole, it must not run as a call without arguments
            case "response.completed" | "response.incomplete" | "response.failed" | "":
                self._end(event.response or event, event.type.removeprefix("response."))
            case "error":
                raise in_stream(event.error or {"code": event.code, "message": event.message})
            case "keepalive" | "ping" | "response.in_progress" | "response.queued":
                return False
        return True

    def _end(self, response: _Response, status: str) -> None:
        status = response.status or status
        if response.error or status not in ("completed", "incomplete"):
            raise in_stream(response.error or f"its reply ended as '{status}'")
        self.over, self.cut = True, status == "incomplete"
        if response.output:
            self.items = dict(enumerate(response.output))
        if used := response.usage:
            details = used.input_tokens_details or TokenDetails()
            cached, written = details.cached_tokens or 0, details.cache_write_tokens or 0
            self.usage = Usage(used.input_tokens, used.output_tokens, cached, cache_write_tokens=written)
            self.cut |= used.output_tokens == self.max_tokens  # llama.cpp calls such a reply completed

    def close(self) -> None:
        parts = [part for item in self.items.values() if (part := _part(item))]
        text = "".join(piece for part in parts if part.kind == "text" for piece in part.pieces)
        self.parts = parts if text else parts + self.parts
        if text and not self.words:
            self.emit(text)


def _part(item: dict[str, Json]) -> Part | None:
    match item.get("type"):
        case "message":
            blocks = item["content"] if isinstance(item.get("content"), list) else []
            pieces = [as_text(it.get("text") or it.get("refusal") or "") for it in blocks if isinstance(it, dict)]
            return Part("text", {"phase": item["phase"]} if item.get("phase") else {}, pieces)
        case "function_call":
            return Part("call", {}, [as_text(item.get("arguments"))], item.get("call_id") or "", item.get("name") or "")
        case "reasoning" if item.get("encrypted_content") or item.get("content"):  # a bare id would not be found
            return Part("reasoning", {name: it for name, it in item.items() if name != "status" and it is not None})
    return None


class Responses(Hosted):
    provider = "responses"
    optional = {"include": ["reasoning.encrypted_content"]}

    def draft(self, emit: Emit) -> Draft:
        return _Draft(emit, self.choice.max_tokens)

    def fields(self, system: str, tools: list[ToolSpec], given: dict[str, Json]) -> dict[str, Json]:
        # Strict is the default here, and would make every optional argument required.
        functions = [{"type": "function", "strict": False} | msgspec.structs.asdict(tool) for tool in tools]
        return {
            "store": False,
            "max_output_tokens": self.choice.max_tokens,
            **given,
            "tools": functions or None,
            "input": [{"role": "system", "content": system}],
        }

    def user(self, message: Message) -> list[Json]:
        blocks = [*map(_file, message.files), {"type": "input_text", "text": message.text}]
        return [{"role": "user", "content": blocks if message.files else message.text}]

    def assistant(self, parts: list[Said]) -> list[Json]:
        return [_item(said) | extra for said, extra in parts]

    def result(self, call: ToolCall, text: str, first: bool) -> list[Json]:
        return [{"type": "function_call_output", "call_id": call.id, "output": text}]


def _item(said: str | ToolCall | None) -> dict[str, Json]:
    if isinstance(said, ToolCall):
        return {"type": "function_call", "call_id": said.id, "name": said.name, "arguments": as_text(said.args)}
    return {"type": "message", "role": "assistant", "content": said} if said else {}


def _file(file: Attachment) -> Json:
    if file.media_type == PDF:
        return {"type": "input_file", "filename": file.name, "file_data": data_url(file)}
    return {"type": "input_image", "detail": "auto", "image_url": data_url(file)}
