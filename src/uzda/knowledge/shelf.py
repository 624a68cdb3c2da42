"""The retrieval core: a shelf of texts, found by their words and their vectors.

Each set of documents, each user's memory and each team's has a shelf of its own, so no query can reach another's.
Entries come in groups, such as the chunks of one document. A group is what a search may or may not see.
"""

import asyncio
import sqlite3
import threading
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from uzda.data import encode
from uzda.journal.database import Sql
from uzda.journal.migrations import migrate
from uzda.knowledge.words import stemmed, terms
from uzda.types import StoreError

if TYPE_CHECKING:
    from uzda.knowledge.vectors import Vectors

T = TypeVar("T")
BITS = 20
"""An entry's id is its group's, followed by this many bits for its number in the group."""
DEPTH = 100
TABLES = """
    CREATE VIRTUAL TABLE words USING fts5(name, text, more, tokenize = ascii);
    CREATE TABLE vectors (number INTEGER PRIMARY KEY AUTOINCREMENT, entry INTEGER NOT NULL UNIQUE,
                          model TEXT NOT NULL, vector BLOB NOT NULL);
"""
"""Part of the first format of every shelf. Never edit it."""


class Vector(NamedTuple):
    model: str
    data: bytes


class Query(NamedTuple):
    text: str
    vector: Vector | None = None


class Shelf(ABC):
    """Its other methods belong inside `transact` or `alone`."""

    name: str
    db: Sql
    memo: dict[object, Any]
    """What its owner has worked out from it. Any write, by any process, empties it."""

    async def transact(self, work: Callable[[], T], *, writes: bool = False) -> T:
        return await asyncio.to_thread(self.alone, work, writes=writes)

    @abstractmethod
    def alone(self, work: Callable[[], T], *, writes: bool = False) -> T:
        """Does `work` in a transaction, on this thread."""

    def in_bulk(self) -> AbstractContextManager[None]:
        """Many writes follow, by the one who holds the lock for them. The next transaction after them saves them."""
        return nullcontext()

    def put(self, entry: int, name: str, text: str, more: str = "", vector: Vector | None = None) -> None:
        self.db.execute(
            "INSERT INTO words (rowid, name, text, more) VALUES (?, ?, ?, ?)",
            (entry, stemmed(name), stemmed(text), stemmed(more)),
        )
        if vector:
            self.put_vector(entry, vector)

    @abstractmethod
    def put_vector(self, entry: int, vector: Vector) -> None: ...

    @abstractmethod
    def vectors(self, first: int, last: int) -> Iterator[tuple[int, Vector]]: ...

    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def counter(self) -> int:
        """The last number that it gave to a memory or a version. None is given twice."""

    @abstractmethod
    def count_from(self, table: str, number: int) -> None: ...

    def drop(self, group: int) -> None:
        self.db.execute("DELETE FROM words WHERE rowid BETWEEN ? AND ?", span(group))
        self.db.execute("DELETE FROM vectors WHERE entry BETWEEN ? AND ?", span(group))

    @abstractmethod
    def scrub(self) -> None:
        """Leaves no trace of dropped entries."""

    def rank(self, query: Query, among: Sequence[int], weights: Sequence[float] = (1, 1, 1)) -> dict[int, float]:
        """Scores from 0 to 1 for the best entries of the groups `among`. No other group takes part."""
        lists = [_scaled(self._by_words(query.text, among, weights), floor=0)]
        if query.vector:
            nearest = self._nearest(query.vector, among)
            lists.append(_scaled(nearest, floor=nearest[-1][1] - 0.1 if nearest else 0))
        fused: defaultdict[int, float] = defaultdict(float)
        for scores in lists:
            for entry, score in scores:
                fused[entry] += score / len(lists)
        return fused

    @abstractmethod
    def _by_words(self, text: str, among: Sequence[int], weights: Sequence[float]) -> list[tuple[int, float]]: ...

    @abstractmethod
    def _nearest(self, vector: Vector, among: Sequence[int]) -> list[tuple[int, float]]: ...


class SqliteShelf(Shelf):
    db: sqlite3.Connection

    def __init__(self, path: Path | None = None, formats: Sequence[str] = (TABLES,)) -> None:
        self.name, self.memo = str(path), {}
        self._using = threading.RLock()
        self._vectors: Vectors | None = None
        self._seen, self._stained = 0, False
        self.db = sqlite3.connect(path or ":memory:", timeout=60, isolation_level=None, check_same_thread=False)
        self.db.execute("PRAGMA secure_delete = ON")
        self.db.execute("PRAGMA mmap_size = 1073741824")
        migrate(self.db, formats, path)

    def __del__(self) -> None:
        if db := getattr(self, "db", None):
            db.close()

    def alone(self, work: Callable[[], T], *, writes: bool = False) -> T:
        with self._using:
            try:
                with self.db:
                    self.db.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                    if (version := self.db.execute("PRAGMA data_version").fetchone()[0]) != self._seen or writes:
                        self._seen, self.memo = version, {}
                    result = work()
                if self._stained:  # pages that were split keep copies of what has since been deleted
                    self._stained = False
                    self.db.execute("VACUUM")
                return result
            except sqlite3.Error as error:
                raise StoreError(f"Cannot use {self.name}: {error}.") from error

    def put_vector(self, entry: int, vector: Vector) -> None:
        self.db.execute("REPLACE INTO vectors VALUES (NULL, ?, ?, ?)", (entry, *vector))

    def vectors(self, first: int, last: int) -> Iterator[tuple[int, Vector]]:
        rows = self.db.execute("SELECT entry, model, vector FROM vectors WHERE entry BETWEEN ? AND ?", (first, last))
        return ((entry, Vector(*vector)) for entry, *vector in rows)

    def size(self) -> int:
        return int(self.db.execute("SELECT count(*) FROM words_docsize").fetchone()[0])

    def counter(self) -> int:
        return self.db.execute("SELECT max(seq) FROM sqlite_sequence WHERE name != 'vectors'").fetchone()[0] or 0

    def count_from(self, table: str, number: int) -> None:
        self.db.execute("DELETE FROM sqlite_sequence WHERE name = ?", [table])
        self.db.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, number))

    def scrub(self) -> None:
        """The words of dropped entries stay in the index's pages until those are merged."""
        self.db.execute("INSERT INTO words (words) VALUES ('optimize')")
        self._stained = True

    def _nearest(self, vector: Vector, among: Sequence[int]) -> list[tuple[int, float]]:
        from uzda.knowledge.vectors import Vectors

        if not self._vectors or self._vectors.model != vector.model:
            self._vectors = Vectors(vector.model)
        return self._vectors.nearest(self.db, vector.data, among)

    def _by_words(self, text: str, among: Sequence[int], weights: Sequence[float]) -> list[tuple[int, float]]:
        if not (wanted := " OR ".join(f'"{term}"' for term in terms(text))):
            return []
        return self.db.execute(
            f"""SELECT rowid, -bm25(words, ?, ?, ?) FROM words
                WHERE words MATCH ? AND rowid >> {BITS} IN (SELECT value FROM json_each(?))
                ORDER BY 2 DESC, 1 LIMIT {DEPTH}""",
            (*weights, wanted, encode(among).decode()),
        ).fetchall()


def span(group: int) -> tuple[int, int]:
    return group << BITS, (group + 1 << BITS) - 1


def _scaled(ranked: list[tuple[int, float]], floor: float) -> list[tuple[int, float]]:
    """Scores keep their distances, which ranks would lose. A full list is measured from its last."""
    low = ranked[-1][1] if len(ranked) == DEPTH and ranked[-1][1] < ranked[0][1] else floor
    return [(entry, (score - low) / (ranked[0][1] - low)) for entry, score in ranked]


class Keywords:
    """A fixed list of things, each with a name, a text and more words. It is searched the same on every replay."""

    def __init__(self, things: Iterable[Sequence[str]]) -> None:
        self._shelf, listed = SqliteShelf(), list(things)
        self._all = list(range(len(listed)))

        def fill() -> None:
            for number, (name, text, more) in enumerate(listed):
                self._shelf.put(number << BITS, name, text, more)

        self._shelf.alone(fill, writes=True)

    def search(self, query: str, among: Sequence[int] | None = None) -> list[int]:
        """The numbers of those that share a word with `query`, the best first."""
        ranked = partial(self._shelf.rank, Query(query), self._all if among is None else among, (3, 2, 1))
        return [entry >> BITS for entry in self._shelf.alone(ranked)]
