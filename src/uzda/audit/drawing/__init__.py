"""Draws a contract's graph as Mermaid or SVG, with the path that a run took."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from uzda.audit.drawing.mermaid import as_mermaid
from uzda.audit.drawing.path import mark
from uzda.audit.drawing.picture import Picture, picture_of
from uzda.audit.drawing.svg import as_svg
from uzda.binding import TEAM
from uzda.data import decode
from uzda.journal.ledger import Ledger
from uzda.journal.store import Store
from uzda.types import Json, UsageError


def of_contract(data: Json, *, svg: bool) -> str:
    return _render(picture_of(data), svg)


def of_run(store: Store, ledger: Ledger, agent: str | None, turn: int | None, *, svg: bool) -> str:
    """Draws the contract that is stored with the run. `agent` may be one to which the run was handed off."""
    started, turns = ledger.started, len(ledger.said)
    if turn is not None and not 1 <= turn <= turns:
        raise UsageError(f"Run {ledger.run} has no turn {turn}. Its last is {turns}.")
    try:
        with ThreadPoolExecutor(1) as pool:  # the caller's thread may be running an event loop
            data = decode(pool.submit(asyncio.run, store.contract(started.contract)).result())
    except LookupError:
        raise UsageError(f"The contract of run {ledger.run} is not in {store}.") from None
    team = data.get(TEAM, {}) | {started.agent: data}
    if (agent := agent or started.agent) not in team:
        raise UsageError(f"Run {ledger.run} belongs to the agent '{started.agent}', not to '{agent}'.")
    picture = picture_of(team[agent])
    mark(picture, ledger, agent, turn or turns)
    return _render(picture, svg)


def _render(picture: Picture, svg: bool) -> str:
    return as_svg(picture) if svg else as_mermaid(picture)
