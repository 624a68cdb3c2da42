"""Uzda: a runtime for LLM agents that work under a written contract."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from uzda.types import ContractError, ModelError, Request, StoreError, ToolError, UsageError, UzdaError

if TYPE_CHECKING:
    from uzda.agent import Agent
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
    "tool": "tools.tool",
}
__all__ = [
    "Agent",
    "Call",
    "ContractError",
    "ModelError",
    "NotDone",
    "Request",
    "Result",
    "StoreError",
    "Tool",
    "ToolError",
    "Tools",
    "UsageError",
    "UzdaError",
    "tool",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'uzda' has no attribute '{name}'")
    return getattr(import_module(f"uzda.{_HOMES[name]}"), name)
