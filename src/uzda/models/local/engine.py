"""llama.cpp's server, run inside this process and reached over loopback, where hanging up stops a generation."""

import os
import re
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType

import aiohttp

from uzda.data import clean, decode, encode
from uzda.types import ContextOverflow, Json, ModelError, Usage

MAX_OUTPUT = 512  # a small model that starts repeating itself never stops


class Engine:
    """One loaded model. It holds nothing of an event loop, so any loop may use it."""

    def __init__(self, path: Path) -> None:
        xllamacpp = _library()
        self._compiled: set[int] = set()  # hashes, as narrowing makes a grammar for each conversation
        self._key = secrets.token_urlsafe()
        params = xllamacpp.CommonParams()
        params.model.path = str(path)
        params.hostnames, params.port, params.api_keys = ["127.0.0.1"], 0, [self._key]
        params.ui = params.endpoint_slots = params.endpoint_props = params.endpoint_metrics = False
        params.verbosity = -1
        params.warmup = params.fit_params = False
        params.n_ctx = context_size()
        params.n_batch = params.n_ubatch = 64  # a cancellation is noticed only between batches
        params.cache_ram_mib = 512
        # The weights are repacked as they load, so mapping the file would hold them twice.
        params.load_mode = xllamacpp.llama_load_mode.LLAMA_LOAD_MODE_NONE
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _threads()
        try:
            self._server = xllamacpp.Server(params)
        except RuntimeError as error:
            raise ModelError(
                f"Cannot load {path}: it is damaged, too big for the memory, or not a GGUF model that llama.cpp "
                "knows. Delete it and fetch it again, or name another."
            ) from error
        self._address = self._server.listening_address

    async def complete(
        self, turns: list[tuple[str, str]], grammar: str, emit: Callable[[str], None], sample: int = 0
    ) -> tuple[Usage, bool]:
        """Stream the next turn to `emit`. Gives what it used, and whether it was cut off."""
        headers = {"Authorization": f"Bearer {self._key}"}
        try:
            async with aiohttp.ClientSession(self._address, headers=headers, timeout=aiohttp.ClientTimeout()) as http:
                tokens = await _render(http, turns)
                grammar = grammar and await _with_ending(http, grammar)
                cached = await self._compile(http, tokens, grammar)
                options = {"stream": True} | ({"temperature": 0.8, "seed": sample} if sample else {})
                async with _post(http, "/completion", _request(tokens, grammar) | options) as response:
                    async for line in response.content:
                        if not line.startswith(b"data:"):
                            continue
                        event = _checked(decode(line[5:]))
                        if event["content"]:
                            emit(event["content"])
                        if event["stop"]:
                            cached = min(cached, event["timings"]["cache_n"])
                            return Usage(len(tokens), event["tokens_predicted"], cached), event["stop_type"] == "limit"
        except aiohttp.ClientError as error:
            raise ModelError(f"The local model stopped answering: {error}. Run again.") from error
        raise ModelError("The local model stopped in the middle of its reply. Run again.")

    async def _compile(self, http: aiohttp.ClientSession, tokens: list[int], grammar: str) -> int:
        """Prove that a new `grammar` holds. Gives the most tokens that were cached before this.

        llama.cpp decodes freely, without a word, when a grammar does not compile. So ask for one token under the
        same grammar with a first character that no model would choose. The prompt it reads stays cached.
        """
        if not grammar or hash(grammar) in self._compiled:
            return len(tokens)
        probe = _request(tokens, f'"~" reply\nreply: {grammar}') | {"n_predict": 1}
        async with _post(http, "/completion", probe) as response:
            answer = decode(await response.read())
        if not answer["content"].startswith("~"):
            raise ModelError("The local model cannot be held to a tool's schema. Simplify its patterns and $refs.")
        self._compiled.add(hash(grammar))
        return int(answer["timings"]["cache_n"])


def context_size() -> int:
    return _setting("UZDA_LOCAL_CONTEXT", 4096)


def _library() -> ModuleType:
    # OpenMP reads this once, as it loads. By default its threads spin while they wait for each other, which halves
    # the speed when another program wants a core.
    ours = "GOMP_SPINCOUNT" not in os.environ
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    try:
        return import_module("xllamacpp")
    except ImportError as error:
        fix = "apt-get install libgomp1" if "libgomp" in str(error) else "pip install --force-reinstall xllamacpp"
        raise ModelError(f"Cannot load llama.cpp: {error}. Run `{fix}`.") from error
    finally:
        if ours:
            os.environ.pop("GOMP_SPINCOUNT", None)


def _threads() -> int:
    """Beyond a few, cores are often hyperthreads or slow ones, and memory is the limit."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return _setting("UZDA_LOCAL_THREADS", min(cores, max(4, cores // 2), 8))


def _setting(variable: str, default: int) -> int:
    value = os.environ.get(variable) or str(default)
    if not re.fullmatch(r"[1-9][0-9]{0,6}", value):
        raise ModelError(f"{variable} is {value!r}. Set it to a positive whole number.")
    return int(value)


async def _render(http: aiohttp.ClientSession, turns: list[tuple[str, str]]) -> list[int]:
    """The tokens of `turns` in the model's own chat template. Only the template may write control tokens."""

    async def ask(path: str, **body: Json) -> Json:
        async with _post(http, path, body) as response:
            return decode(await response.read())

    async def tokenize(text: str, *, control: bool, first: bool = False) -> list[int]:
        return list((await ask("/tokenize", content=text, parse_special=control, add_special=first))["tokens"])

    # A text that spells a control token is tokenised apart, and a mark takes its place in the template.
    mark, messages = secrets.token_hex(), []
    apart: list[list[int]] = []
    for role, text in turns:
        text = clean(text)
        if (plain := await tokenize(text, control=False)) != await tokenize(text, control=True):
            text = f"{mark}{len(apart)}{mark}"
            apart.append(plain)
        messages.append({"role": role, "content": text})
    page = await ask("/apply-template", messages=messages, chat_template_kwargs={"enable_thinking": False})
    tokens = []
    for index, piece in enumerate(page["prompt"].split(mark)):
        tokens += apart[int(piece)] if index % 2 else await tokenize(piece, control=True, first=index == 0)
    return tokens


async def _with_ending(http: aiohttp.ClientSession, grammar: str) -> str:
    """Let the model end its turn its own way. A grammar allows one end token, and llama.cpp may guess another."""
    async with http.get("/props", raise_for_status=True) as response:
        ending = decode(await response.read())["eos_token"]
    async with _post(http, "/tokenize", {"content": ending, "parse_special": True}) as response:
        tokens = decode(await response.read())["tokens"]
    return f"turn <[{tokens[0]}]>?\nturn: {grammar}" if len(tokens) == 1 else grammar


def _request(tokens: list[int], grammar: str) -> Json:
    return {
        "prompt": tokens,
        "grammar": grammar and f"%llguidance {{}}\nstart: {grammar}",
        "temperature": 0,
        "n_predict": MAX_OUTPUT,
        # The whole answer would repeat the prompt, on one line longer than aiohttp reads.
        "response_fields": ["content", "stop", "stop_type", "tokens_predicted", "timings"],
    }


@asynccontextmanager
async def _post(http: aiohttp.ClientSession, path: str, body: Json) -> AsyncIterator[aiohttp.ClientResponse]:
    async with http.post(path, data=encode(body)) as response:
        if not response.ok:
            _checked(decode(await response.read()))
        yield response


def _checked(answer: Json) -> Json:
    error = answer.get("error")
    if error and error.get("type") == "exceed_context_size_error":
        raise ContextOverflow(
            f"The prompt has {error['n_prompt_tokens']} tokens, and the local model's context holds {error['n_ctx']}. "
            "Shorten it, raise UZDA_LOCAL_CONTEXT, or use a larger model."
        )
    if error:
        raise ModelError(f"The local model refused the prompt: {' '.join(error['message'].split())}")
    return answer
