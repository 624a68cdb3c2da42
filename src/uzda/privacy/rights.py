"""Access, erasure, consent and retention. Each leaves a notice in the store, with no content."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from uzda.data import plain
from uzda.journal.journal import read_many
from uzda.journal.store import Store, open_store
from uzda.knowledge import shelves as kept
from uzda.memory.records import FORMATS, Memory, Records, folder_of
from uzda.run import retention
from uzda.run.result import Result
from uzda.types import UNFINISHED, Json, UsageError, check_caller

if TYPE_CHECKING:
    from uzda.agent import Agent

Location = str | Path | None
_NOT_THEIRS = ("lookups", "detail")  # what rules looked up may be another person's


class Erasure(Struct):
    """`open` lists the runs that had not ended, or had a doubt about an effect."""

    runs: int
    memories: int
    open: list[str]
    done: bool


def _named(user: str) -> None:
    if user is None:
        raise UsageError("Name a user.")
    check_caller(user)


async def _shelves(store: Store, folder: str) -> list[Records]:
    return [Records(await kept.open_shelf(store, name, FORMATS)) for name in await kept.names(store, folder)]


async def _memories(store: Store, user: str) -> list[tuple[Records, list[Memory]]]:
    """Their own, under every agent, and those that they gave to teams."""
    shelves = await _shelves(store, folder_of(user)) + await _shelves(store, folder_of(None))
    return [(it, await it.shelf.transact(partial(it.where, "body ->> 'by' = ?", user))) for it in shelves]


async def export(user: str, *, store: Location = None, by: str | None = None) -> Json:
    """All that is held of `user`, as plain data."""
    _named(user)
    opened, runs = open_store(store), []
    async for ledger in read_many(opened, (await opened.runs(user=user))[::-1]):
        result = Result(ledger)
        events = [{key: it for key, it in event.items() if key not in _NOT_THEIRS} for event in plain(result.events)]
        runs.append(result.as_json() | {"events": events})
    memories = [it for _, found in await _memories(opened, user) for it in found]
    notices = [{"at": it.at, "action": it.action, "detail": it.detail} for it in await opened.notices(user)]
    alarms = [it.what for it in await opened.alarms(user=user)]
    await opened.notice("export", user, by, f"{len(runs)} runs, {len(memories)} memories")
    return plain({"user": user, "runs": runs, "memories": memories, "notices": notices, "alarms": alarms})


async def erase(user: str, *, store: Location = None, by: str | None = None, dry: bool = False) -> Erasure:
    """Deletes their runs, memories and consents for good. It can be run again if it was broken off."""
    _named(user)
    opened = open_store(store)
    runs, shelves = await opened.runs(user=user), await _memories(opened, user)
    unfinished = [it.run async for it in read_many(opened, runs) if it.status in UNFINISHED or it.in_doubt]
    erasure = Erasure(len(runs), sum(len(found) for _, found in shelves), unfinished, not dry)
    if dry:
        return erasure
    await retention.drop(opened, runs)
    for records, _ in shelves:
        await records.shelf.transact(partial(records.erase, user), writes=True)
    await kept.remove(opened, folder_of(user))
    await opened.drop_user(user)
    await opened.notice("erase", user, None if by == user else by, f"{erasure.runs} runs, {erasure.memories} memories")
    await opened.scrub()
    return erasure


async def consent(
    user: str, purpose: str, given: bool = True, *, store: Location = None, by: str | None = None
) -> None:
    """Records a consent that was given or withdrawn outside a conversation."""
    _named(user)
    if not (isinstance(purpose, str) and purpose.strip() and purpose.isprintable()):
        raise UsageError("A purpose is named by a line of text, as under `privacy.consents`.")
    opened = open_store(store)
    known = sorted({it.detail for it in await opened.notices(user) if it.action == "consent"})
    if not given and purpose not in known:
        raise UsageError(f"'{user}' has never consented to '{purpose}'. On record: {', '.join(known) or 'nothing'}.")
    await opened.notice("consent" if given else "withdraw", user, by, purpose)


async def purge(agent: "Agent") -> int:
    """Deletes the agent's runs that are past `privacy.keep`, and every expired memory. Gives the number of runs."""
    store, keep = agent.store, agent.binding.keep
    count = await retention.expire(store, agent.name, keep) if keep else 0
    for records in await _shelves(store, "memory"):
        await records.shelf.transact(records.expire, writes=True)
    if count:
        await store.scrub()
    return count
