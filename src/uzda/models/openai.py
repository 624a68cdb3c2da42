"""Chat Completions: `openai:NAME`, and every provider that has a compatible endpoint."""

from decimal import Decimal

import msgspec
from msgspec import Struct

from uzda.data import BAD_JSON, as_text, decode
from uzda.models.base import Emit, Message, ToolSpec
from uzda.models.draft import Draft, Part, Said
from uzda.models.hosted import Hosted
from uzda.models.profiles import PDF
from uzda.models.transcript import CACHE_CONTROL, data_url
from uzda.models.trouble import Trouble, in_stream
from uzda.types import Attachment, Json, ToolCall, Usage


class Function(Struct, gc=False):
    name: str | None = None
    arguments: Json = None


class _CallPart(Struct, gc=False):
    index: int | None = None
    id: str | None = None
    function: Function | None = None
    extra_content: Json = None


class _Block(Struct, gc=False):
    text: str = ""


class _Delta(Struct, gc=False):
    content: str | list[_Block] | None = None
    refusal: str | None = None
    tool_calls: list[_CallPart] | None = None
    function_call: Function | None = None
    reasoning_content: Json = None
    reasoning: Json = None
    reasoning_details: list[dict[str, Json]] | None = None
    extra_content: Json = None
    functions_state_id: str | None = None


class _Choice(Struct, gc=False):
    delta: _Delta | None = None
    message: _Delta | None = None
    finish_reason: str | None = None


class TokenDetails(Struct, gc=False):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Usage(Struct, gc=False):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: TokenDetails | None = None
    prompt_cache_hit_tokens: int | None = None  # DeepSeek
    precached_prompt_tokens: int | None = None  # GigaChat, which leaves them out of `prompt_tokens`
    cost: Json = None  # OpenRouter
    is_byok: bool | None = None
    cost_details: Json = None

    def read(self) -> Usage:
        details, prompt = self.prompt_tokens_details or TokenDetails(), self.prompt_tokens or 0
        # Gemini counts its thinking only in the total.
        output = max(self.completion_tokens or 0, (self.total_tokens or 0) - prompt)
        precached = self.precached_prompt_tokens or 0
        cached = details.cached_tokens or self.prompt_cache_hit_tokens or precached
        cost = Decimal(self.cost) if isinstance(self.cost, int | Decimal) and self.cost >= 0 else None
        if cost is not None and self.is_byok and isinstance(self.cost_details, dict):  # then `cost` is only the fee
            cost += self.cost_details.get("upstream_inference_cost") or 0
        return Usage(prompt + precached, output, cached, cost, details.cache_write_tokens or 0)


class _Chunk(Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Json = None


_decode = msgspec.json.Decoder(_Chunk, float_hook=Decimal).decode
_NOTHING = _Delta()


class _Draft(Draft):
    def __init__(self, emit: Emit, echo: tuple[str, ...], always: bool) -> None:
        """`echo` names the fields to keep. They matter only with calls, unless `always`."""
        super().__init__(emit)
        self.always = always
        self.kept: dict[str, list[Json]] = {field: [] for field in echo}
        self.latest: dict[int | None, Part] = {}

    def take(self, data: bytes) -> object:
        chunk = _decode(data)
        if chunk.error:
            raise in_stream(chunk.error)
        if chunk.usage and (usage := chunk.usage.read()).input_tokens + usage.output_tokens:
            self.usage = usage
        if not chunk.choices:
            return False
        choice = chunk.choices[0]
        delta = choice.delta or choice.message or _NOTHING
        if text := delta.content or delta.refusal:
            self.say(text if isinstance(text, str) else "".join(block.text for block in text))
        if choice.finish_reason or choice.message:
            self._finish(choice.finish_reason)
        delta.content = None
        if delta == _NOTHING:  # as for nearly every token
            return bool(text)
        for field, pieces in self.kept.items():
            if (piece := getattr(delta, field)) is not None:
                pieces.append(piece)
        for part in delta.tool_calls or ([_CallPart(function=delta.function_call)] if delta.function_call else ()):
            self._extend(part, whole=choice.delta is None)
        return bool(text or delta.tool_calls or delta.reasoning_content or delta.reasoning or delta.reasoning_details)

    def _finish(self, reason: str | None) -> None:
        if reason in ("error", "insufficient_system_resource", "abort"):
            raise Trouble(f"its reply ended with '{reason}'")
        self.finished = True
        self.cut |= reason in ("length", "model_length", "content_filter", "blacklist")

    def _extend(self, part: _CallPart, *, whole: bool) -> None:
        function, call = part.function or Function(), self.latest.get(part.index)
        piece = "" if function.arguments is None else as_text(function.arguments)
        # Some servers give all calls one index, and some of those give no ids.
        if (
            call is None
            or whole
            or (part.id and call.id and part.id != call.id)
            or (function.name and call.name and function.name != call.name)
            or (not part.id and function.name and piece.startswith("{") and _is_whole(call))
        ):
            call = self.latest[part.index] = self.open(Part("call"))
        call.id, call.name = call.id or part.id or "", call.name or function.name or ""
        call.pieces.append(piece)
        if part.extra_content and "extra_content" in self.kept:
            call.extra = {"extra_content": part.extra_content}

    def close(self) -> None:
        if (self.latest or self.always) and (kept := {it: _join(it, got) for it, got in self.kept.items() if got}):
            self.parts.insert(0, Part("reasoning", kept))


def _is_whole(call: Part) -> bool:
    try:
        return decode("".join(call.pieces)) is not None
    except BAD_JSON:
        return False


def _join(field: str, pieces: list[Json]) -> Json:
    """A streamed field as it would have come in one piece."""
    if field in ("reasoning_content", "reasoning"):
        return "".join(map(as_text, pieces))
    if field != "reasoning_details":
        return pieces[-1]
    blocks: list[dict[str, Json]] = []
    for block in (block for piece in pieces for block in piece):
        last = blocks[-1] if blocks else {}
        key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(block.get("type", ""))
        if key and not last.get("signature") and all(last.get(it) == block.get(it) for it in ("type", "index")):
            text = (last.get(key) or "") + (block.get(key) or "")
            last |= {name: it for name, it in block.items() if it} | {key: text}
        else:
            blocks.append(block)
    return blocks


def sort_parts(parts: list[Said]) -> tuple[str, list[tuple[ToolCall, dict[str, Json]]], dict[str, Json]]:
    """The text, the calls and the reasoning, for a protocol in which these are the fields of one message."""
    text = "".join(it for it, _ in parts if isinstance(it, str))
    calls = [(it, extra) for it, extra in parts if isinstance(it, ToolCall)]
    return text, calls, next((extra for it, extra in parts if it is None), {})


class OpenAI(Hosted):
    provider = "openai"
    optional = {"stream_options": {"include_usage": True}}

    def draft(self, emit: Emit) -> Draft:
        return _Draft(emit, self.profile.echo, always=bool(self.profile.unsigned_turn))

    def fields(self, system: str, tools: list[ToolSpec], given: dict[str, Json]) -> dict[str, Json]:
        content = [{"type": "text", "text": system} | CACHE_CONTROL] if self.caches else system
        return {
            self.profile.max_tokens: self.choice.max_tokens,
            **given,
            "tools": [{"type": "function", "function": tool} for tool in tools] or None,
            "messages": [{"role": "system", "content": content}],
        }

    def user(self, message: Message) -> list[Json]:
        return [{"role": "user", "content": self._content(message.text, message.files)}]

    def assistant(self, parts: list[Said]) -> list[Json]:
        text, calls, reasoning = sort_parts(parts)
        message = {"role": "assistant", "content": text or None} | self.profile.unsigned_turn | reasoning
        if calls:
            message["tool_calls"] = wired = [
                {"id": it.id, "type": "function", "function": {"name": it.name, "arguments": as_text(it.args)}} | extra
                for it, extra in calls
            ]
            wired[0] |= calls[0][1] or self.profile.unsigned_call
        return [message]

    def result(self, call: ToolCall, text: str, first: bool) -> list[Json]:
        return [{"role": "tool", "tool_call_id": call.id, "content": self._content(text)}]

    def _content(self, text: str, files: tuple[Attachment, ...] = ()) -> Json:
        """A breakpoint needs a block to sit in, and may not sit in an empty one."""
        if files or (self.caches and text.strip()):
            return [*map(self._file, files), {"type": "text", "text": text}]
        return text

    def _file(self, file: Attachment) -> Json:
        if file.media_type == PDF and not self.profile.pdf_as_image:
            return {"type": "file", "file": {"filename": file.name, "file_data": data_url(file)}}
        return {"type": "image_url", "image_url": {"url": data_url(file)}}
