"""llama.cpp's server, run inside this process and reached over loopback, where hanging up stops a generation."""

import os
import re
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp

from uzda.data import clean, decode, encode
from uzda.types import Json, ModelError, Usage

MAX_OUTPUT = 1024


class Engine:
    """One loaded model. It holds nothing of an event loop, so any loop may use it."""

    def __init__(self, path: Path) -> None:
        try:
            import xllamacpp
        except ImportError as error:
            fix = "apt-get install libgomp1" if "libgomp" in str(error) else "pip install --force-reinstall xllamacpp"
            raise ModelError(f"Cannot load llama.cpp: {error}. Run `{fix}`.") from error
        self._key = secrets.token_urlsafe()
        params = xllamacpp.CommonParams()
        params.model.path = str(path)
        params.hostnames, params.port, params.api_keys = ["127.0.0.1"], 0, [self._key]
        params.ui = params.endpoint_slots = params.endpoint_props = params.endpoint_metrics = False
        params.verbosity = -1
        params.warmup = params.fit_params = False
        params.n_ctx = _setting("UZDA_LOCAL_CONTEXT", 4096)
        params.n_batch = params.n_ubatch = 64  # a cancellation is noticed only between batches
        params.cache_ram_mib = 512
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _setting("UZDA_LOCAL_THREADS", 2)
        try:
            self._server = xllamacpp.Server(params)
        except RuntimeError as error:
            raise ModelError(
                f"Cannot load {path}: it is damaged, too big for the memory, or not a GGUF model that llama.cpp "
                "knows. Delete it and fetch it again, or name another."
            ) from error
        self._address = self._server.listening_address

    async def complete(
        self, turns: list[tuple[str, str]], grammar: str, emit: Callable[[str], None]
    ) -> tuple[Usage, bool]:
        """Stream the next turn to `emit`. Gives what it used, and whether it was cut off."""
        headers = {"Authorization": f"Bearer {self._key}"}
        try:
            async with aiohttp.ClientSession(self._address, headers=headers, timeout=aiohttp.ClientTimeout()) as http:
                tokens = await _render(http, turns)
                body = {"prompt": tokens, "grammar": grammar, "temperature": 0, "n_predict": MAX_OUTPUT, "stream": True}
                async with _post(http, "/completion", body | {"response_fields": _FIELDS}) as response:
                    async for line in response.content:
                        if not line.startswith(b"data:"):
                            continue
                        event = _checked(decode(line[5:]))
                        if event["content"]:
                            emit(event["content"])
                        if event["stop"]:
                            usage = Usage(len(tokens), event["tokens_predicted"], event["timings"]["cache_n"])
                            return usage, event["stop_type"] == "limit"
        except aiohttp.ClientError as error:
            raise ModelError(f"The local model stopped answering: {error}. Run again.") from error
        raise ModelError("The local model stopped in the middle of its reply. Run again.")


_FIELDS = ["content", "stop", "stop_type", "tokens_predicted", "timings"]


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
    mark, apart, messages = secrets.token_hex(), [], []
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


@asynccontextmanager
async def _post(http: aiohttp.ClientSession, path: str, body: Json) -> AsyncIterator[aiohttp.ClientResponse]:
    async with http.post(path, data=encode(body)) as response:
        if not response.ok:
            _checked(decode(await response.read()))
        yield response


def _checked(answer: Json) -> Json:
    error = answer.get("error")
    if error and error.get("type") == "exceed_context_size_error":
        raise ModelError(
            f"The prompt has {error['n_prompt_tokens']} tokens, and the local model's context holds {error['n_ctx']}. "
            "Shorten it, raise UZDA_LOCAL_CONTEXT, or use a larger model."
        )
    if error:
        raise ModelError(f"The local model refused the prompt: {' '.join(error['message'].split())}")
    return answer
