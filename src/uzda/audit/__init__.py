"""Judges a contract without a model and without effects: on its own, and against the runs in a store."""

from typing import TYPE_CHECKING

from uzda.audit.autonomy import suggest
from uzda.audit.backtest import backtest
from uzda.audit.check import check

if TYPE_CHECKING:
    from uzda.agent import Agent
    from uzda.run.result import Result

__all__ = ["backtest", "check", "draw", "suggest"]


def draw(agent: "Agent", result: "Result | None" = None, svg: bool = False, *, turn: int | None = None) -> str:
    """The graph as Mermaid or SVG. With `result`, the graph that the run had, and the path of `turn` or its last."""
    from uzda.audit import drawing
    from uzda.journal.ledger import Ledger

    if result is None:
        return drawing.of_contract(agent.binding.source.data, svg=svg)
    return drawing.of_run(agent.store, Ledger(result.run, result.events), agent.name, turn, svg=svg)
