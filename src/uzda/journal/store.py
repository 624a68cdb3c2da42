"""What the journal asks of a database."""

import os
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from decimal import Decimal
from functools import cache
from importlib.util import find_spec
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct

from uzda.journal.alarms import Alarm
from uzda.journal.events import Event, Started
from uzda.journal.sealing import Seal
from uzda.types import Status, UsageError

if TYPE_CHECKING:
    from uzda.journal.postgres.connection import Pool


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
    pool: "Pool | None" = None
    """Its connections, if it is in PostgreSQL."""
    lag: float = 0
    """How long the release of a lock may take to be seen elsewhere."""

    async def hold(self, name: str, *, attempt_of: str | None = None) -> Callable[[], None] | None:
        """Takes a lock that ends with this process, and returns its release. None if anyone has it.

        That of an attempt at a write needs its run, and lasts unless the process is known to have ended.
        """

    def fence(self, run: str) -> None:
        """Raises `StoreError` unless this process is sure to own the run still."""
        return None

    def may_have_mail(self, run: str) -> bool:
        """For the run's owner. It costs nothing, and may be late."""
        return True

    async def append(self, batch: Batch) -> None:
        """Ends, and says how, even if the caller is cancelled meanwhile."""

    async def check(self, claims: Sequence[Claim]) -> None:
        """Raises `Exhausted` if `append` would now."""

    async def status(self, run: str) -> Status | None: ...

    async def events(self, run: str, after: int = 0) -> list[Event]: ...

    def journals(self, runs: Sequence[str]) -> AsyncIterator[tuple[str, list[Event]]]:
        """The events of many runs, in that order, with few queries. A run that has gone is left out."""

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

    async def grant(self, digest: str, user: str, token: bytes) -> None:
        """Keeps what a token stands for under the digest of its secret."""

    async def revoke(self, digest: str) -> None: ...

    async def tokens(self, digest: str | None = None) -> list[bytes]: ...

    async def drop(self, runs: Sequence[str]) -> None:
        """Deletes all of them but their claims."""

    async def drop_user(self, user: str) -> None:
        """Deletes their consents, tokens and alarms."""

    async def scrub(self) -> None:
        """Leaves no trace of what has been deleted."""

    async def notice(self, action: str, user: str | None, by: str | None, detail: str) -> None:
        """The user is kept as a digest."""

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

    async def mailed(self) -> list[str]:
        """The runs that have any."""

    def files(self, name: str) -> Path:
        """A private folder of this store on this machine."""

    async def keep(self, digest: str, contract: bytes) -> None: ...

    async def contract(self, digest: str) -> bytes: ...


def open_store(location: "str | Path | Store | None" = None) -> Store:
    """The store at `location`, else at `UZDA_STORE`, else in the user's data folder."""
    from uzda.journal.sql import SqlStore

    if isinstance(location, SqlStore):
        return location
    if isinstance(place := locate(location), Path):
        from uzda.journal.sqlite import SqliteStore

        return SqliteStore.at(place)
    from uzda.journal.postgres import PostgresStore

    return PostgresStore.at(place)


def locate(location: object) -> Path | str:
    """A folder, or the address of a PostgreSQL database."""
    if not isinstance(location := location or os.environ.get("UZDA_STORE") or usual_folder(), str | os.PathLike):
        raise UsageError(f"A store is the path of a folder or a postgresql:// address, not {location!r}.")
    scheme, is_url, _ = str(location).strip().partition("://")
    if not is_url:
        return Path(location).expanduser()
    if scheme not in ("postgresql", "postgres"):
        raise UsageError(f"A store is a folder or a postgresql:// address. {scheme}:// addresses are not supported.")
    if not _has_postgres():
        raise UsageError('A PostgreSQL store needs an extra: pip install "uzda[postgres]"')
    return str(location).strip()


@cache
def _has_postgres() -> bool:
    return all(map(find_spec, ("psycopg", "procrastinate")))


def usual_folder() -> Path:
    from platformdirs import user_data_path

    return user_data_path("uzda")
