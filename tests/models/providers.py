"""A server on loopback that plays any provider. It refuses what that provider's SDK types or documented rules do."""

import json
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from http.server import BaseHTTPRequestHandler
from itertools import pairwise
from pkgutil import resolve_name
from typing import get_type_hints

from pydantic import TypeAdapter
from support import MockServer, delta, fin, sse, tc

KEY = "sk-test-key"
PLACES = {  # the variables for the URL and the key, the path below that URL, and the header of the key
    "openai": ("OPENAI_BASE_URL", "OPENAI_API_KEY", "/chat/completions", "Authorization"),
    "responses": ("OPENAI_BASE_URL", "OPENAI_API_KEY", "/responses", "Authorization"),
    "anthropic": ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "/v1/messages", "X-Api-Key"),
    "gigachat": ("GIGACHAT_BASE_URL", "GIGACHAT_ACCESS_TOKEN", "/chat/completions", "Authorization"),
    "ollama": ("OLLAMA_HOST", "OLLAMA_API_KEY", "/api/chat", "Authorization"),
    "yandex": ("YANDEX_BASE_URL", "YC_API_KEY", "/chat/completions", "Authorization"),
    "gemini": ("GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY", "/v1beta/openai/chat/completions", "Authorization"),
    "deepseek": ("DEEPSEEK_BASE_URL", "DEEPSEEK_API_KEY", "/chat/completions", "Authorization"),
    "openrouter": ("OPENROUTER_BASE_URL", "OPENROUTER_API_KEY", "/chat/completions", "Authorization"),
    "vllm": ("VLLM_BASE_URL", "VLLM_API_KEY", "/chat/completions", "Authorization"),
    "azure": ("AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY", "/openai/v1/chat/completions", "api-key"),
}
PROTOCOLS = ["openai", "responses", "anthropic", "gigachat", "ollama"]
ORACLES = {  # the SDK's types of a request and of a streamed event
    "openai": (
        "openai.types.chat.completion_create_params:CompletionCreateParamsStreaming",
        "openai.types.chat:ChatCompletionChunk",
    ),
    "responses": (
        "openai.types.responses.response_create_params:ResponseCreateParamsStreaming",
        "openai.types.responses:ResponseStreamEvent",
    ),
    "anthropic": (
        "anthropic.types.message_create_params:MessageCreateParamsStreaming",
        "anthropic.types:RawMessageStreamEvent",
    ),
    "gigachat": ("gigachat.models.chat:Chat", "gigachat.models.chat:ChatCompletionChunk"),
    "ollama": ("ollama._types:ChatRequest", "ollama:ChatResponse"),
}


@dataclass
class Turn:
    """A reply in no protocol. Each call is (id, name, arguments as text). It reads 100 tokens and writes 10."""

    text: str = ""
    calls: tuple = ()
    cut: bool = False
    secret: str = ""
    """Reasoning or a signature, which has to come back."""
    cached: int = 0


def use(args="{}", name="stock", id="a", **fields):
    return Turn(calls=((id, name, args),), **fields)


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]] if text else []


def chat(turn, provider):
    field = {"openrouter": "reasoning_details", "vllm": "reasoning", "gemini": None}.get(provider, "reasoning_content")
    for piece in halves(turn.secret) if field else ():
        details = [{"type": "reasoning.text", "index": 0, "text": piece}]
        yield delta(**{field: details if provider == "openrouter" else piece})
    yield from (delta(content=piece) for piece in halves(turn.text))
    for index, (id, name, args) in enumerate(turn.calls):
        first = tc(index, id, name, "")
        if turn.secret and not field and not index:
            first["choices"][0]["delta"]["tool_calls"][0]["extra_content"] = {
                "google": {"thought_signature": turn.secret}
            }
        yield from (first, *(tc(index, args=piece) for piece in halves(args)))
    yield fin("length" if turn.cut else "tool_calls" if turn.calls else "stop")
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    cached = {"prompt_tokens_details": {"cached_tokens": turn.cached}}
    yield {
        "choices": [],
        "usage": usage | ({"prompt_cache_hit_tokens": turn.cached} if provider == "deepseek" else cached),
    }


def gigachat(turn):
    yield from (delta(content=piece) for piece in halves(turn.text))
    for _, name, args in turn.calls:
        yield delta(function_call={"name": name, "arguments": json.loads(args)}, functions_state_id=turn.secret or None)
    usage = {"prompt_tokens": 100 - turn.cached, "completion_tokens": 10, "total_tokens": 110 - turn.cached}
    reason = "length" if turn.cut else "function_call" if turn.calls else "stop"
    yield fin(reason) | {"usage": usage | {"precached_prompt_tokens": turn.cached}}


def ollama(turn):
    calls = [{"id": id, "function": {"name": name, "arguments": json.loads(args)}} for id, name, args in turn.calls]
    parts = [*({"thinking": it} for it in halves(turn.secret)), *({"content": it} for it in halves(turn.text))]
    for part in [*parts, {"tool_calls": calls}]:
        yield {"message": {"role": "assistant", "content": ""} | part, "done": False}
    end = {"done": True, "done_reason": "length" if turn.cut else "stop", "prompt_eval_count": 100, "eval_count": 10}
    yield {"message": {"role": "assistant", "content": ""}} | end


def anthropic(turn, blocks=None):
    """`blocks` are pairs of a block's start and its deltas."""
    if blocks is None:
        blocks = []
        if turn.secret:
            deltas = [{"type": "thinking_delta", "thinking": it} for it in halves(turn.secret)]
            start = {"type": "thinking", "thinking": "", "signature": ""}
            blocks.append((start, [*deltas, {"type": "signature_delta", "signature": "S"}]))
        if turn.text:
            blocks.append(
                ({"type": "text", "text": ""}, [{"type": "text_delta", "text": it} for it in halves(turn.text)])
            )
        for id, name, args in turn.calls:
            deltas = [{"type": "input_json_delta", "partial_json": it} for it in halves(args)]
            blocks.append(({"type": "tool_use", "id": id, "name": name, "input": {}}, deltas))
    usage = {"input_tokens": 100 - turn.cached, "output_tokens": 1, "cache_read_input_tokens": turn.cached}
    message = {"id": "m", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage}
    yield {"type": "message_start", "message": message}
    for index, (start, deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": it} for it in deltas)
        yield {"type": "content_block_stop", "index": index}
    reason = "max_tokens" if turn.cut else "tool_use" if turn.calls else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage | {"output_tokens": 10}}
    yield {"type": "message_stop"}


def responses(turn):
    items = [{"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": turn.secret}] * bool(turn.secret)
    if turn.text:
        content = [{"type": "output_text", "text": turn.text, "annotations": []}]
        items.append({"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": content})
    items += [{"type": "function_call", "call_id": id, "name": name, "arguments": it} for id, name, it in turn.calls]
    for index, item in enumerate(items):
        at = {"output_index": index, "sequence_number": 0}
        yield {"type": "response.output_item.added", "item": item} | at
        for piece in halves(turn.text) if item["type"] == "message" else ():
            yield {
                "type": "response.output_text.delta",
                "delta": piece,
                "item_id": "m",
                "content_index": 0,
                "logprobs": [],
            } | at
        yield {"type": "response.output_item.done", "item": item} | at
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    usage["input_tokens_details"] = {"cached_tokens": turn.cached, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 0}
    status = "incomplete" if turn.cut else "completed"
    head = {"id": "r", "created_at": 0, "model": "m", "object": "response", "parallel_tool_calls": True}
    response = head | {"tool_choice": "auto", "tools": [], "status": status, "output": items, "usage": usage}
    yield {"type": f"response.{status}", "response": response, "sequence_number": 0}


@cache
def _adapter(name):
    return TypeAdapter(resolve_name(name))


def _exhaust(value):
    """Pydantic checks an `Iterable` only as it is read."""
    if isinstance(value, dict | list | Iterator):
        for item in value.values() if isinstance(value, dict) else value:
            _exhaust(item)


def found(value, key):
    """Every mapping within `value` that has `key`."""
    if isinstance(value, dict) and key in value:
        yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from found(item, key)


class Provider(MockServer):
    """Plays `script`: text, a `Turn`, bytes, byte pieces, (status, body, headers), or a function that gives one."""

    request_queue_size = 64

    def __init__(self, name, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.name, self.protocol = name, name if name in PROTOCOLS else "openai"
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        self.script, self.requests, self.bodies, self.headers, self.paths, self.faults = [], [], [], [], [], []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def events(self, turn):
        made = chat(turn, self.name) if self.protocol == "openai" else globals()[self.protocol](turn)
        head = {"id": "c", "created": 0, "model": "m", "object": "chat.completion.chunk"}
        return [head | it if "choices" in it else it for it in made]

    def frame(self, *events):
        if self.protocol == "ollama":
            return b"".join(json.dumps(it, ensure_ascii=False).encode() + b"\n" for it in events)
        return b"".join(b"event: %s\n" % it.get("type", "message").encode() + sse(it, end=b"") for it in events)

    def stream(self, turn):
        return self.frame(*self.events(turn)) + (sse() if self.protocol in ("openai", "gigachat") else b"")

    def oracle(self, of_events):
        return _adapter(ORACLES[self.protocol][of_events])

    def check(self, request):
        _exhaust(self.oracle(False).validate_python(request))
        known = {*get_type_hints(resolve_name(ORACLES[self.protocol][False])), "truncate", "shift", "temperature"}
        assert request.keys() <= known and request["stream"] is True
        assert len(list(found(request, "cache_control"))) <= 4
        steps = list(self.steps(request))
        waiting, ids = [], []
        for kind, value in steps:
            assert kind != "user" or not waiting, "a call has no result"
            assert kind in ("call", "result") or value.strip(), "a message is empty"
            if kind == "call":
                waiting.append(value)
                ids.append(value)
            elif kind == "result":
                assert waiting.pop(0) == value
        assert not waiting and steps[0][0] == "user" and steps[-1][0] in ("user", "result")
        if self.name in ("anthropic", "responses"):
            assert len(set(ids)) == len(ids) and all(re.fullmatch(r"[\w-]{1,64}", it) for it in ids)
        roles = [it.get("role") for it in request.get("messages", ())]
        if self.name in ("anthropic", "gigachat", "vllm"):
            assert all(b != "user" or a in ("assistant", "system") for a, b in pairwise(roles)), "roles must alternate"
        for message in found(request, "tool_calls"):
            assert self.name != "deepseek" or "reasoning_content" in message
            assert self.name != "gemini" or message["tool_calls"][0]["extra_content"]["google"]["thought_signature"]
        if self.name == "gigachat":
            assert all(isinstance(json.loads(it["content"]), dict) for it in request["messages"] if "name" in it)
            assert all(b == "function" for a, b in pairwise(roles) if a == "assistant" and b != "user")
        assert self.name != "yandex" or (request["model"].startswith("gpt://") and "tool_choice" not in request)

    def steps(self, request):
        """The history as (user or assistant, text), (call, id) and (result, id)."""
        for it in request.get("messages") or request["input"]:
            role, content = it.get("role"), it.get("content")
            if role in ("tool", "function") or it.get("type") == "function_call_output":
                yield "result", it.get("tool_call_id") or it.get("call_id") or it["name"]
            elif it.get("type") == "function_call":
                yield "call", it["call_id"]
            elif role in ("user", "assistant"):
                calls = [call["id"] for call in it.get("tool_calls", ())]
                calls += [it["function_call"]["name"]] if "function_call" in it else []
                assert content or calls, "a message is empty"
                for block in [{"text": content}] if content and isinstance(content, str) else content or ():
                    if "text" in block:
                        yield role, block["text"]
                    elif block["type"] in ("tool_use", "tool_result"):
                        yield ("call", block["id"]) if "id" in block else ("result", block["tool_use_id"])
                yield from (("call", id) for id in calls)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        server.bodies.append(body)
        server.headers.append(self.headers)
        server.paths.append(self.path)
        try:
            if body.startswith(b"{"):
                server.requests.append(request := json.loads(body))
                server.check(request)
            line = server.script.pop(0)
        except Exception as error:
            server.faults.append(error)
            line = 400, b"refused by the mock", {}
        line = line() if callable(line) else line
        line = server.stream(Turn(line) if isinstance(line, str) else line) if isinstance(line, str | Turn) else line
        kind = "application/x-ndjson" if server.protocol == "ollama" else "text/event-stream"
        status, pieces, headers = line if isinstance(line, tuple) else (200, line, {"Content-Type": kind})
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in [pieces] if isinstance(pieces, bytes) else pieces:
            self.wfile.write(piece)
            if pieces is not piece and server.closing.wait(0.002):
                return

    def log_message(self, *_):
        pass


def as_json(value, status=200):
    return status, json.dumps(value, indent=1).encode(), {"Content-Type": "application/json"}
