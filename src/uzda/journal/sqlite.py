"""A store in a folder: one SQLite file, and locks that the kernel keeps."""

import asyncio
import os
import sqlite3
import threading
import weakref
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Self, TypeVar

from uzda.journal.database import SEALED, Sql
from uzda.journal.formats import MIGRATIONS
from uzda.journal.locks import Locks
from uzda.journal.migrations import migrate
from uzda.journal.sealing import Seal
from uzda.journal.sql import SqlStore
from uzda.journal.writer import Unreachable, Writer
from uzda.types import StoreError, UsageError

T = TypeVar("T")

_stores: weakref.WeakValueDictionary[Locks, Any] = weakref.WeakValueDictionary()
_opening = threading.Lock()


class SqliteStore(SqlStore):
    """Writes go to one thread. Reads are made in place: under WAL they never wait for a writer."""

    _JOINED = "SELECT group_concat(body) FROM (SELECT body FROM events WHERE run = id ORDER BY seq)"

    @classmethod
    def at(cls, folder: Path) -> Self:
        """This process's one handle on the folder."""
        return cls._open(
            folder, lambda locks: _stores.get(locks) or _stores.setdefault(locks, cls(folder, locks, [Seal.of()]))
        )

    @classmethod
    def apart(cls, folder: Path, seals: Sequence[Seal | None]) -> Self:
        """A handle of its own, under whichever of `seals` fits."""
        return cls._open(folder, lambda locks: cls(folder, locks, seals))

    @classmethod
    def _open(cls, folder: Path, handle: Callable[[Locks], Self]) -> Self:
        try:
            with _opening:
                if not (folder / "uzda.db").exists():
                    folder.mkdir(0o700, parents=True, exist_ok=True)
                    (folder / "uzda.db").touch(0o600)
                if (folder / "uzda.db").stat().st_mode & 0o077:  # a copy, say. Its journal files follow it.
                    (folder / "uzda.db").chmod(0o600)
                return handle(Locks.on(folder / "locks"))
        except FileExistsError:
            raise UsageError(f"A store is a folder, and {folder} is a file.") from None
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"Cannot open the store in {folder}: {getattr(error, 'strerror', error)}.") from error

    def __init__(self, folder: Path, locks: Locks, seals: Sequence[Seal | None]) -> None:
        self.folder, self._locks = folder, locks
        self._reading = threading.Lock()
        self._kept = set()
        with self._locks.setting_up():
            db = self._connect()
            # Events of a kilobyte or two would leave a quarter of each default page empty.
            db.executescript("PRAGMA page_size = 8192; PRAGMA journal_mode = WAL; PRAGMA fullfsync = ON")
            db.execute("PRAGMA secure_delete = ON")
            migrate(db, MIGRATIONS, folder)
            self._unlock(db, seals, has_shelves=lambda: any(folder.glob("*/**/*.db")))
        _hold_to(db, self.seal)
        self._reader, self._writer = self._connect(), Writer(_Transactions(db, folder))
        weakref.finalize(self, _close, os.getpid(), self._reader, self._writer)

    def __str__(self) -> str:
        return str(self.folder)

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self.folder / "uzda.db", timeout=30, isolation_level=None, check_same_thread=False)

    async def _read(self, work: Callable[[Sql], T]) -> T:
        try:
            with self._reading:
                return work(self._reader)
        except sqlite3.Error as error:
            raise StoreError(f"Cannot read the store in {self}: {error}.") from error

    async def _write(self, work: Callable[[Sql], T], flush: bool) -> T:
        return await self._writer.submit(work, flush)

    async def _rewrite(self, work: Callable[[Sql], None]) -> None:
        """Pages that were split or freed keep old bytes, and so does the log. Both are made anew."""

        def apart() -> None:
            with closing(self._connect()) as db:
                with db:
                    db.execute("BEGIN IMMEDIATE")
                    work(db)
                db.execute("VACUUM")
                if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    raise sqlite3.OperationalError("another program is still reading it; run this again")

        try:
            await asyncio.to_thread(apart)
        except sqlite3.Error as error:
            raise StoreError(f"Cannot rewrite the store in {self}: {error}.") from error

    def _bare(self, body: bytes) -> str:
        return body.decode()

    async def hold(self, name: str, *, attempt_of: str | None = None) -> Callable[[], None] | None:
        return self._locks.hold(name)

    def files(self, name: str) -> Path:
        (folder := self.folder.resolve() / name).mkdir(0o700, exist_ok=True)
        return folder


class _Transactions:
    def __init__(self, db: sqlite3.Connection, folder: Path) -> None:
        self._db, self._folder, self.close = db, folder, db.close
        self._flushing: bool | None = None

    def hurry(self) -> None: ...

    def transact(self, work: Callable[[Sql], None], flush: bool) -> None:
        try:
            if flush != self._flushing:
                self._db.execute(f"PRAGMA synchronous = {'FULL' if flush else 'NORMAL'}")
                self._flushing = flush
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                work(self._db)
        except sqlite3.Error as error:
            kind = Unreachable if getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY" else StoreError
            raise kind(f"Cannot write to the store in {self._folder}: {error}.") from error


def _hold_to(db: sqlite3.Connection, seal: Seal | None) -> None:
    """A handle that outlives a change of key must write nothing under the old one, nor any after a move."""
    db.execute("PRAGMA temp_store = MEMORY")
    for table in (*SEALED, "tallies"):
        db.execute(
            f"""CREATE TEMP TRIGGER {table}_key BEFORE INSERT ON {table}
            WHEN (SELECT coalesce(key, '') FROM settings) != '{seal.mark if seal else ""}'
            BEGIN SELECT raise(ABORT, 'its key has been changed; start this program with the new one'); END"""
        )
        db.execute(
            f"""CREATE TEMP TRIGGER {table}_moved BEFORE INSERT ON {table} WHEN (SELECT moved FROM settings) IS NOT NULL
            BEGIN SELECT raise(ABORT, 'it has been moved to PostgreSQL; set UZDA_STORE to that'); END"""
        )


def _close(opener: int, reader: sqlite3.Connection, writer: Writer) -> None:
    if os.getpid() == opener:  # and not in a fork, which must leave its parent's connections alone
        reader.close()
        writer.close()
