"""The thread that writes to the database. Whatever queued up during one commit shares the next, and its flush."""

import asyncio
import contextlib
import threading
from collections.abc import Callable
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, Protocol, TypeVar

from uzda.types import StoreError

T = TypeVar("T")


class Unreachable(StoreError):
    """The database is busy or gone, through no fault of what was to be written."""


class Transactions(Protocol):
    def transact(self, work: Callable[[Any], None], flush: bool) -> None: ...

    def hurry(self) -> None: ...

    def close(self) -> None: ...


@dataclass(slots=True)
class _Job:
    work: Callable[[Any], Any]
    flush: bool
    waiter: asyncio.Future[None] | None
    failed: Callable[[Exception], None] | None = None
    done: bool = False
    result: Any = None
    error: Exception | None = None


class Writer:
    def __init__(self, db: Transactions) -> None:
        self._db = db
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="uzda-journal", daemon=True)
        self._thread.start()

    async def submit(self, work: Callable[[Any], T], flush: bool) -> T:
        """Runs `work` in a transaction. The caller must learn how that ended, so a cancellation waits for it."""
        loop, cancelled = asyncio.get_running_loop(), False
        self._jobs.put(job := _Job(work, flush, loop.create_future()))
        while not job.done:
            try:
                await job.waiter  # type: ignore[misc]
            except asyncio.CancelledError:
                job.waiter, cancelled = loop.create_future(), True
                self._db.hurry()
        if cancelled and (task := asyncio.current_task()):
            task.uncancel()
            task.cancel()  # it arrives at the next await
        if job.error:
            raise job.error
        return job.result  # type: ignore[no-any-return]

    async def ask(self, work: Callable[[Any], T]) -> T:
        """For work that changes nothing, and so may be left at any time."""
        self._jobs.put(job := _Job(work, False, waiter := asyncio.get_running_loop().create_future()))
        await waiter
        if job.error:
            raise job.error
        return job.result  # type: ignore[no-any-return]

    def post(self, work: Callable[[Any], object], failed: Callable[[Exception], None]) -> None:
        """From any thread, for work whose end nobody waits for."""
        self._jobs.put(_Job(work, False, None, failed))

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
        for loop in {job.waiter.get_loop() for job in jobs if job.waiter}:
            with contextlib.suppress(RuntimeError):  # the loop has closed, so nobody waits
                loop.call_soon_threadsafe(
                    _report, [job for job in jobs if job.waiter and job.waiter.get_loop() is loop]
                )
        return len(jobs) == len(queued)

    def _commit(self, jobs: list[_Job]) -> None:
        def work(db: Any) -> None:
            for job in jobs:
                job.result = job.work(db)

        try:
            self._db.transact(work, any(job.flush for job in jobs))
        except Exception as error:
            if len(jobs) == 1 or isinstance(error, Unreachable):
                for job in jobs:
                    job.error = error
                    if job.failed:
                        job.failed(error)
            else:  # one run's failure is not the others'
                self._commit(jobs[: len(jobs) // 2])
                self._commit(jobs[len(jobs) // 2 :])


def _report(jobs: list[_Job]) -> None:
    for job in jobs:
        job.done = True
        if job.waiter and not job.waiter.done():
            job.waiter.set_result(None)
