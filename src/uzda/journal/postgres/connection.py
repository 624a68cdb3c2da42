"""Connections to PostgreSQL that take the store's SQL as `sqlite3` does, and come back after a restart."""

import asyncio
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import count
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from uzda.journal.writer import Unreachable
from uzda.types import StoreError, UsageError

T = TypeVar("T")
PATIENCE = 20
"""Seconds for which a database that does not answer is tried again."""
_USUAL = {
    "connect_timeout": 5,
    "tcp_user_timeout": 15000,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "application_name": "uzda",
}
# A process that is frozen inside a transaction must not keep its locks for as long as its lease.
# Functions keep their plans, and one that was made for an empty table would go on reading all of it.
_SETTINGS = "-c search_path=uzda,public -c idle_in_transaction_session_timeout=3s -c jit=off -c enable_seqscan=off"
_SETTINGS += r" -c default_transaction_isolation=read\ committed"
_MOST_UNSENT, _MOST_IDLE = 1_000_000, 4


def address(url: str) -> tuple[str, str]:
    """What to connect to, and its name without the password."""
    try:
        given = conninfo_to_dict(url)
        if "@" in f"{given.get('host')}{given.get('dbname')}" or not re.fullmatch(
            r"[\d,]*", str(given.get("port", ""))
        ):
            raise ValueError  # a part of the password has been taken for these
    except (psycopg.Error, ValueError):  # its text may quote the password
        form = "postgresql://USER:PASSWORD@HOST/DATABASE, with %40 for @ and %2F for / in the password"
        raise UsageError(f"A PostgreSQL store is named as {form}.") from None
    fields: Any = _USUAL | given | {"options": f"{_SETTINGS} {given.get('options', '')}", "client_encoding": "utf8"}
    port = f":{given['port']}" if "port" in given else ""
    return make_conninfo(**fields), f"postgresql://{given.get('host', '')}{port}/{given.get('dbname', '')}"


@lru_cache(512)
def _template(query: str) -> str:
    numbers, query = count(1), re.sub(r"(?<![^\s(])\+(?=[a-z])", "", query.replace("{", "{{").replace("}", "}}"))
    return re.sub(r"\?(\d*)", lambda it: f"{{{int(it[1] or next(numbers)) - 1}}}", query)


class Rows:
    """The result of a statement, which is sent only when this or a later one is needed."""

    def __init__(self, send: Callable[[], None]) -> None:
        self._send = send
        self.result: tuple[list[Any], int] | None = None

    def _get(self) -> tuple[list[Any], int]:
        if self.result is None:
            self._send()
        assert self.result
        return self.result

    @property
    def rowcount(self) -> int:
        return self._get()[1]

    def fetchall(self) -> list[Any]:
        return self._get()[0]

    def fetchone(self) -> Any:
        return next(iter(self), None)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.fetchall())


class Connection:
    """Statements gather and go as one message, so a commit of many runs' events takes one round trip."""

    def __init__(self, conninfo: str) -> None:
        self.raw = psycopg.connect(conninfo, autocommit=True, prepare_threshold=None)
        self._cursor, self._literal = self.raw.cursor(), psycopg.adapt.Transformer(self.raw).as_literal
        self._unsent: list[tuple[str, Rows]] = []
        self._size = 0
        self._done: set[str] = set()

    def _quoted(self, value: object) -> str:
        if value is None:
            return "NULL"
        return self._literal(value.replace("\0", "\ufffd") if isinstance(value, str) else value).decode()

    def execute(self, query: str, values: Sequence[Any] = (), /) -> Rows:
        if self._size > _MOST_UNSENT:
            self.send()
        self._unsent.append((text := _template(query).format(*map(self._quoted, values)), rows := Rows(self.send)))
        self._size += len(text)
        return rows

    def executemany(self, query: str, rows: Iterable[Sequence[Any]], /) -> None:
        for row in rows:
            self.execute(query, row)

    def once(self, query: str) -> None:
        """Unless this transaction has had it."""
        if query not in self._done:
            self._done.add(query)
            self.execute(query)

    def send(self) -> None:
        unsent, self._unsent, self._size = self._unsent, [], 0
        if unsent:
            cursor = self._cursor.execute(";".join(text for text, _ in unsent).encode())
            for _, rows in unsent:
                rows.result = cursor.fetchall() if cursor.pgresult and cursor.pgresult.nfields else [], cursor.rowcount
                cursor.nextset()

    def do(self, work: Callable[["Connection"], T], begin: str | None) -> T:
        try:
            if begin:
                for statement in begin.split(";"):
                    self.execute(statement)
            result = work(self)
            if begin:
                self.execute("COMMIT")
            self.send()
            return result
        except BaseException:
            with suppress(psycopg.Error):
                self.raw.rollback()
            raise
        finally:
            self._unsent, self._size, self._done = [], 0, set()


class Pool:
    """Each call blocks its thread, on a connection that is made when none is idle."""

    def __init__(self, url: str) -> None:
        self.conninfo, self.name = address(url)
        self._idle: list[Connection] = []
        self._hurried = 0.0

    def do(self, work: Callable[[Connection], T], begin: str | None = None, patience: float = PATIENCE) -> T:
        """After a lost connection or a deadlock it is done again, though a commit may have gone through."""
        began = time.monotonic()
        while True:
            db = None
            try:
                with suppress(IndexError):
                    db = self._idle.pop()
                return (db := db or Connection(self.conninfo)).do(work, begin)
            except psycopg.Error as error:
                lost = db is None or db.raw.closed
                why = f"Cannot use the store in {self.name}: {str(error).partition(chr(10))[0].rstrip('.')}."
                if not lost and not isinstance(error, psycopg.errors.DeadlockDetected):
                    raise StoreError(why) from None
                if not self._hurried <= time.monotonic() < began + patience:
                    raise Unreachable(why) from None
                time.sleep(0.2 if db is None else 0)
            finally:
                if db and not db.raw.closed and len(self._idle) < _MOST_IDLE:
                    self._idle.append(db)
                elif db:
                    db.raw.close()

    async def ask(self, query: str, *values: object, patience: float = PATIENCE) -> list[Any]:
        """One statement, as a transaction of its own."""
        return await asyncio.to_thread(self.do, lambda db: db.execute(query, values).fetchall(), None, patience)

    def hurry(self) -> None:
        """Someone wants to stop, so for a moment nobody waits for a database that is gone."""
        self._hurried = time.monotonic() + 3

    def close(self) -> None:
        self.hurry()
        while self._idle:
            self._idle.pop().raw.close()
