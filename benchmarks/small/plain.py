"""The baseline: the embedded model and its tool prompt, with free decoding and no narrowing."""

import asyncio
import re

from uzda.data import BAD_JSON, decode
from uzda.models.base import Emit, Model, Prompt
from uzda.models.local import Local, dialect
from uzda.types import Reply, ToolCall

NUDGE = "Tell me the answer in a sentence, or call another tool if you must."  # or it copies its last call


class Plain(Local):
    async def reply(self, prompt: Prompt, emit: Emit) -> Reply:
        engine = await asyncio.wrap_future(self._loading())
        pieces: list[str] = []
        ending = NUDGE if prompt.messages[-1].role == "tool" else ""
        usage, cut = await engine.complete(dialect.turns(prompt, ending), "", pieces.append)
        text = "".join(pieces)
        calls = read_calls(text, len(prompt.messages))
        return Reply("" if calls else text, calls, usage=usage, cut=cut)


def read_calls(text: str, number: int) -> tuple[ToolCall, ...]:
    """Lenient, so that the baseline loses nothing to a missing tag, a missing list or words around the call."""
    found = re.search(r"\{.*\}", text, re.DOTALL)
    try:
        calls = decode(f"[{found[0]}]") if found else []
        return tuple(ToolCall(f"{number}_{i}", it["name"], dict(it["arguments"])) for i, it in enumerate(calls))
    except (*BAD_JSON, KeyError, TypeError):
        return ()


def models(only: str | None) -> dict[str, Model]:
    return {name: model() for name, model in (("plain", Plain), ("uzda", Local)) if only in (None, name)}
