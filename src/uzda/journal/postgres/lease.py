"""A process's right to its locks. It is renewed twice a second, and whoever finds it run out takes it away."""

import os
import secrets
import threading
import time
from contextlib import suppress

from uzda.journal.postgres.connection import Connection, Pool
from uzda.types import StoreError

SECONDS, _BEAT = 5, 0.5
# After a restart of the database, those who live get a moment to renew.
REAP = f"""DELETE FROM holders WHERE id IN (SELECT id FROM holders WHERE seen < now() - interval '{SECONDS} s'
           AND pg_postmaster_start_time() < now() - interval '2 s' FOR UPDATE SKIP LOCKED)"""
DOUBT = 86400
"""An attempt whose process was lost may only be frozen. It is taken to be under way for this many seconds."""
TIDY = (
    f"DELETE FROM locks WHERE holder IS NULL AND since < now() - interval '{DOUBT} s'",
    f"DELETE FROM writers WHERE at < now() - interval '{DOUBT} s'",
    # Nothing is known to leave such a run, but one that was left would wait for ever.
    """SELECT place(id, false) FROM runs WHERE status = 'running'
       AND NOT EXISTS (SELECT FROM locks WHERE name = runs.id)
       AND NOT EXISTS (SELECT FROM procrastinate_jobs WHERE procrastinate_jobs.id = job)""",
)


def _clock() -> float:
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))  # it runs on in a suspend


class Lease:
    def __init__(self, pool: Pool) -> None:
        self._pool, self.id, self.over = pool, secrets.randbits(63), threading.Event()
        self.mailed: set[str] = set()
        """The held runs that had mail at the last beat."""
        self._renewed = _clock()
        row = self.id, f"{os.uname().nodename} {os.getpid()}"
        pool.do(lambda db: db.execute("INSERT INTO holders VALUES (?, ?) ON CONFLICT DO NOTHING", row))
        threading.Thread(target=self._beat, name="uzda-lease", daemon=True).start()

    @property
    def sure(self) -> bool:
        """Whether it cannot have run out, by this machine's clock alone."""
        return not self.over.is_set() and _clock() < self._renewed + SECONDS - 1

    def renew(self, db: Connection) -> None:
        asked = _clock()
        renewed = db.execute("UPDATE holders SET seen = now() WHERE id = ?", [self.id])
        mailed = db.execute("SELECT run FROM mail JOIN locks ON name = run WHERE holder = ?", [self.id])
        if renewed.rowcount:
            self._renewed, self.mailed = max(asked, self._renewed), {run for (run,) in mailed}
        else:
            self.over.set()

    def _beat(self) -> None:
        while not self.over.wait(_BEAT):
            with suppress(StoreError):
                self._pool.do(self.renew, patience=0)

    def end(self) -> None:
        self.over.set()
        with suppress(StoreError):
            self._pool.do(lambda db: db.execute("DELETE FROM holders WHERE id = ?", [self.id]), patience=0)
