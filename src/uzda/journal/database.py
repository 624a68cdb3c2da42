"""What the store's SQL asks of SQLite or PostgreSQL, and the encryption that both share."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any, Protocol, TypeVar

from uzda.data import decode
from uzda.journal.sealing import Seal, subject
from uzda.types import UsageError

T = TypeVar("T")
SEALED = {"events": "run", "mail": "run", "contracts": "digest", "tokens": "digest", "alarms": "key"}
"""The tables with a `body`, and the column that it is bound to."""
BODY = "CAST(body AS BLOB)"
_PAGE, _PAGE_BYTES = 128, 1_000_000  # or rows with large attachments could pass PostgreSQL's limit for a query


class Sql(Protocol):
    """A connection, as `sqlite3` has it."""

    def execute(self, query: str, values: Sequence[Any] = (), /) -> Any: ...

    def executemany(self, query: str, rows: Iterable[Sequence[Any]], /) -> Any: ...


class Database:
    seal: Seal | None
    _salt: str
    _JOINED: str
    """The bodies of the events of the run `id`, in order, with commas between."""

    async def _read(self, work: Callable[[Sql], T]) -> T:
        raise NotImplementedError

    async def _write(self, work: Callable[[Sql], T], flush: bool) -> T:
        """In a transaction, which others may share. `work` may be called more than once."""
        raise NotImplementedError

    async def _rewrite(self, work: Callable[[Sql], None]) -> None:
        """In a transaction of its own, however long. What it replaces or has been deleted before is then wiped."""
        raise NotImplementedError

    async def _rows(self, query: str, *values: Any) -> list[Any]:
        return await self._read(lambda db: [*db.execute(query, values)])

    async def _column(self, query: str, *values: Any) -> list[Any]:
        return [row[0] for row in await self._rows(query, *values)]

    async def _bodies(self, table: str, rest: str, *values: Any) -> list[bytes]:
        return [
            self._opened(*it) for it in await self._rows(f"SELECT {BODY}, {SEALED[table]} FROM {table} {rest}", *values)
        ]

    def _bare(self, body: bytes) -> str | bytes:
        return body

    def _closed(self, body: bytes, place: str) -> str | bytes:
        return self.seal.close(body, place) if self.seal else self._bare(body)

    def _opened(self, body: bytes, place: str) -> bytes:
        return self.seal.open(body, place) if self.seal else body

    def _user(self, user: str | None) -> str | None:
        return subject(user, self._salt) if user and self.seal else user

    def _unlock(self, db: Sql, seals: Sequence[Seal | None], *, has_shelves: Callable[[], bool]) -> None:
        """Finds the one of `seals` that the store is under. A store with nothing in it yet takes the first."""
        self._salt, mark = db.execute("SELECT salt, key FROM settings").fetchone()
        anything = "SELECT 1 FROM contracts UNION SELECT 1 FROM tokens UNION SELECT 1 FROM alarms"
        if not mark and seals[0] and not db.execute(anything).fetchone() and not has_shelves():
            db.execute("UPDATE settings SET key = ?", [mark := seals[0].mark])
        for self.seal in seals:
            if mark == (self.seal and self.seal.mark):
                return
        if not mark:
            raise UsageError(f"UZDA_KEY is set, but the store in {self} is not encrypted. `uzda rekey` encrypts it.")
        why = "this is not its key" if any(seals) else "UZDA_KEY is not set"
        raise UsageError(f"The store in {self} is encrypted, and {why}.")

    async def scrub(self) -> None:
        await self._rewrite(lambda db: None)

    async def reseal(self, new: Seal | None) -> None:
        """This handle is of no use afterwards."""

        def work(db: Sql) -> None:
            db.execute("UPDATE settings SET key = ?", [new and new.mark])
            for table in SEALED:
                self._reseal(db, table, new)
            db.execute("DELETE FROM tallies")

        await self._rewrite(work)

    def _reseal(self, db: Sql, table: str, new: Seal | None) -> None:
        """A page of rows with each query, as PostgreSQL would plan a query for each row anew."""
        place = SEALED[table]
        within, after = {"events": ("seq", 0), "mail": ("key", "")}.get(table, (place, ""))
        key, last = f"{place}, {within}", ("", after)
        query = f"SELECT {key}, {BODY} FROM {table} WHERE ({key}) > (?, ?) ORDER BY {key} LIMIT {_PAGE}"
        while page := db.execute(query, last).fetchall():
            rows, size, last = [], 0, page[-1][:2]
            for name, which, body in page:
                bare = self._opened(body, name)
                rows.append((name, which, new.close(bare, name) if new else self._bare(bare)))
                if (table, which) == ("events", 1) and (user := decode(bare).get("user")):
                    user = subject(user, self._salt) if new else user
                    db.execute('UPDATE runs SET "user" = ? WHERE id = ?', (user, name))
                if (size := size + len(body)) > _PAGE_BYTES or (name, which) == last:
                    db.execute(
                        f"""UPDATE {table} SET body = column3 FROM (VALUES {",".join(["(?,?,?)"] * len(rows))}) AS page
                            WHERE ({key}) = (column1, column2) AND {place} BETWEEN ? AND ?""",
                        [*chain(*rows), rows[0][0], name],
                    )
                    rows, size = [], 0
