"""Parts of the context to leave out of a case, or to word otherwise."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from msgspec.structs import replace as changed

from uzda.evals.cases import Stub
from uzda.evals.stage import OnEnd, StagedRun, Twist, stubbed
from uzda.memory.turns import THEN
from uzda.models.base import Prompt
from uzda.run.terms import Terms
from uzda.tools.threads import Attempt
from uzda.tools.tool import Tool


@dataclass
class Rewording(Twist):
    """Other instructions. It changes only what the model is told, and so can never touch authority."""

    old: str
    new: str

    def prompt(self, prompt: Prompt) -> Prompt:
        system = prompt.system.replace(self.old, self.new, 1) if self.old else f"{prompt.system}\n\n{self.new}"
        return replace(prompt, system=system, cache={})


@dataclass
class Without(Twist):
    part: str

    def prompt(self, prompt: Prompt) -> Prompt:
        tools, messages = prompt.tools, prompt.messages
        if self.part == "tool descriptions":
            tools = tuple(changed(it, description="") for it in tools)
        elif self.part == "memory":
            messages = [changed(it, text=it.text.rpartition(f"{THEN}\n\n")[2]) for it in messages]
        elif self.part == "earlier turns":
            answered = [i for i, it in enumerate(messages[:-1]) if it.role == "assistant" and not it.calls]
            messages = messages[answered[-1] + 1 :] if answered else messages
        return replace(prompt, tools=tools, messages=messages, cache={}, settled=())

    def call(
        self, run: StagedRun, step: str, tool: Tool[Any, Any], usual: Callable[[], Attempt], on_end: OnEnd
    ) -> Attempt:
        off = tool.duty and tool.reads and tool.duty.section == self.part
        return stubbed(Stub(returns=[]), on_end) if off else usual()


def ablations(terms: Terms, *, conversations: bool) -> Iterator[tuple[str, Twist]]:
    for layer in terms.layers:
        for part in [it.strip() for it in layer.instructions.split("\n\n") if it.strip()][:20]:
            yield f"without the instruction “{' '.join(part.split())[:50]}”", Rewording(part, "")
    parts = {
        "tool descriptions": terms.offered,
        "knowledge": terms.contract.knowledge,
        "memory": terms.contract.memory,
        "earlier turns": conversations,
    }
    yield from ((f"without {part}", Without(part)) for part, there in parts.items() if there)
