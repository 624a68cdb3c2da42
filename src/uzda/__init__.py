"""Uzda: a runtime for LLM agents that work under a written contract."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from uzda.types import (
    ContractError,
    FileError,
    ModelError,
    Request,
    StepError,
    StoreError,
    ToolError,
    UsageError,
    UzdaError,
    Verdict,
)

if TYPE_CHECKING:
    from uzda.agent import Agent
    from uzda.functions import llm
    from uzda.patterns.goals import pursue
    from uzda.patterns.planning import plan
    from uzda.patterns.reflection import reflect
    from uzda.patterns.steps import Steps
    from uzda.patterns.teams import auction, supervise
    from uzda.patterns.voting import debate, vote
    from uzda.reading import read_table, read_text
    from uzda.run.result import NotDone, Result
    from uzda.tools.hook import Call, Tools
    from uzda.tools.tool import Tool, tool

# Loaded on first use, so that `uzda inbox` and its like do not pay for them.
_HOMES = {
    "Agent": "agent",
    "Call": "tools.hook",
    "NotDone": "run.result",
    "Result": "run.result",
    "Tool": "tools.tool",
    "Tools": "tools.hook",
    "Steps": "patterns.steps",
    "auction": "patterns.teams",
    "debate": "patterns.voting",
    "llm": "functions",
    "plan": "patterns.planning",
    "pursue": "patterns.goals",
    "read_table": "reading",
    "read_text": "reading",
    "reflect": "patterns.reflection",
    "supervise": "patterns.teams",
    "tool": "tools.tool",
    "vote": "patterns.voting",
}
__all__ = [
    "Agent",
    "Call",
    "ContractError",
    "FileError",
    "ModelError",
    "NotDone",
    "Request",
    "Result",
    "StepError",
    "Steps",
    "StoreError",
    "Tool",
    "ToolError",
    "Tools",
    "UsageError",
    "UzdaError",
    "Verdict",
    "auction",
    "debate",
    "llm",
    "plan",
    "pursue",
    "read_table",
    "read_text",
    "reflect",
    "supervise",
    "tool",
    "vote",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'uzda' has no attribute '{name}'")
    return getattr(import_module(f"uzda.{_HOMES[name]}"), name)
