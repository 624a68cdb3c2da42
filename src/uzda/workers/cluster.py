"""A floor among many. What its callers ask for is placed, and what is placed anywhere may be worked on here."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from functools import partial

from uzda.agent import Agent
from uzda.journal.events import Delta, Ended, Event
from uzda.journal.journal import Busy, Watch, read
from uzda.journal.postgres import PostgresStore
from uzda.run.result import Result
from uzda.server.channels import clock, telegram
from uzda.server.floor import Floor, Job, Work
from uzda.types import StoreError, UzdaError
from uzda.workers import jobs
from uzda.workers.placed import Placed
from uzda.workers.wire import LONGEST_TEXT, Wire

_WANTED = 3  # seconds for which one word of interest holds


class Cluster(Floor):
    store: PostgresStore

    def __init__(self, agents: Sequence[Agent], most: int, rate: int, grace: float, *, works: bool) -> None:
        self._placed = {it.name: Placed.of(it) for it in agents}
        super().__init__([self._placed[it.name] for it in agents], most, rate, grace)
        self._works, self._wire = works, Wire(self.store, self._hear)
        self._watched: Counter[str] = Counter()
        self._wanted: dict[str, float] = {}
        self._taking: asyncio.Future[None] | None = None

    # For callers

    @property
    def load(self) -> int:
        return len(self.jobs) - self._by_user[None]

    def begin(self, user: str | None, work: Work, run: str, *, says: bool = False) -> Job:
        async def elsewhere(watch: Watch) -> Result:
            try:
                result = await work(watch=watch)
            except Busy:
                if says:
                    raise
                result = Result(await read(self.store, run))  # a worker has been quicker
            else:
                if result.status != "running":
                    return result
            job.run = result.run
            job.taken.set()
            return await self._stopped(job)

        return (job := super().begin(user, elsewhere, run, says=says))

    async def _stopped(self, job: Job) -> Result:
        with self._news(run := job.run) as news:
            while not self.closes or job.waiters or run in self._watched:
                if await self.store.status(run) != "running":
                    ledger = await read(self.store, run)
                    if ledger.status == "failed" or not ledger.due:
                        return Result(ledger)
                with suppress(TimeoutError):  # the word may have been lost, or the run be in a program that sends none
                    async with asyncio.timeout(_WANTED):
                        while not isinstance(await news.get(), Ended):
                            pass
        return Result(await read(self.store, run))

    def _count_stop(self, user: str | None, result: Result) -> None:
        if user is None:
            self.on_end(result)

    # Events

    async def follow(self, run: str, after: int) -> AsyncGenerator[Event | None, None]:
        self._watched[run] += 1
        self._wire.send("want", run)
        try:
            async with aclosing(super().follow(run, after)) as events:
                async for event in events:
                    yield event
        finally:
            self._watched[run] -= 1
            if not self._watched[run]:
                del self._watched[run]

    def _spread(self, run: str, event: Event) -> None:
        super()._spread(run, event)
        if isinstance(event, Ended) or (run in self._wanted and not isinstance(event, Delta)):
            self._wire.send(event.kind, run)
        elif isinstance(event, Delta) and run in self._wanted:
            for at in range(0, len(event.text or " "), LONGEST_TEXT):
                self._wire.send("delta", run, event.step, event.text and event.text[at : at + LONGEST_TEXT])

    def _hear(self, kind: str, run: str, step: str = "", text: str | None = None) -> None:
        """But for a delta, it is only a sign to look at the journal."""
        if kind == "want":
            self._wanted[run] = time.monotonic() + _WANTED
        else:
            sign = Ended("done") if kind == "ended" else Event()
            super()._spread(run, Delta(text, run=run, step=step) if kind == "delta" else sign)

    async def _keep_wanting(self) -> None:
        while True:
            await asyncio.sleep(1)
            self._wanted = {run: until for run, until in self._wanted.items() if until > time.monotonic()}
            for run in self._watched:
                self._wire.send("want", run)

    # As a worker

    async def tend(self) -> None:
        places = max(self.most // len(self.agents), 1)
        tasks: dict[str, tuple[jobs.Handler, int]] = {"ring": (self._ring, clock.AT_ONCE)}
        tasks |= {"carry": (self._carry, places)} if self._works else {}
        async with asyncio.TaskGroup() as group:
            for chore in (
                self._wire.talk(),
                self._wire.listen(),
                self._keep_wanting(),
                self._place_broken(),
                telegram.listen_to_all(self),
            ):
                group.create_task(chore)
            self._taking = group.create_task(jobs.work(self.store, [*self.agents], tasks))

    async def _place_broken(self) -> None:
        with suppress(UzdaError):  # another worker is at it too, say
            async for agent, run in self._broken_off():
                with suppress(Busy):
                    await agent.resume(run)

    async def _carry(self, agent: str, run: str, _: int) -> None:
        job = super().begin(None, partial(self._placed[agent].take_up, run), run)
        await asyncio.wait([job.task])
        if not job.task.cancelled() and isinstance(error := job.task.exception(), StoreError):
            raise error  # it may never have owned the run, and then nothing else would place it again

    async def _ring(self, agent: str, key: str, job: int) -> None:
        if not (release := await self.store.hold(f"alarm {key}")):
            raise Busy(key)
        try:
            if await self.store.pool.ask("SELECT 1 FROM alarms WHERE key = ? AND job = ?", key, job):
                for alarm in await self.store.alarms(key=key):
                    await clock.ring(self, alarm)
        finally:
            release()

    async def drain(self) -> None:
        if self._taking:
            self._taking.cancel()
        await super().drain()
        if self._taking:
            await asyncio.wait([self._taking], timeout=2)

    async def _break_off(self) -> None:
        """Their runs are not journalled as interrupted, but go straight to other workers."""
        await asyncio.to_thread(self.store.let_go)
        await super()._break_off()
