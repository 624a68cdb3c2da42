"""Moves a store from SQLite into PostgreSQL, and its shelves there into or out of their sealed form."""

import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from uzda.journal.database import BODY, SEALED
from uzda.journal.postgres import PostgresStore
from uzda.journal.sealing import Seal, sealer_of
from uzda.journal.sqlite import SqliteStore
from uzda.knowledge import indexing, shelves
from uzda.knowledge.shelf import Shelf
from uzda.memory import records
from uzda.types import StoreError, UsageError

_JOURNAL = {
    "contracts": "digest, body",
    "events": "run, seq, kind, body",
    "runs": 'number, id, agent, "user", status, touched, due, asks',
    "mail": "run, key, body",
    "claims": "holder, name, amount, until",
    "totals": "name, total",
    "tokens": "digest, subject, body",
    "notices": 'at, action, subject, "by", detail',
    "alarms": "key, agent, at, subject, lane, body",
}
FORMATS = {"memory": records.FORMATS, "knowledge": indexing.FORMATS}
_SHELF = {
    "memory": {
        "memories": "number, line, successor, state, key, gist, topic, run, expires, used, model, body",
        "untold": "run",
        "log": 'at, "user", action, ids, run',
    },
    "knowledge": {
        "versions": "id, path, number, current, digest, model, meta, at",
        "files": "path, stamp, fault, warnings",
        "chunks": "id, text, heading, place",
        "passes": "ended",
    },
}
"""The first table of each is the one whose rows the shelf numbers."""
_DROP_ROWS = """WITH gone AS (DELETE FROM shelves WHERE name = ? RETURNING *)
                INSERT INTO shelves (name, version, sealed) SELECT name, version, sealed FROM gone"""


def _insert(table: str, columns: str) -> str:
    return f"INSERT INTO {table} ({columns}) VALUES ({','.join('?' for _ in columns.split(','))})"


async def copy_shelf(name: str, source: Shelf, target: Shelf) -> None:
    """In place of whatever `target` held."""
    tables = _SHELF[name.partition("/")[0]] | {"words": "rowid, name, text, more"}

    def read() -> tuple[Any, ...]:
        order = {"log": "ORDER BY rowid"}
        rows = {it: [*source.db.execute(f"SELECT {tables[it]} FROM {it} {order.get(it, '')}")] for it in tables}
        return rows, [*source.vectors(0, 2**62)], source.counter()

    def write(rows: Any, vectors: Any, counter: int) -> None:
        for table in (*tables, "vectors"):
            target.db.execute(f"DELETE FROM {table}")
        for table, columns in tables.items():
            target.db.executemany(_insert(table, columns), rows[table])
        for entry, vector in vectors:
            target.put_vector(entry, vector)
        target.count_from(next(iter(tables)), counter)

    await target.transact(partial(write, *await source.transact(read)), writes=True)


async def rekey_postgres(url: str, old: Seal | None, new: Seal | None) -> None:
    store = PostgresStore(url, [old, new])
    for kind, formats in FORMATS.items():
        for name in await shelves.names(store, kind):
            ((data,),) = await store.pool.ask("SELECT coalesce(sealed, '') FROM shelves WHERE name = ?", name)
            if (seal := sealer_of(data, name, old, new)) and new:
                query = "UPDATE shelves SET sealed = ?, version = ~version WHERE name = ?"
                await store.pool.ask(query, new.wrap(seal.unwrap(data, name), name), name)
            elif seal or new:
                await copy_shelf(name, *(shelves.in_postgres(store.pool, name, formats, it) for it in (seal, new)))
            await store.pool.ask(_DROP_ROWS if new else "UPDATE shelves SET sealed = NULL WHERE name = ?", name)
    await store.reseal(new)


async def move(folder: Path, url: str) -> int:
    """Gives the number of runs. The journal goes last, in one transaction, so a broken move can be redone."""
    if not (folder / "uzda.db").is_file():
        raise UsageError(f"There is no store in {folder}.")
    old, new = SqliteStore.at(folder), PostgresStore.at(url.strip())
    await new.require_empty()
    for run in await old.runs(statuses=("running",)):
        if not (release := await old.hold(run)):
            raise UsageError(f"Run {run} is at work. Stop the processes that use {folder} first.")
        release()
    try:
        with closing(sqlite3.connect(folder / "uzda.db", 30, isolation_level=None, check_same_thread=False)) as source:
            # First, or after a crash both stores would carry the same waiting runs on, and pay twice.
            if not source.execute("UPDATE settings SET moved = ?1 WHERE coalesce(moved, ?1) = ?1", [str(new)]).rowcount:
                raise UsageError(
                    f"That store has been moved to {source.execute('SELECT moved FROM settings').fetchone()[0]}."
                )
            try:
                for kind, formats in FORMATS.items():
                    for name in await shelves.names(old, kind):
                        await copy_shelf(name, *[await shelves.open_shelf(it, name, formats) for it in (old, new)])
                await new.fill(partial(_copy_journal, source))
            except Exception:
                await new.require_empty()
                source.execute("UPDATE settings SET moved = NULL")
                raise
            return int(source.execute("SELECT count(*) FROM runs").fetchone()[0])
    except sqlite3.Error as error:
        raise StoreError(f"Cannot move the store in {folder}: {error}.") from error


def _copy_journal(source: sqlite3.Connection, db: Any) -> None:
    db.execute("UPDATE settings SET salt = ?", source.execute("SELECT salt FROM settings").fetchone())
    for table, columns in _JOURNAL.items():
        rows = source.execute(
            f"SELECT {columns.replace('body', BODY) if table in SEALED else columns} FROM {table} ORDER BY rowid"
        )
        db.send()
        with db.raw.cursor().copy(f"COPY {table} ({columns}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
    db.execute("SELECT setval('runs_number_seq', max(number)) FROM runs")
    db.execute("SELECT place(id, true) FROM runs WHERE status IN ('running', 'waiting')")
