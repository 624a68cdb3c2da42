"""What the journal asks of a database."""

import os
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from math import inf
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from uzda.journal.alarms import Alarm
from uzda.journal.events import Event, Started
from uzda.journal.sealing import Seal
from uzda.types import Status, UsageError


class Claim(Struct, frozen=True):
    """A share of something that all runs of a store draw on: a budget, or the one go at a `once` deed."""

    name: str
    holder: str
    amount: Decimal
    cap: Decimal
    period: float | None
    why: str


class Exhausted(Exception):
    """A claim would pass its cap. Nothing of its batch was written."""

    def __init__(self, claim: Claim) -> None:
        super().__init__(claim.why)


class Batch(Struct):
    """What one run writes in one transaction. With `flush` it survives a power cut, and not only a crash."""

    run: str
    rows: list[tuple[str, int, str, bytes]] = []
    started: Started | None = None
    status: Status | None = None
    claims: Sequence[Claim] = ()
    freed: list[str] = []
    collected: list[str] = []
    alarms: list[Alarm] = []
    flush: bool = False
    waits: tuple[float | None, bool] | None = None
    """If either may have changed: when the run is next worth a look, and whether it has a request for an operator."""


class Notice(Struct, frozen=True):
    """Something done to the store outside any run: a consent, an export, an erasure or a purge."""

    at: float
    action: str
    subject: str | None
    by: str | None
    detail: str


class Store(Protocol):
    """Each method raises `StoreError` when the database fails."""

    seal: Seal | None

    async def hold(self, name: str) -> Callable[[], None] | None:
        """Takes a lock that ends with this process, and returns its release. None if anyone has it."""

    async def append(self, batch: Batch) -> None:
        """Ends, and says how, even if the caller is cancelled meanwhile."""

    async def check(self, claims: Sequence[Claim]) -> None:
        """Raises `Exhausted` if `append` would now."""

    async def exists(self, run: str) -> bool: ...

    async def events(self, run: str, after: int = 0) -> list[Event]: ...

    async def runs(
        self,
        *,
        statuses: Sequence[Status] = (),
        agent: str | Sequence[str] | None = None,
        user: str | None = None,
        before: float = inf,
        asking: bool = False,
        after: str | None = None,
        limit: int = -1,
    ) -> list[str]:
        """Ids, of the newest first. `before` is for the last change of status, and `after` is the last id of a page.

        With `asking`, only those that may have a request for an operator.
        """

    async def mentioning(self, runs: Sequence[str], text: str) -> set[str]:
        """Those whose events may hold `text`, in any letter case. It only narrows a search."""

    async def due(self, agent: str | None) -> list[str]:
        """The waiting runs that may be able to go on, the oldest first."""

    async def alarms(
        self,
        *,
        agent: str | None = None,
        user: str | None = None,
        key: str | None = None,
        before: float = inf,
        limit: int = -1,
    ) -> list[Alarm]:
        """The earliest first."""

    async def rearm(self, old: Alarm | None, new: Sequence[Alarm]) -> bool:
        """Puts `new` in the place of `old`, unless that has gone or moved. A key that is taken keeps its alarm."""

    async def grant(self, digest: str, user: str, token: bytes | None) -> None:
        """Keeps what a token stands for under the digest of its secret, or with None revokes it."""

    async def tokens(self, digest: str | None = None) -> list[bytes]: ...

    async def drop(self, runs: Sequence[str]) -> None:
        """Deletes all of them but their claims."""

    async def scrub(self) -> None:
        """Leaves no trace of what has been deleted."""

    async def notice(self, action: str, user: str | None, by: str | None, detail: str) -> None:
        """The user is kept as a digest. An `erase` deletes their earlier consents, their tokens and their alarms."""

    async def notices(self, user: str | None) -> list[Notice]:
        """Of one user, or else all. The oldest first."""

    async def agents(self) -> list[str]:
        """The names of those that have runs."""

    async def record(self, agent: str, under: str, runs: int) -> tuple[int, int]:
        """How often `agent` succeeded, and how often not: in its own last `runs`, and as a tool in those of `under`."""

    async def tallies(self, tally: Callable[[Iterable[bytes]], bytes], edition: int) -> list[bytes]:
        """`tally` of each block of runs, given each run's events as a JSON array. It is kept while they stay so."""

    async def post(self, run: str, key: str, event: Event, seen: int) -> bool:
        """Leaves an event for the run's owner, unless one waits under `key` or an answer came after event `seen`."""

    async def mail(self, run: str) -> list[Event]:
        """What was posted and is not yet journalled."""

    def files(self, name: str) -> Path:
        """A private folder beside the journal."""

    async def keep(self, digest: str, contract: bytes) -> None: ...

    async def contract(self, digest: str) -> bytes: ...


def open_store(location: str | Path | None = None) -> Store:
    """The store at `location`, else at `UZDA_STORE`, else in the user's data folder."""
    from uzda.journal.sqlite import SqliteStore

    return location if isinstance(location, SqliteStore) else SqliteStore.at(store_folder(location))


def store_folder(location: str | Path | None) -> Path:
    location = location or os.environ.get("UZDA_STORE")
    if not isinstance(location, str | os.PathLike | None):
        raise UsageError(f"A store is the path of a folder, not {location!r}.")
    if not location:
        from platformdirs import user_data_path

        location = user_data_path("uzda")
    if "://" in str(location):
        raise UsageError(f"A store is a folder. {str(location).partition('://')[0]}:// addresses are not supported.")
    return Path(location).expanduser()
