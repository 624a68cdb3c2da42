"""Queries on a SQLite file, which SQLite itself keeps to reading the listed tables.

The authorizer alone cannot keep the list. It is not asked about the columns of `JOIN … USING`, and it cannot tell a
listed view from a CTE of that name. So a query must first compile in an empty database that has nothing but the list.
"""

import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from uzda.toolkits.sql.result import MAX_ERROR, Columns, Unfit, capped, too_slow
from uzda.toolkits.sql.settings import Settings
from uzda.types import Json, ToolError, suggest

_REFUSED = "Only one SELECT on the listed tables is allowed."
_UNSAFE_FUNCTIONS = {"load_extension", "fts3_tokenizer", "rtreecheck"}
_TABLE_FUNCTIONS = {"json_each", "json_tree"}
_TOKEN = re.compile(r"""'[^']*'|--[^\n]*|/\*.*?(?:\*/|$)|`[^`]*`|\[[^]]*]?|"((?:[^"]|"")*+)\"""", re.DOTALL)
_LIMITS = {
    sqlite3.SQLITE_LIMIT_ATTACHED: 0,
    sqlite3.SQLITE_LIMIT_LENGTH: 1_000_000,
    sqlite3.SQLITE_LIMIT_LIKE_PATTERN_LENGTH: 1_000,
}


@dataclass(frozen=True)
class SQLite:
    path: Path
    settings: Settings
    dialect = "SQLite"

    def columns(self) -> Columns:
        with self._open() as db:
            return {table: _columns(db, table) for table in self.settings.tables}

    def query(self, sql: str) -> Json:
        with self._open() as db, closing(sqlite3.connect(":memory:")) as empty:
            empty.text_factory = db.text_factory  # a program quotes blobs as if they were text
            for table in self.settings.tables:
                names = ", ".join(map(_quoted, _columns(db, table, hidden=True)))
                empty.execute(f"CREATE TABLE IF NOT EXISTS {_quoted(table)} ({names})")
            try:
                _rehearse(empty, sql)
                _restrict(db)
                _compile(db, sql)
                with closing(db.execute(sql)) as rows:
                    return capped([it[0] for it in rows.description or ()], rows, self.settings.rows)
            except sqlite3.Error as error:
                code = getattr(error, "sqlite_errorcode", None)
                if code == sqlite3.SQLITE_INTERRUPT:
                    raise too_slow(self.settings.timeout) from None
                raise ToolError(_REFUSED if code == sqlite3.SQLITE_AUTH else str(error)[:MAX_ERROR]) from None

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        """A connection for each call, so that calls share no state and hold no lock between them."""
        seconds = self.settings.timeout
        deadline = time.monotonic() + seconds
        try:
            with closing(sqlite3.connect(f"{self.path.as_uri()}?mode=ro", seconds, uri=True)) as db:
                db.text_factory = lambda raw: raw.decode(errors="replace")
                db.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
                db.execute("BEGIN")  # the query then meets the schema that it was rehearsed on
                yield db
        except sqlite3.Error as error:
            raise Unfit(f"SQLite cannot read the database: {error}.") from None


def _columns(db: sqlite3.Connection, table: str, hidden: bool = False) -> dict[str, str]:
    names = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")]
    if table.lower() not in map(str.lower, names):
        raise Unfit(f"There is no table '{table}'. {suggest(table, names)}")
    found = db.execute(f"PRAGMA table_xinfo({_quoted(table)})")
    return {name: kind for _, name, kind, *_, mode in found if hidden or mode != 1}


def _rehearse(empty: sqlite3.Connection, sql: str) -> None:
    """Compiles the query and runs none of it."""
    empty.execute("PRAGMA writable_schema = ON")  # or no view could have a name that starts with sqlite_
    for (module,) in empty.execute("PRAGMA module_list").fetchall():
        if module not in _TABLE_FUNCTIONS:  # such as dbstat, which every database has: a broken view hides it
            empty.execute(f"CREATE VIEW IF NOT EXISTS {_quoted(module)} AS SELECT * FROM {_quoted(module + ' ')}")
    empty.execute("PRAGMA writable_schema = OFF")
    _restrict(empty)
    _compile(empty, sql)
    # SQLite takes an unknown "name" for text, so that a wrong column sums to zero. It never does that to `name`.
    _compile(empty, _TOKEN.sub(lambda it: it[0] if it[1] is None else _backticked(it[1]), sql))


def _backticked(name: str) -> str:
    return "`" + name.replace('""', '"').replace("`", "``") + "`"


def _compile(db: sqlite3.Connection, sql: str) -> None:
    # The schema's own table cannot be left out or hidden, but it is always the one on page 1.
    if any(step[1] == "OpenRead" and step[3] == 1 for step in db.execute(f"EXPLAIN {sql}").fetchall()):
        raise ToolError(_REFUSED)


def _restrict(db: sqlite3.Connection) -> None:
    for name in _TABLE_FUNCTIONS:  # the first use sets one up, which looks like a write to the authorizer
        db.execute(f"SELECT 1 FROM {name}('[]')")
    for limit, value in _LIMITS.items():
        db.setlimit(limit, value)
    db.set_authorizer(_authorize)


def _authorize(action: int, first: str | None, second: str | None, schema: str | None, view: str | None) -> int:
    match action:
        case sqlite3.SQLITE_SELECT | sqlite3.SQLITE_RECURSIVE | sqlite3.SQLITE_READ:
            allowed = True
        case sqlite3.SQLITE_FUNCTION:
            allowed = second not in _UNSAFE_FUNCTIONS
        case sqlite3.SQLITE_PRAGMA:
            allowed = first == "data_version"  # a counter that full-text tables read
        case _:
            allowed = False
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
