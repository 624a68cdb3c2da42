"""Finds runs by any words in them, among what the caller is shown of each."""

import asyncio
import time
from typing import Any

from uzda.data import leaves
from uzda.journal.ledger import Ledger
from uzda.server.floor import Floor
from uzda.server.tokens import Caller
from uzda.server.views import event_view, may_see
from uzda.types import Json

_WINDOW, _SECONDS = 256, 1
_NOT_TEXT = ("kind", "seq", "at", "step", "key", "contract")


async def search(
    floor: Floor, caller: Caller, text: str, after: str | None, limit: int, **which: Any
) -> tuple[list[str], str | None]:
    """Ids, and where to go on. There is no index to keep, seal and erase, so a page is what one second finds."""
    store, found, until = floor.store, [], time.monotonic() + _SECONDS
    while window := await store.runs(after=after, limit=_WINDOW, **which):
        likely = await store.mentioning(window, text)
        for after in window:
            if after == text or (
                after in likely and _holds(floor, caller, Ledger(after, await store.events(after)), text)
            ):
                found.append(after)
                if len(found) == limit:
                    return found, after
        if time.monotonic() > until:
            return found, after
        await asyncio.sleep(0)
    return found, None


def _holds(floor: Floor, caller: Caller, ledger: Ledger, text: str) -> bool:
    if not ledger.events or not may_see(caller, ledger.started):
        return False
    views: list[Json] = [event_view(it, caller, floor.sayings) or {} for it in ledger.events]
    values = [value for view in views for name, value in view.items() if name not in _NOT_TEXT]
    return any(text.lower() in str(it).lower() for it in leaves(values) if it is not None)
