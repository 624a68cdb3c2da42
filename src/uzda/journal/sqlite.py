"""The store as a folder with a SQLite file in it."""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from uzda.data import encode
from uzda.journal.events import Event, decode_event
from uzda.journal.locks import Locks
from uzda.journal.migrations import migrate
from uzda.journal.store import Batch, Claim, Exhausted, Store
from uzda.journal.writer import Writer
from uzda.types import Status, StoreError, UsageError

T = TypeVar("T")

MIGRATIONS = (
    # `events` is the truth. `runs`, `claims` and `totals` index it, and change in the same transactions.
    """
    CREATE TABLE events (run TEXT NOT NULL, seq INTEGER NOT NULL, kind TEXT NOT NULL, body TEXT NOT NULL,
                         PRIMARY KEY (run, seq));
    CREATE TABLE contracts (digest TEXT PRIMARY KEY, body TEXT NOT NULL);
    CREATE TABLE mail (run TEXT NOT NULL, key TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (run, key));
    CREATE TABLE runs (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, agent TEXT NOT NULL, user TEXT,
                       status TEXT NOT NULL);
    CREATE INDEX runs_by_status ON runs (status);
    CREATE TABLE claims (holder TEXT NOT NULL, name TEXT NOT NULL, amount TEXT NOT NULL, until REAL,
                         PRIMARY KEY (holder, name));
    CREATE INDEX claims_by_end ON claims (name, until);
    CREATE TABLE totals (name TEXT PRIMARY KEY, total TEXT NOT NULL);
    """,
)
"""The format's version is how many of these a file has had. Add to the list; never edit it."""

_stores: weakref.WeakValueDictionary[Locks, "SqliteStore"] = weakref.WeakValueDictionary()
_opening = threading.Lock()


class SqliteStore(Store):
    """Writes go to one thread. Reads are made in place: under WAL they never wait for a writer."""

    @classmethod
    def at(cls, folder: Path) -> "SqliteStore":
        """This process's one handle on the folder."""
        try:
            with _opening:
                if not (folder / "uzda.db").exists():
                    folder.mkdir(0o700, parents=True, exist_ok=True)
                    (folder / "uzda.db").touch(0o600)
                locks = Locks.on(folder / "locks")
                return _stores.get(locks) or _stores.setdefault(locks, cls(folder, locks))
        except FileExistsError:
            raise UsageError(f"A store is a folder, and {folder} is a file.") from None
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"Cannot open the store in {folder}: {getattr(error, 'strerror', error)}.") from error

    def __init__(self, folder: Path, locks: Locks) -> None:
        self.folder = folder
        self._locks = locks
        self._reading = threading.Lock()
        self._kept: set[str] = set()
        with self._locks.setting_up():
            db = self._connect()
            # Events of a kilobyte or two would leave a quarter of each default page empty.
            db.executescript("PRAGMA page_size = 8192; PRAGMA journal_mode = WAL; PRAGMA fullfsync = ON")
            migrate(db, MIGRATIONS, folder)
        self._reader, self._writer = self._connect(), Writer(db)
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

    async def append(self, batch: Batch) -> None:
        await self._write(lambda db: _append(db, batch), batch.flush)

    async def check(self, claims: Sequence[Claim]) -> None:
        def work(db: sqlite3.Connection) -> None:
            with db:
                db.execute("BEGIN")
                for claim in claims:
                    _weigh(db, claim)

        self._read(work)

    async def events(self, run: str) -> list[Event]:
        def work(db: sqlite3.Connection) -> list[Event]:
            events: list[Event] = []
            for seq, body in db.execute("SELECT seq, CAST(body AS BLOB) FROM events WHERE run = ? ORDER BY seq", [run]):
                events.append(event := decode_event(body))
                event.run, event.seq = run, seq
            return events

        return self._read(work)

    async def runs(self, *, statuses: Sequence[Status] = (), agent: str | None = None, limit: int = -1) -> list[str]:
        among = f"status IN ({','.join('?' * len(statuses))}) AND" if statuses else ""
        query = f"SELECT id FROM runs WHERE {among} agent = coalesce(?, agent) ORDER BY number DESC LIMIT ?"
        return self._column(query, *statuses, agent, limit)

    async def agents(self) -> list[str]:
        return self._column("SELECT DISTINCT agent FROM runs ORDER BY agent")

    async def record(self, agent: str, under: str, runs: int) -> tuple[int, int]:
        good = self._column(
            """SELECT status = 'done' FROM (SELECT status FROM runs WHERE agent = ?1 ORDER BY number DESC LIMIT ?3)
               WHERE status IN ('done', 'stopped', 'cancelled')
               UNION ALL
               SELECT body ->> 'outcome' = 'done' AND status != 'cancelled'
               FROM (SELECT id, status FROM runs WHERE agent = ?2 ORDER BY number DESC LIMIT ?3) JOIN events ON run = id
               WHERE kind = 'settled' AND body ->> 'tool' = ?1 AND body ->> 'outcome' IN ('done', 'failed')""",
            *(agent, under, runs),
        )
        return sum(good), len(good) - sum(good)

    async def post(self, run: str, key: str, event: Event, seen: int) -> bool:
        query = """INSERT OR IGNORE INTO mail SELECT ?1, ?2, CAST(?3 AS TEXT)
                   WHERE NOT EXISTS (SELECT 1 FROM events WHERE run = ?1 AND seq > ?4 AND kind = 'answered')"""
        row = run, key, encode(event), seen
        return await self._write(lambda db: db.execute(query, row).rowcount == 1, flush=True)

    async def mail(self, run: str) -> list[Event]:
        return [decode_event(body) for body in self._column("SELECT body FROM mail WHERE run = ? ORDER BY rowid", run)]

    def files(self, name: str) -> Path:
        (folder := self.folder.resolve() / name).mkdir(0o700, exist_ok=True)
        return folder

    async def keep(self, digest: str, contract: bytes) -> None:
        if digest not in self._kept:
            query = "INSERT OR IGNORE INTO contracts VALUES (?, CAST(? AS TEXT))"
            await self._write(lambda db: db.execute(query, (digest, contract)).rowcount, flush=False)
            self._kept.add(digest)

    async def contract(self, digest: str) -> bytes:
        return bytes(self._column("SELECT CAST(body AS BLOB) FROM contracts WHERE digest = ?", digest)[0])


def _close(opener: int, reader: sqlite3.Connection, writer: Writer) -> None:
    if os.getpid() == opener:  # and not in a fork, which must leave its parent's connections alone
        reader.close()
        writer.close()


def _append(db: sqlite3.Connection, batch: Batch) -> None:
    for holder in batch.freed:
        for name, amount in db.execute(
            "DELETE FROM claims WHERE holder = ? RETURNING name, amount", [holder]
        ).fetchall():
            db.execute("REPLACE INTO totals VALUES (?, ?)", (name, str(_total(db, name) - Decimal(amount))))
    for claim in batch.claims:
        total, spent = _weigh(db, claim)
        until = time.time() + claim.period if claim.period else None
        db.executemany("DELETE FROM claims WHERE rowid = ?", spent)
        db.execute("INSERT INTO claims VALUES (?, ?, ?, ?)", (claim.holder, claim.name, str(claim.amount), until))
        db.execute("REPLACE INTO totals VALUES (?, ?)", (claim.name, str(total)))
    db.executemany("INSERT INTO events VALUES (?, ?, ?, CAST(? AS TEXT))", batch.rows)
    if started := batch.started:
        db.execute("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?)", (batch.run, started.agent, started.user, batch.status))
    elif batch.status:
        db.execute("UPDATE runs SET status = ? WHERE id = ?", (batch.status, batch.run))
    for key in batch.collected:
        db.execute("DELETE FROM mail WHERE run = ? AND key = ?", (batch.run, key))


def _total(db: sqlite3.Connection, name: str) -> Decimal:
    row = db.execute("SELECT total FROM totals WHERE name = ?", [name]).fetchone()
    return Decimal(row[0] if row else 0)


def _weigh(db: sqlite3.Connection, claim: Claim) -> tuple[Decimal, list[tuple[int]]]:
    """The total with `claim` in it, and the rows that no longer count: the expired, and the holder's earlier one."""
    gone = db.execute(
        """SELECT rowid, amount FROM claims WHERE name = ?1 AND until <= ?2
           UNION SELECT rowid, amount FROM claims WHERE holder = ?3 AND name = ?1""",
        (claim.name, time.time(), claim.holder),
    ).fetchall()
    total = _total(db, claim.name) - sum(Decimal(amount) for _, amount in gone) + claim.amount
    if total > claim.cap:
        raise Exhausted(claim)
    return total, [(rowid,) for rowid, _ in gone]
