"""`ollama:NAME`: Ollama's own chat protocol. Its compatible one can neither set the context nor refuse to cut it."""

import re
from decimal import Decimal

import msgspec
from msgspec import Struct

from uzda.data import as_text
from uzda.models.base import Emit, Message, ToolSpec
from uzda.models.draft import Draft, Part, Said
from uzda.models.hosted import Hosted
from uzda.models.openai import Function, sort_parts
from uzda.models.trouble import in_stream
from uzda.types import Json, ToolCall, Usage

_TOP_LEVEL = ("think", "keep_alive", "format", "logprobs", "top_logprobs")


class _Call(Struct):
    function: Function
    id: str | None = None


class _Message(Struct, gc=False):
    content: str | None = None
    thinking: str | None = None
    tool_calls: list[_Call] | None = None


class _Chunk(Struct, gc=False):
    message: _Message = msgspec.field(default_factory=_Message)
    done: bool = False
    done_reason: str | None = None
    prompt_eval_count: int = 0
    eval_count: int = 0
    error: Json = None


_decode = msgspec.json.Decoder(_Chunk, float_hook=Decimal).decode


class _Draft(Draft):
    prefix = b""

    def __init__(self, emit: Emit) -> None:
        super().__init__(emit)
        self.thinking: list[str] = []

    def take(self, data: bytes) -> object:
        chunk = _decode(data)
        if chunk.error:
            raise in_stream(chunk.error)
        message = chunk.message
        if message.content:
            self.say(message.content)
        if message.thinking:
            self.thinking.append(message.thinking)
        for call in message.tool_calls or ():
            self.open(Part("call", {}, [as_text(call.function.arguments)], call.id or "", call.function.name or ""))
        if chunk.done:
            self.over, self.cut = True, chunk.done_reason == "length"
            self.usage = Usage(chunk.prompt_eval_count, chunk.eval_count) if chunk.eval_count else None
        return bool(message.content or message.thinking or message.tool_calls)

    def close(self) -> None:
        if self.thinking and self.parts[-1].kind == "call":
            self.parts.insert(0, Part("reasoning", {"thinking": "".join(self.thinking)}))


class Ollama(Hosted):
    provider = "ollama"

    def base_url(self, url: str) -> str:
        """Without a scheme, the host and the port each have a default."""
        if "://" in url:
            return url
        host, port, path = re.split(r"(:\d+)?(?=/|$)", url, maxsplit=1)
        return f"http://{host or self.profile.url}{port or ':11434'}{path}"

    def draft(self, emit: Emit) -> Draft:
        return _Draft(emit)

    def forcing(self, tools: list[ToolSpec]) -> dict[str, Json]:
        """It cannot force a call, but it can hold text to a schema, and that does for a final answer."""
        return {"format": tools[0].parameters} if [it.name for it in tools] == ["finish"] else {}

    def fields(self, system: str, tools: list[ToolSpec], given: dict[str, Json]) -> dict[str, Json]:
        options = {"num_ctx": self.choice.window, "num_predict": self.choice.max_tokens} | given
        return {name: given.get(name) for name in _TOP_LEVEL} | {
            "options": {name: it for name, it in options.items() if it is not None and name not in _TOP_LEVEL},
            "truncate": False,  # by default it drops the oldest messages without a word
            "shift": False,
            "tools": [{"type": "function", "function": tool} for tool in tools] or None,
            "messages": [{"role": "system", "content": system}],
        }

    def user(self, message: Message) -> list[Json]:
        images = {"images": [file.data for file in message.files]} if message.files else {}
        return [{"role": "user", "content": message.text, **images}]

    def assistant(self, parts: list[Said]) -> list[Json]:
        text, calls, thinking = sort_parts(parts)
        wired = [{"id": it.id, "function": {"name": it.name, "arguments": it.args}} for it, _ in calls]
        return [{"role": "assistant", "content": text, **thinking} | ({"tool_calls": wired} if wired else {})]

    def result(self, call: ToolCall, text: str, first: bool) -> list[Json]:
        return [{"role": "tool", "tool_name": call.name, "tool_call_id": call.id, "content": text}]
