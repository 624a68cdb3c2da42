"""Whether an agent got better: cases, drills, statistics and reports."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from uzda.evals.improving import improve
    from uzda.evals.production import case_of
    from uzda.evals.suite import agreement, evaluate

# Loaded on first use, as pytest imports this package whenever it starts.
_HOMES = {"agreement": "suite", "case_of": "production", "evaluate": "suite", "improve": "improving"}
__all__ = ["agreement", "case_of", "evaluate", "improve"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'uzda.evals' has no attribute '{name}'")
    return getattr(import_module(f"uzda.evals.{_HOMES[name]}"), name)
