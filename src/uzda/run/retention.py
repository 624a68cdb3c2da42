"""Deleting runs, with whatever else the store holds for them. Their claims stay, so a `once` deed stays done."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from hashlib import sha256

from uzda.journal.events import Intended
from uzda.journal.journal import Busy, call_key, read
from uzda.journal.store import Store


def note_name(key: str) -> str:
    """Of the file in which the workspace keeps what a call has overwritten."""
    return sha256(key.encode()).hexdigest()[:32]


async def drop(store: Store, runs: Sequence[str]) -> None:
    """All of them, or none if one is at work."""
    with ExitStack() as held:
        for run in runs:
            if not (release := await store.hold(run)):
                raise Busy(f"Run {run} is at work. Try again when it has stopped.")
            held.callback(release)
        notes = store.files("workspace")
        async for run, events in store.journals(runs if any(notes.iterdir()) else ()):
            for event in events:
                for suffix in ("", ".made", ".part") if isinstance(event, Intended) else ():
                    (notes / f"{note_name(call_key(run, event.step))}{suffix}").unlink(missing_ok=True)
        await store.drop(runs)


async def expire(store: Store, agent: str, keep: float, most: int = -1) -> int:
    """Deletes the agent's runs that ended over `keep` seconds ago. One with a doubt about an effect stays."""
    count, before = 0, time.time() - keep
    for run in await store.runs(statuses=("done", "stopped", "cancelled", "failed"), agent=agent, before=before):
        if count == most:
            break
        if release := await store.hold(run):
            release()
            ledger = await read(store, run)
            ended = next(it.at for it in reversed(ledger.events) if it.kind != "rated")
            if not ledger.in_doubt and ended < before:
                await drop(store, [run])
                count += 1
    if count:
        await store.notice("purge", None, None, f"{agent}: {count} runs")
    return count
