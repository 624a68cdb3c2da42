"""Keyword search in English and Russian: words are stemmed here, and ranked by SQLite's BM25."""

import re
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence

import Stemmer

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_A-Za-z]+")  # getHTTPStatus_code is four words
MAX_TERMS = 200


class Keywords:
    """An index in memory. Each document has one text for each weight."""

    def __init__(self, documents: Iterable[Sequence[str]], weights: Sequence[float]) -> None:
        self._english, self._russian = Stemmer.Stemmer("english"), Stemmer.Stemmer("russian")
        self._using = threading.Lock()
        self._rank = f"bm25(words, {', '.join(map(str, weights))})"
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.execute(f"CREATE VIRTUAL TABLE words USING fts5({', '.join(f'c{i}' for i in range(len(weights)))})")
        rows = ([" ".join(self._stems(text)) for text in texts] for texts in documents)
        self._db.executemany(f"INSERT INTO words VALUES ({', '.join('?' * len(weights))})", rows)

    def _stems(self, text: str) -> Iterator[str]:
        for word in _WORD.findall(text):
            yield (self._english if word.isascii() else self._russian).stemWord(word.lower())

    def search(self, query: str) -> list[int]:
        """The numbers of the documents that share a word with `query`, the best first."""
        with self._using:
            if not (terms := list(dict.fromkeys(self._stems(query)))[:MAX_TERMS]):
                return []
            wanted = " OR ".join(f'"{term}"' for term in terms)  # only letters, so never query syntax
            rows = self._db.execute(f"SELECT rowid - 1 FROM words WHERE words MATCH ? ORDER BY {self._rank}", [wanted])
            return [number for (number,) in rows]
