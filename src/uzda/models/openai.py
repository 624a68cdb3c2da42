"""`openai:NAME`: Chat Completions, streamed, for any server that speaks it."""

import contextlib
import os
from dataclasses import dataclass, field
from decimal import Decimal

import msgspec
from msgspec import Struct

from uzda.data import BAD_JSON, as_text, encode
from uzda.models.base import Emit, Message, Model, Prompt, parse_call
from uzda.models.http import Endpoint, Trouble, describe
from uzda.types import Json, ModelError, Reply, Usage, UsageError

DEFAULT_URL = "https://api.openai.com/v1"


class _Function(Struct):
    name: str | None = None
    arguments: Json = None


class _CallPart(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None


class _Delta(Struct):
    content: str | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[_CallPart] | None = None


class _Choice(Struct):
    delta: _Delta | None = None
    message: _Delta | None = None
    finish_reason: str | None = None


class _Details(Struct):
    cached_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _Details | None = None


class _Chunk(Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Json = None


_decode_chunk = msgspec.json.Decoder(_Chunk, float_hook=Decimal).decode


@dataclass(slots=True)
class _Call:
    id: str
    name: str = ""
    arguments: list[str] = field(default_factory=list)


class _Stream:
    """Puts one reply together from its chunks."""

    def __init__(self, emit: Emit) -> None:
        self.emit = emit
        self.text: list[str] = []
        self.reasoning: list[str] = []
        self.calls: list[_Call] = []
        self.latest: dict[int | None, _Call] = {}
        self.usage: _Usage | None = None
        self.finish: str | None = None

    def take(self, data: bytes) -> None:
        try:
            chunk = _decode_chunk(data)
        except BAD_JSON as error:
            if data.strip() == b"[DONE]":
                self.finish = self.finish or "stop"
            elif data.strip():
                raise Trouble(f"its reply is not Chat Completions ({error})") from None
            return
        if chunk.error:
            raise Trouble(describe(chunk.error))
        self.usage = chunk.usage or self.usage
        for choice in chunk.choices or ():
            self.finish = choice.finish_reason or self.finish or ("stop" if choice.message else None)
            if delta := choice.delta or choice.message:
                if text := delta.content or delta.refusal:
                    self.text.append(text)
                    self.emit(text)
                if delta.reasoning_content:
                    self.reasoning.append(delta.reasoning_content)
                for part in delta.tool_calls or ():
                    self._extend(part, whole=choice.delta is None)

    def _extend(self, part: _CallPart, *, whole: bool) -> None:
        call = self.latest.get(part.index)
        if call is None or whole or (part.id and call.id and part.id != call.id):  # some servers reuse an index
            self.calls.append(call := _Call(part.id or ""))
            self.latest[part.index] = call
        if function := part.function:
            call.name = call.name or function.name or ""
            if function.arguments is not None:
                call.arguments.append(as_text(function.arguments))

    def reply(self, sent: int) -> Reply:
        if not self.finish:
            raise Trouble("its reply broke off")
        text, cut = "".join(self.text), self.finish in ("length", "content_filter")
        calls = tuple(parse_call(it.id, it.name or "unnamed", "".join(it.arguments), cut=cut) for it in self.calls)
        if used := self.usage:
            cached = used.prompt_tokens_details.cached_tokens if used.prompt_tokens_details else 0
            usage = Usage(used.prompt_tokens or 0, used.completion_tokens or 0, cached or 0)
        else:  # limits must hold on a server that reports nothing
            usage = Usage(sent // 3, len(encode([text, calls])) // 3)
        return Reply(text, calls, usage, cut, {"reasoning_content": "".join(self.reasoning)} if self.reasoning else {})


def _wire(message: Message) -> Json:
    if message.role == "tool":
        return {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
    if not message.calls:
        return {"role": message.role, "content": message.text}
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": as_text(call.args)}}
        for call in message.calls
    ]
    return {"role": "assistant", "content": message.text or None, "tool_calls": calls} | message.echo


@dataclass(slots=True)
class _Encoded:
    """The bytes of a prompt so far. Encoding the whole history at each step would make a run quadratic."""

    messages: bytearray
    count: int = 0
    tools: object = ()
    tools_json: bytes = b""


class OpenAI(Model):
    def __init__(self, name: str, *, base_url: str | None = None, api_key: str | None = None) -> None:
        self.name = name
        url = base_url or os.environ.get("OPENAI_BASE_URL") or DEFAULT_URL
        key = (api_key or os.environ.get("OPENAI_API_KEY", "")).strip()
        if not (key.isascii() and key.isprintable()):
            raise UsageError("OPENAI_API_KEY holds characters that no key has.")
        self._needs_key = url == DEFAULT_URL and not key
        base, mark, query = url.strip().partition("?")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._endpoint = Endpoint(
            f"{base.rstrip('/')}/chat/completions{mark}{query}", headers, key, ("OPENAI_BASE_URL", "OPENAI_API_KEY")
        )
        # Not every server knows these. One that names a field in a refusal is not sent it again.
        self._optional: dict[str, Json] = {"stream_options": {"include_usage": True}, "tool_choice": "required"}

    async def reply(self, prompt: Prompt, emit: Emit) -> Reply:
        if self._needs_key:
            raise ModelError("OPENAI_API_KEY is not set. Set it, or point OPENAI_BASE_URL at another server.")
        return await self._endpoint.retrying(lambda: self._try(prompt, emit))

    async def _try(self, prompt: Prompt, emit: Emit) -> Reply:
        optional = {key: value for key, value in self._optional.items() if key != "tool_choice" or prompt.must_call}
        stream, body = _Stream(emit), self._body(prompt, optional)
        try:
            await self._endpoint.post(body, stream.take)
            return stream.reply(len(body))
        except Trouble as trouble:
            if stream.text:
                emit(None)
            refused = [key for key in optional if key in str(trouble)]
            if trouble.status not in (400, 404, 422) or not refused:
                raise
        self._optional.pop(refused[0], None)
        return await self._try(prompt, emit)

    def _body(self, prompt: Prompt, optional: dict[str, Json]) -> bytes:
        if (encoded := prompt.cache.get(OpenAI)) is None:
            encoded = prompt.cache[OpenAI] = _Encoded(bytearray(encode({"role": "system", "content": prompt.system})))
        for message in prompt.messages[encoded.count :]:
            encoded.messages += b"," + encode(_wire(message))
        encoded.count = len(prompt.messages)
        if encoded.tools is not prompt.tools:
            tools = [{"type": "function", "function": tool} for tool in prompt.tools]
            encoded.tools, encoded.tools_json = prompt.tools, b',"tools":' + encode(tools) if tools else b""
        head = encode({"model": self.name, "stream": True} | optional)[:-1]
        return b"".join((head, encoded.tools_json, b',"messages":[', encoded.messages, b"]}"))

    def price(self, usage: Usage) -> Decimal | None:
        import genai_prices

        used = genai_prices.Usage(
            input_tokens=usage.input_tokens, output_tokens=usage.output_tokens, cache_read_tokens=usage.cached_tokens
        )
        for url in (str(self._endpoint.url), None):  # this server's own price, else the model maker's
            with contextlib.suppress(LookupError):
                return genai_prices.calc_price(used, self.name, provider_api_url=url).total_price
        return None
