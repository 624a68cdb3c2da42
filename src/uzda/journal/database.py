"""A store's folder and its SQLite file: opening, reading, writing and encrypting it."""

import asyncio
import os
import sqlite3
import threading
import weakref
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec

from uzda.journal.formats import MIGRATIONS
from uzda.journal.locks import Locks
from uzda.journal.migrations import migrate
from uzda.journal.sealing import Seal, subject
from uzda.journal.writer import Writer
from uzda.types import StoreError, UsageError

T = TypeVar("T")

_SEALED = {"events": "run", "mail": "run", "contracts": "digest", "tokens": "digest", "alarms": "key"}
"""The tables with a `body`, and the column that it is bound to."""
_stores: weakref.WeakValueDictionary[Locks, Any] = weakref.WeakValueDictionary()
_opening = threading.Lock()


class Database:
    """Writes go to one thread. Reads are made in place: under WAL they never wait for a writer."""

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
        self.folder = folder
        self._locks = locks
        self._reading = threading.Lock()
        self._kept: set[str] = set()
        with self._locks.setting_up():
            db = self._connect()
            # Events of a kilobyte or two would leave a quarter of each default page empty.
            db.executescript("PRAGMA page_size = 8192; PRAGMA journal_mode = WAL; PRAGMA fullfsync = ON")
            db.execute("PRAGMA secure_delete = ON")
            migrate(db, MIGRATIONS, folder)
            self._salt, self.seal = _unlock(db, seals, folder)
        _hold_to(db, self.seal)
        self._reader, self._writer = self._connect(), Writer(db)
        self._reader.create_function("opened", 2, partial(_opened, self.seal), deterministic=True)
        self._body = "opened(body, {})" if self.seal else "CAST(body AS BLOB)"
        weakref.finalize(self, _close, os.getpid(), self._reader, self._writer)

    def __str__(self) -> str:
        return str(self.folder)

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self.folder / "uzda.db", timeout=30, isolation_level=None, check_same_thread=False)

    def _read(self, work: Callable[[sqlite3.Connection], T]) -> T:
        try:
            with self._reading:
                return work(self._reader)
        except (sqlite3.Error, msgspec.DecodeError) as error:
            raise StoreError(f"Cannot read the store in {self.folder}: {error}.") from error

    def _column(self, query: str, *values: Any) -> list[Any]:
        return self._read(lambda db: [row[0] for row in db.execute(query, values)])

    async def _write(self, work: Callable[[sqlite3.Connection], T], flush: bool) -> T:
        try:
            return await self._writer.submit(work, flush)
        except sqlite3.Error as error:
            raise StoreError(f"Cannot write to the store in {self.folder}: {error}.") from error

    async def hold(self, name: str) -> Callable[[], None] | None:
        return self._locks.hold(name)

    def _closed(self, body: bytes, place: str) -> str | bytes:
        return self.seal.close(body, place) if self.seal else body.decode()

    def _user(self, user: str | None) -> str | None:
        return subject(user, self._salt) if user and self.seal else user

    def files(self, name: str) -> Path:
        (folder := self.folder.resolve() / name).mkdir(0o700, exist_ok=True)
        return folder

    async def scrub(self) -> None:
        await asyncio.to_thread(self._rewrite, lambda db: None)

    async def reseal(self, new: Seal | None) -> None:
        """This handle is of no use afterwards."""

        def work(db: sqlite3.Connection) -> None:
            db.create_function("opened", 2, partial(_opened, self.seal))
            db.create_function("closed", 2, lambda body, place: new.close(body, place) if new else body.decode())
            db.create_function("named", 1, lambda user: subject(user, self._salt) if user and new else user)
            first = "SELECT named(CAST(opened(body, run) AS TEXT) ->> 'user') FROM events WHERE run = id AND seq = 1"
            db.execute(f"UPDATE runs SET user = ({first})")
            for table, place in _SEALED.items():
                db.execute(f"UPDATE {table} SET body = closed(opened(body, {place}), {place})")
            db.execute("DELETE FROM tallies")
            db.execute("UPDATE settings SET key = ?", [new and new.mark])

        await asyncio.to_thread(self._rewrite, work)

    def _rewrite(self, work: Callable[[sqlite3.Connection], None]) -> None:
        """Pages that were split or freed keep old bytes, and so does the log. Both are made anew."""
        try:
            with closing(self._connect()) as db:
                with db:
                    db.execute("BEGIN IMMEDIATE")
                    work(db)
                db.execute("VACUUM")
                if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    raise sqlite3.OperationalError("another program is still reading it; run this again")
        except sqlite3.Error as error:
            raise StoreError(f"Cannot rewrite the store in {self.folder}: {error}.") from error


def _unlock(db: sqlite3.Connection, seals: Sequence[Seal | None], folder: Path) -> tuple[str, Seal | None]:
    """The store's salt, and the one of `seals` that it is under. A store with nothing in it yet takes the first."""
    salt, mark = db.execute("SELECT salt, key FROM settings").fetchone()
    if (
        not mark
        and seals[0]
        and not db.execute("SELECT 1 FROM contracts UNION SELECT 1 FROM tokens UNION SELECT 1 FROM alarms").fetchone()
        and not any(folder.glob("*/**/*.db"))
    ):
        db.execute("UPDATE settings SET key = ?", [mark := seals[0].mark])
    for seal in seals:
        if mark == (seal and seal.mark):
            return salt, seal
    if not mark:
        raise UsageError(f"UZDA_KEY is set, but the store in {folder} is not encrypted. `uzda rekey` encrypts it.")
    raise UsageError(
        f"The store in {folder} is encrypted, and {'this is not its key' if any(seals) else 'UZDA_KEY is not set'}."
    )


def _hold_to(db: sqlite3.Connection, seal: Seal | None) -> None:
    """A handle that outlives a change of key must write nothing under the old one."""
    db.execute("PRAGMA temp_store = MEMORY")
    for table in (*_SEALED, "tallies"):
        db.execute(
            f"""CREATE TEMP TRIGGER {table}_key BEFORE INSERT ON {table}
            WHEN (SELECT coalesce(key, '') FROM settings) != '{seal.mark if seal else ""}'
            BEGIN SELECT raise(ABORT, 'its key has been changed; start this program with the new one'); END"""
        )


def _opened(seal: Seal | None, body: str | bytes, place: str) -> bytes:
    body = body.encode() if isinstance(body, str) else body
    return seal.open(body, place) if seal else body


def _close(opener: int, reader: sqlite3.Connection, writer: Writer) -> None:
    if os.getpid() == opener:  # and not in a fork, which must leave its parent's connections alone
        reader.close()
        writer.close()
