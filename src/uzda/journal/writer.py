"""The thread that writes to SQLite. Whatever queued up during one commit shares the next, and its flush."""

import asyncio
import contextlib
import sqlite3
import threading
from collections.abc import Callable
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(slots=True)
class _Job:
    work: Callable[[sqlite3.Connection], Any]
    flush: bool
    waiter: asyncio.Future[None]
    done: bool = False
    result: Any = None
    error: Exception | None = None


class Writer:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._flushing: bool | None = None
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="uzda-journal", daemon=True)
        self._thread.start()

    async def submit(self, work: Callable[[sqlite3.Connection], T], flush: bool) -> T:
        """Runs `work` in a transaction. The caller must learn how that ended, so a cancellation waits for it."""
        loop, cancelled = asyncio.get_running_loop(), False
        self._jobs.put(job := _Job(work, flush, loop.create_future()))
        while not job.done:
            try:
                await job.waiter
            except asyncio.CancelledError:
                job.waiter, cancelled = loop.create_future(), True
        if cancelled and (task := asyncio.current_task()):
            task.uncancel()
            task.cancel()  # it arrives at the next await
        if job.error:
            raise job.error
        return job.result  # type: ignore[no-any-return]

    def close(self) -> None:
        self._jobs.put(None)
        if self._thread is not threading.current_thread():
            self._thread.join(5)

    def _serve(self) -> None:
        while self._round():
            pass
        self._db.close()

    def _round(self) -> bool:
        queued = [self._jobs.get()]
        queued += [self._jobs.get() for _ in range(self._jobs.qsize())]
        jobs = [job for job in queued if job]
        if jobs:
            self._commit(jobs)
        for loop in {job.waiter.get_loop() for job in jobs}:
            with contextlib.suppress(RuntimeError):  # the loop has closed, so nobody waits
                loop.call_soon_threadsafe(_report, [job for job in jobs if job.waiter.get_loop() is loop])
        return len(jobs) == len(queued)

    def _commit(self, jobs: list[_Job]) -> None:
        db, flush = self._db, any(job.flush for job in jobs)
        try:
            if flush != self._flushing:
                db.execute(f"PRAGMA synchronous = {'FULL' if flush else 'NORMAL'}")
                self._flushing = flush
            with db:
                db.execute("BEGIN IMMEDIATE")
                for job in jobs:
                    job.result = job.work(db)
        except Exception as error:
            if len(jobs) == 1 or getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY":
                for job in jobs:
                    job.error = error
            else:  # one run's failure is not the others'
                self._commit(jobs[: len(jobs) // 2])
                self._commit(jobs[len(jobs) // 2 :])


def _report(jobs: list[_Job]) -> None:
    for job in jobs:
        job.done = True
        if not job.waiter.done():
            job.waiter.set_result(None)
