"""A person's score for a run. It is an event, so it is encrypted, exported and deleted with the rest."""

from pathlib import Path

from uzda.journal.events import Rated
from uzda.journal.journal import own, read
from uzda.journal.store import open_store
from uzda.types import UsageError, check_caller


async def rate(run: str, score: int, *, by: str | None = None, store: str | Path | None = None) -> None:
    """From 1 to 5, and the latest counts. `by` is the run's own user, or None for the store's owner."""
    rated = Rated(score, by)
    check_caller(by)
    opened = open_store(store)
    if by not in (None, (await read(opened, run)).started.user):
        raise UsageError(f"Run {run} is not a conversation of '{by}'. Only its own user or the owner may rate it.")
    async with own(opened, run, patience=2) as journal:
        if journal.ledger.events:  # or it has just been erased
            journal.record(rated)
            await journal.commit()
