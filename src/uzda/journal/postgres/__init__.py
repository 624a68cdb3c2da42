"""A store in PostgreSQL, which the processes of many machines share."""

import asyncio
import logging
import os
import secrets
import threading
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import Any, Self, TypeVar

from uzda.journal.database import Sql
from uzda.journal.postgres.connection import Connection, Pool, Rows
from uzda.journal.postgres.formats import migrate
from uzda.journal.postgres.lease import DOUBT, REAP, SECONDS, Lease
from uzda.journal.sealing import Seal
from uzda.journal.sql import SqlStore
from uzda.journal.store import Batch, usual_folder
from uzda.journal.writer import Unreachable, Writer
from uzda.types import StoreError, UsageError

T = TypeVar("T")
_stores: weakref.WeakValueDictionary[tuple[int, str], Any] = weakref.WeakValueDictionary()
_opening = threading.Lock()
_TAKE = f"""INSERT INTO locks VALUES (?1, ?2, ?3)
            ON CONFLICT (name) DO UPDATE SET holder = ?2, taker = ?3, since = now()
            WHERE locks.taker = ?3 OR (locks.holder IS NULL AND locks.since < now() - interval '{DOUBT} s')"""
# If the lock has been taken away, the job that came of that may have found the run still held here.
_RELEASE = """WITH gone AS (DELETE FROM locks WHERE name = ?1 AND taker = ?2 RETURNING 1)
              SELECT place(?1, false, true) WHERE NOT EXISTS (SELECT FROM gone)"""


class PostgresStore(SqlStore):
    """A lock is a row that goes with its holder's lease. Each write of a run checks that lease in its transaction."""

    pool: Pool
    lag = 0.1
    _JOINED = "SELECT string_agg(body, ',' ORDER BY seq) FROM events WHERE run = id"

    @classmethod
    def at(cls, url: str) -> Self:
        """This process's one handle on the database."""
        with _opening:
            key = os.getpid(), url
            return _stores.get(key) or _stores.setdefault(key, cls(url, [Seal.of()]))  # type: ignore[no-any-return]

    def __init__(self, url: str, seals: Sequence[Seal | None]) -> None:
        self.pool, self._kept = Pool(url), set()

        def set_up(db: Connection) -> None:
            migrate(db, "journal", self)
            self._unlock(db, seals, has_shelves=lambda: bool(db.execute("SELECT 1 FROM shelves LIMIT 1").fetchone()))

        self.pool.do(set_up, "BEGIN", patience=0)
        self._link = _Link(self.pool, self.seal)
        self._writer, self._reader = Writer(self._link), Writer(_Reads(self.pool))
        self._held: dict[str, Lease | None] = {}
        weakref.finalize(self, _close, os.getpid(), self._reader, self._writer)

    def __str__(self) -> str:
        return self.pool.name

    async def _read(self, work: Callable[[Sql], T]) -> T:
        return await asyncio.to_thread(self.pool.do, work)

    async def _rows(self, query: str, *values: Any) -> list[Any]:
        """Like writes, those that queue up share one round trip."""
        rows: Rows = await self._reader.ask(lambda db: db.execute(query, values))
        return rows.fetchall()

    async def _write(self, work: Callable[[Connection], T], flush: bool) -> T:
        return await self._writer.submit(work, flush)

    async def _at_length(self, work: Callable[[Connection], None]) -> None:
        begin = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = 0"
        await asyncio.to_thread(self.pool.do, work, begin, 0)

    async def require_empty(self) -> None:
        await self._read(self._check_empty)

    def _check_empty(self, db: Sql) -> None:
        if any(
            db.execute(f"SELECT 1 FROM {it} LIMIT 1").fetchone()
            for it in ("runs", "claims", "tokens", "notices", "alarms", "holders")
        ):
            raise UsageError(f"The store in {self} is in use already. Name an empty database.")

    async def fill(self, work: Callable[[Connection], None]) -> None:
        def alone(db: Connection) -> None:
            db.execute("LOCK settings")  # every write reads it
            self._check_empty(db)
            work(db)

        await self._at_length(alone)
        (self._salt,) = await self._column("SELECT salt FROM settings")

    async def _rewrite(self, work: Callable[[Connection], None]) -> None:
        await self._at_length(work)
        for (table,) in await self._rows("SELECT tablename FROM pg_tables WHERE schemaname = 'uzda'"):
            await self.pool.ask(f'VACUUM "{table}"')

    def _append(self, batch: Batch, db: Any) -> None:
        db.once(f"SELECT fence({self._lease_of(batch.run).id})")
        if batch.claims or batch.freed:
            db.once("SELECT pg_advisory_xact_lock(hashtext('uzda claims'))")
        super()._append(batch, db)

    def _lease_of(self, run: str) -> Lease:
        if not (lease := self._held.get(run)) or lease.over.is_set():
            raise StoreError(f"This process has lost run {run}, as it was out of touch with the store for {SECONDS} s.")
        return lease

    async def hold(self, name: str, *, attempt_of: str | None = None) -> Callable[[], None] | None:
        with _opening:
            if name in self._held:
                return None
            self._held[name] = None

        def release() -> None:
            if lease := self._held.get(name):
                self._writer.post(lambda db: db.execute(_RELEASE, (name, lease.id)), partial(self._lost, lease))
            del self._held[name]

        try:
            if await self._take(name, attempt_of):
                return release
        except BaseException:
            release()
            raise
        del self._held[name]
        await self.pool.ask(REAP, patience=0)  # its holder may be dead, and no worker be there to notice
        return None

    @staticmethod
    def _lost(lease: Lease, error: Exception) -> None:
        """A lock that could not be released must go with its lease, or it would stay for ever."""
        if not lease.over.is_set():
            logging.getLogger("uzda").warning("Its runs go to other workers. %s", error)
        lease.over.set()

    async def _take(self, name: str, attempt_of: str | None) -> bool:
        def work(db: Connection) -> Rows:
            if attempt_of:
                lease.renew(db)
            db.once(f"SELECT fence({lease.id})")
            return db.execute(_TAKE, (name, None if attempt_of else lease.id, lease.id))

        while True:
            lease = self._held[name] = self._lease_of(attempt_of) if attempt_of else await self._link.current()
            try:
                if (taken := await self._write(work, flush=True)).result:  # or the reply was lost
                    return bool(taken.rowcount)
            except StoreError:
                with suppress(StoreError):
                    await asyncio.to_thread(self.pool.do, lease.renew, None, 0)
                if attempt_of or not lease.over.is_set() or self._link.lease is None:
                    raise

    def fence(self, run: str) -> None:
        if not self._lease_of(run).sure:
            raise StoreError(f"This process may have lost run {run}, as it has been out of touch with the store.")

    def may_have_mail(self, run: str) -> bool:
        return bool((lease := self._held.get(run)) and run in lease.mailed)

    def let_go(self) -> None:
        """Gives up every lock at once. The runs at work here can write nothing more, and go to others."""
        self.pool.hurry()
        if self._link.lease:
            self._link.lease.end()

    def files(self, name: str) -> Path:
        folder = usual_folder()
        for part in ("", f"postgresql-{sha256(self._salt.encode()).hexdigest()[:12]}", name):
            (folder := folder / part).mkdir(0o700, parents=True, exist_ok=True)
        return folder


class _Reads:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    def transact(self, work: Callable[[Any], None], flush: bool) -> None:
        self._pool.do(work)

    def hurry(self) -> None: ...

    def close(self) -> None: ...


class _Link:
    """What the writer's thread holds, which must not keep the store itself alive."""

    def __init__(self, pool: Pool, seal: Seal | None) -> None:
        self._pool, self._mark, self._id = pool, seal.mark if seal else "", secrets.randbits(63)
        self.hurry, self._number = pool.hurry, 0
        self.lease: Lease | None = None
        self._leasing = threading.Lock()

    async def current(self) -> Lease:
        def anew() -> Lease:
            with self._leasing:
                if not self.lease or self.lease.over.is_set():
                    self.lease = Lease(self._pool)
                return self.lease

        return lease if (lease := self.lease) and not lease.over.is_set() else await asyncio.to_thread(anew)

    def transact(self, work: Callable[[Any], None], flush: bool) -> None:
        """Always flushed: this process outlives a crash of the database, and would go on after a gap."""

        self._number, tries = self._number + 1, count()

        def checked(db: Connection) -> None:
            fresh = db.execute("SELECT begin_write(?, ?, ?)", (self._mark, self._id, self._number))
            if not next(tries) or fresh.fetchone()[0]:  # else it has committed, and only the reply was lost
                work(db)

        try:
            self._pool.do(checked, "BEGIN")
        except Unreachable:
            if lease := self.lease:  # a release may have been lost, and its lock must not stay for ever
                self.lease = None
                lease.over.set()
            raise

    def close(self) -> None:
        if self.lease:
            self.lease.end()
        if self._number:
            with suppress(StoreError):
                self._pool.do(lambda db: db.execute("DELETE FROM writers WHERE id = ?", [self._id]), patience=0)
        self._pool.close()


def _close(opener: int, *threads: Writer) -> None:
    if os.getpid() == opener:  # and not in a fork, which must leave its parent's connections alone
        for it in threads:
            it.close()
