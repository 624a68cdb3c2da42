"""What a reader has worked out from the journal, kept for blocks of runs until one of those changes."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from operator import itemgetter

from uzda.journal.database import Database, Sql
from uzda.types import StoreError

BLOCK = 256
_IN_BLOCK = f"number BETWEEN ?1 * {BLOCK} AND ?1 * {BLOCK} + {BLOCK - 1}"
# Runs only grow, so the first two tell of any new event. The last tells a new run from a dropped one of its number.
_STAMP = f"""SELECT count(*) || ' ' || sum((SELECT max(seq) FROM events WHERE run = id)) || ' ' || max(touched)
             FROM runs WHERE {_IN_BLOCK}"""


class Tallies(Database):
    async def tallies(self, tally: Callable[[Iterable[bytes]], bytes], edition: int) -> list[bytes]:
        found, keeping = [], []
        for block in await self._column(f"SELECT DISTINCT number / {BLOCK} FROM runs ORDER BY 1"):
            body, stamp = await self._read(partial(self._tally, block, tally, edition))
            found.append(body)
            if stamp:
                keeping.append(asyncio.create_task(self._keep(block, edition, stamp, body)))
            await asyncio.sleep(0)  # runs of this process go on between blocks
        await asyncio.gather(*keeping)
        return found

    def _tally(
        self, block: int, tally: Callable[[Iterable[bytes]], bytes], edition: int, db: Sql
    ) -> tuple[bytes, str | None]:
        """With the block's stamp, if it had to be worked out."""
        (stamp,) = db.execute(_STAMP, [block]).fetchone()
        query = "SELECT body FROM tallies WHERE block = ? AND edition = ? AND stamp = ?"
        if kept := db.execute(query, (block, edition, stamp)).fetchone():
            return self._opened(kept[0], f"tally {block}"), None
        return tally(b"[%s]" % it for _, it in self._whole_runs(_IN_BLOCK, [block])(db)), stamp

    def _whole_runs(self, which: str, values: Sequence[object]) -> Callable[[Sql], Iterator[tuple[str, bytes]]]:
        def joined(db: Sql) -> Iterator[tuple[str, bytes]]:  # by the database, which saves a row in Python for each
            query = f"SELECT id, CAST(({self._JOINED}) AS BLOB) FROM runs WHERE {which} ORDER BY number"
            yield from db.execute(query, values)

        def opened(db: Sql) -> Iterator[tuple[str, bytes]]:
            assert self.seal
            query = f"SELECT id, body FROM runs JOIN events ON run = id WHERE {which} ORDER BY number, seq"
            open, runs = self.seal.open, groupby(db.execute(query, values), itemgetter(0))
            return ((run, b",".join([open(body, run) for _, body in rows])) for run, rows in runs)

        return opened if self.seal else joined

    async def _keep(self, block: int, edition: int, stamp: str, body: bytes) -> None:
        """Only if the block is still the same, or the counts of a run erased meanwhile would come back."""
        query = f"""INSERT INTO tallies SELECT ?1, ?2, ?3, ?4 WHERE ?3 = ({_STAMP})
                    ON CONFLICT (block) DO UPDATE SET edition = ?2, stamp = ?3, body = ?4"""
        row = block, edition, stamp, self.seal.close(body, f"tally {block}") if self.seal else body
        with suppress(StoreError):  # on a full disk the answer is still right
            await self._write(lambda db: db.execute(query, row).rowcount, flush=False)


def forget(db: Sql, runs: Iterable[str]) -> None:
    query = f"DELETE FROM tallies WHERE block = (SELECT number / {BLOCK} FROM runs WHERE id = ?)"
    db.executemany(query, [[run] for run in runs])
