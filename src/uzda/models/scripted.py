"""A model that follows a script, for tests. It tests the contract and the tools, not an agent's judgement."""

import inspect
from collections.abc import Callable
from decimal import Decimal
from typing import Any, TypeAlias

from uzda.data import as_list, plain
from uzda.models.base import Emit, Model, Prompt
from uzda.types import ModelError, Reply, ToolCall, Usage

Line: TypeAlias = str | ToolCall | list[ToolCall] | Reply | Exception


def call(tool: str, /, **args: Any) -> ToolCall:
    """A call for a script: `call("refund", order_id="A-17", amount=20)`."""
    return ToolCall("", tool, plain(args))


class ScriptedModel(Model):
    """Gives one line for each request: text, a call, a list of calls, a whole `Reply`, or an exception to raise.

    A line may also be a function, sync or async, from the `Prompt` to any of those. With `repeat`, the last line
    is given again and again. `prompts` keeps what the model was sent.
    """

    def __init__(self, *lines: Line | Callable[[Prompt], Any], repeat: bool = False) -> None:
        self.lines, self.repeat = lines, repeat
        self.prompts: list[Prompt] = []

    async def reply(self, prompt: Prompt, emit: Emit) -> Reply:
        number = len(self.prompts)
        if number >= len(self.lines) and not (self.repeat and self.lines):
            raise ModelError(f"The script has {len(self.lines)} lines, and one more was asked for.")
        self.prompts.append(Prompt(prompt.system, prompt.messages.copy(), prompt.tools, prompt.must_call))
        line: Any = self.lines[min(number, len(self.lines) - 1)]
        if callable(line):
            line = line(self.prompts[-1])
            line = await line if inspect.isawaitable(line) else line
        if isinstance(line, Exception):
            raise line
        if isinstance(line, str):
            line = Reply(line)
        elif not isinstance(line, Reply):
            line = Reply(calls=tuple(as_list(line)))
        if line.text:
            emit(line.text)
        return line  # type: ignore[no-any-return]

    def price(self, usage: Usage) -> Decimal | None:
        return Decimal(0)
