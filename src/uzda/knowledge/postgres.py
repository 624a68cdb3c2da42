"""Shelves in PostgreSQL: words by its full-text search, vectors by pgvector, or all as one sealed block."""

import secrets
import struct
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from math import log
from typing import Any, TypeVar

from uzda.journal.postgres.connection import Connection, Pool
from uzda.journal.postgres.formats import migrate
from uzda.knowledge.shelf import BITS, DEPTH, Shelf, Vector
from uzda.knowledge.words import terms
from uzda.types import ModelError, StoreError

T = TypeVar("T")
_PATIENT = "SET LOCAL idle_in_transaction_session_timeout = '60s'"
_TOUCH = "INSERT INTO shelves (name, version) VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET version = ?2"
_LEAST = 1e-6
_AMONG = f">> {BITS} IN (SELECT unnest(?2::bigint[]))"
# PostgreSQL's own ranking does not weigh a word by its rarity, so this is BM25, with the constants that SQLite has.
_BM25 = f"""
    SELECT rowid, sum((?3::float8[])[array_position(?1::text[], lexeme)] * cardinality(positions) * 2.2::float8
                      / (cardinality(positions) + 0.3::float8 + size * ?4::float8))
    FROM words, unnest(ts_filter(setweight(lexemes, 'A', ?1::text[]), '{{a}}'))
    WHERE lexemes @@ ?5::tsquery AND rowid {_AMONG} GROUP BY rowid ORDER BY 2 DESC, 1 LIMIT {DEPTH}"""


class _Current:
    """The connection of the transaction that is under way."""

    connection: Connection

    def execute(self, query: str, values: Sequence[Any] = (), /) -> Any:
        return self.connection.execute(query, values)

    def executemany(self, query: str, rows: Iterable[Sequence[Any]], /) -> None:
        self.connection.executemany(query, rows)


class PostgresShelf(Shelf):
    def __init__(self, pool: Pool, name: str) -> None:
        self.name, self.memo, self._pool, self._using, self._seen = name, {}, pool, threading.RLock(), 0
        self.db = self._current = _Current()
        try:
            pool.do(lambda db: migrate(db, "shelves", pool.name), "BEGIN")
        except StoreError as error:
            hint = " Knowledge and memory need pgvector 0.7 or later; have a superuser run `CREATE EXTENSION vector`."
            raise StoreError(f"{error}{hint * ('vec' in str(error))}") from None

    def alone(self, work: Callable[[], T], *, writes: bool = False) -> T:
        def within(db: Connection) -> T:
            self._current.connection = db
            db.execute(_PATIENT)
            if writes:
                db.execute(_TOUCH, (self.name, secrets.randbits(63)))
            query = """SELECT max(version), set_config('uzda.shelf', coalesce(max(id), 0)::text, true)
                       FROM shelves WHERE name = ?"""
            if (version := db.execute(query, [self.name]).fetchone()[0]) != self._seen:
                self._seen, self.memo = version, {}
            return work()

        with self._using:
            return self._pool.do(within, "BEGIN" if writes else "BEGIN ISOLATION LEVEL REPEATABLE READ")

    def put_vector(self, entry: int, vector: Vector) -> None:
        self.db.execute("DELETE FROM vectors WHERE entry = ?", [entry])
        self.db.execute("INSERT INTO vectors VALUES (?, ?, ?)", (entry, vector.model, _written(vector)))

    def vectors(self, first: int, last: int) -> Iterator[tuple[int, Vector]]:
        query = "SELECT entry, model, halfvec_send(vector) FROM vectors WHERE entry BETWEEN ? AND ?"
        for entry, model, sent in self.db.execute(query, (first, last)):
            count = len(sent) // 2 - 2  # after a header, and with the high bytes first
            yield entry, Vector(model, struct.pack(f"<{count}H", *struct.unpack_from(f">{count}H", sent, 4)))

    def size(self) -> int:
        return int(self.db.execute("SELECT count(*) FROM words").fetchone()[0])

    def counter(self) -> int:
        return int(self.db.execute("SELECT coalesce(max(counter), 0) FROM shelves WHERE id = shelf()").fetchone()[0])

    def count_from(self, table: str, number: int) -> None:
        self.db.execute("UPDATE shelves SET counter = ? WHERE id = shelf()", [number])

    def scrub(self) -> None:
        """That is left to PostgreSQL's vacuum."""

    def _by_words(self, text: str, among: Sequence[int], weights: Sequence[float]) -> list[tuple[int, float]]:
        (wanted,) = self.db.execute(
            "SELECT tsvector_to_array(to_tsvector('simple', ?))", [" ".join(terms(text))]
        ).fetchone()
        if not wanted or not among:
            return []
        if "sizes" not in self.memo:
            self.memo["sizes"] = self.db.execute("SELECT count(*), avg(size)::float8 FROM words").fetchone()
        (total, size), query = self.memo["sizes"], "SELECT count(*) FROM words WHERE lexemes @@ ?::tsquery"
        counting = {it: self.db.execute(query, [f"'{it}'"]) for it in wanted if ("found", it) not in self.memo}
        found = {it: counting[it].fetchone()[0] if it in counting else self.memo["found", it] for it in wanted}
        self.memo |= {("found", it): count for it, count in found.items() if count > 1000}
        rarity = {it: max(log((total - count + 0.5) / (count + 0.5)), _LEAST) for it, count in found.items() if count}
        rare = [it for it in rarity if rarity[it] > _LEAST]
        needed = rare if sum(map(found.__getitem__, rare)) > 10 * DEPTH else [*rarity]  # the others only settle ties
        if not needed:
            return []
        values = [*rarity], [*among], [*rarity.values()], 0.9 / size, " | ".join(f"'{it}'" for it in needed)
        return [*self.db.execute(_BM25, values)]

    def _nearest(self, vector: Vector, among: Sequence[int]) -> list[tuple[int, float]]:
        """Exact, as on one machine: an approximate index would lose what a caller's access lists leave."""
        query = "SELECT vector_dims(vector) FROM vectors WHERE model = ? LIMIT 1"
        if (found := self.db.execute(query, [vector.model]).fetchone()) and found[0] * 2 != len(vector.data):
            raise ModelError(f"The embedder {vector.model} now gives vectors of another size. Give it a new name.")
        query = f"""SELECT entry, -(vector <#> ?1::halfvec) FROM vectors WHERE model = ?3 AND entry {_AMONG}
                    ORDER BY 2 DESC, 1 LIMIT {DEPTH}"""
        return self.db.execute(query, (_written(vector), [*among], vector.model)).fetchall()  # type: ignore[no-any-return]


def _written(vector: Vector) -> str:
    return f"[{','.join(f'{it:.6g}' for it in struct.unpack(f'<{len(vector.data) // 2}e', vector.data))}]"


class Row:
    """Where a sealed shelf is kept."""

    def __init__(self, pool: Pool, name: str) -> None:
        self._pool, self._name = pool, name

    def locked(self, work: Callable[[], T]) -> T:
        def within(db: Connection) -> T:
            self._db = db
            db.execute(_PATIENT)
            db.execute("SELECT pg_advisory_xact_lock(hashtextextended(?, 0))", [self._name])
            return work()

        return self._pool.do(within, "BEGIN")

    def stamp(self) -> object:
        return self._db.execute("SELECT version FROM shelves WHERE name = ?", [self._name]).fetchall()

    def read(self) -> bytes:
        found = self._db.execute("SELECT sealed FROM shelves WHERE name = ?", [self._name]).fetchone()
        return (found and found[0]) or b""

    def write(self, data: bytes) -> None:
        self._db.execute(_TOUCH, (self._name, secrets.randbits(63)))
        self._db.execute("UPDATE shelves SET sealed = ? WHERE name = ?", (data, self._name))
