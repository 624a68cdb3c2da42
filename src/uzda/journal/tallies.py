"""What a reader has worked out from the journal, kept for blocks of runs until one of those changes."""

import asyncio
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import groupby
from operator import itemgetter

from uzda.journal.database import Database
from uzda.types import StoreError

BLOCK = 256
_IN_BLOCK = f"number BETWEEN ?1 * {BLOCK} AND ?1 * {BLOCK} + {BLOCK - 1}"
# Runs only grow, so the first two tell of any new event. The last tells a new run from a dropped one of its number.
_STAMP = f"""SELECT count(*) || ' ' || total((SELECT max(seq) FROM events WHERE run = id)) || ' ' || max(touched)
             FROM runs WHERE {_IN_BLOCK}"""


class Tallies(Database):
    async def tallies(self, tally: Callable[[Iterable[bytes]], bytes], edition: int) -> list[bytes]:
        found, keeping = [], []
        for block in self._column(f"SELECT DISTINCT number / {BLOCK} FROM runs ORDER BY 1"):
            body, stamp = self._read(partial(self._tally, block, tally, edition))
            found.append(body)
            if stamp:
                keeping.append(asyncio.create_task(self._keep(block, edition, stamp, body)))
            await asyncio.sleep(0)  # runs of this process go on between blocks
        await asyncio.gather(*keeping)
        return found

    def _tally(
        self, block: int, tally: Callable[[Iterable[bytes]], bytes], edition: int, db: sqlite3.Connection
    ) -> tuple[bytes, str | None]:
        """With the block's stamp, if it had to be worked out."""
        with db:
            db.execute("BEGIN")
            (stamp,) = db.execute(_STAMP, [block]).fetchone()
            query = "SELECT body FROM tallies WHERE block = ? AND edition = ? AND stamp = ?"
            if kept := db.execute(query, (block, edition, stamp)).fetchone():
                return self.seal.open(kept[0], f"tally {block}") if self.seal else kept[0], None
            return tally(b"[%s]" % it for it in self._runs(block, db)), stamp

    def _runs(self, block: int, db: sqlite3.Connection) -> Iterator[bytes]:
        if not self.seal:  # joining a run's events in SQLite saves a row in Python for each
            joined = "SELECT group_concat(body) FROM (SELECT body FROM events WHERE run = id ORDER BY seq)"
            return (it for (it,) in db.execute(f"SELECT CAST(({joined}) AS BLOB) FROM runs WHERE {_IN_BLOCK}", [block]))
        query = f"SELECT id, body FROM runs JOIN events ON run = id WHERE {_IN_BLOCK} ORDER BY number, seq"
        opened, runs = self.seal.open, groupby(db.execute(query, [block]), itemgetter(0))
        return (b",".join([opened(body, run) for _, body in rows]) for run, rows in runs)

    async def _keep(self, block: int, edition: int, stamp: str, body: bytes) -> None:
        """Only if the block is still the same, or the counts of a run erased meanwhile would come back."""
        query = f"INSERT OR REPLACE INTO tallies SELECT ?1, ?2, ?3, ?4 WHERE ?3 = ({_STAMP})"
        row = block, edition, stamp, self.seal.close(body, f"tally {block}") if self.seal else body
        with suppress(StoreError):  # on a full disk the answer is still right
            await self._write(lambda db: db.execute(query, row).rowcount, flush=False)


def forget(db: sqlite3.Connection, runs: Iterable[str]) -> None:
    query = f"DELETE FROM tallies WHERE block = (SELECT number / {BLOCK} FROM runs WHERE id = ?)"
    db.executemany(query, [[run] for run in runs])
