"""The runs that a server has at work. They belong to no request, so a client that leaves breaks nothing off."""

import asyncio
import logging
import time
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import ceil

from fastapi import HTTPException

from uzda.agent import Agent
from uzda.journal.events import Answered, Delta, Ended, Event, Said
from uzda.journal.journal import Busy, read_many
from uzda.run.driver import INTERRUPTED
from uzda.run.result import Result
from uzda.types import UsageError, UzdaError

log = logging.getLogger("uzda")
Work = Callable[..., Awaitable[Result]]
"""A method of an agent that lacks only `watch=`."""
TICK, _PERIOD = 1, 60


def busy(why: str, seconds: float, status: int = 429) -> HTTPException:
    return HTTPException(status, why, {"Retry-After": str(max(ceil(seconds), 1))})


@dataclass(eq=False)
class Job:
    run: str
    task: "asyncio.Future[Result]" = field(init=False)
    taken: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once something of it is on disk, or it is over."""
    waiters: int = 0


class Floor(ABC):
    def __init__(self, agents: Sequence[Agent], most: int, rate: int, grace: float) -> None:
        self.agents, self.store = {it.name: it for it in agents}, agents[0].store
        if len(self.agents) < len(agents):
            raise UsageError(f"Two agents are called '{Counter(it.name for it in agents).most_common()[0][0]}'.")
        self.most, self.rate, self.grace = most, rate, grace
        self.url = ""
        """Where people reach the server, for links."""
        layers = (it for agent in agents for terms in agent.binding.terms.team.values() for it in terms.layers)
        self.sayings = {guard.say for it in layers for _, _, guard in it.guards.each() if guard.say}
        self.jobs: set[Job] = set()
        self.closes: float | None = None
        self.closing = asyncio.Event()
        self.on_end: Callable[[Result], None] = lambda _: None
        self.stirred = asyncio.Event()
        """Set when there may be a new alarm."""
        self._counts, self._until = Counter[str](), 0.0
        self._by_user: Counter[str | None] = Counter()
        self._followers: defaultdict[str, set[asyncio.Queue[Event]]] = defaultdict(set)
        self._over = False

    def count(self, user: str) -> None:
        """Holds a caller to the rate."""
        if (now := time.monotonic()) >= self._until:
            self._counts, self._until = Counter(), now + _PERIOD
        self._counts[user] += 1
        if self._counts[user] > self.rate:
            raise busy(f"A caller may make {self.rate} requests a minute.", self._until - now)

    def just_over(self, user: str) -> bool:
        return self._counts[user] == self.rate + 1

    @property
    def load(self) -> int:
        return len(self.jobs)

    def admit(self, user: str) -> None:
        if self.closes:
            raise busy("The server is shutting down.", 5, 503)
        if self.load >= self.most or self._by_user[user] >= max(self.most // 10, 1):
            raise busy("There are too many runs at work. Nothing was done.", 1)

    async def submit(self, user: str, work: Work, run: str = "", *, says: bool = False) -> Job:
        """Returns once the work, or the message that it `says`, would outlive a crash. A refusal is raised."""
        self.admit(user)
        await (job := self.begin(user, work, run, says=says)).taken.wait()
        if job.task.cancelled():
            raise busy("The server is shutting down.", 5, 503)
        if job.task.done():
            job.run = job.task.result().run
        return job

    def begin(self, user: str | None, work: Work, run: str, *, says: bool = False) -> Job:
        def watch(event: Event) -> None:
            heard = isinstance(event, Said) or (
                isinstance(event, Answered) and event.by == user and event.verdict == "answered"
            )
            if event.seq and (heard or not says):
                job.run = event.run
                job.taken.set()
            self._spread(job.run, event)

        def end(task: "asyncio.Future[Result]") -> None:
            self.jobs.remove(job)
            self._by_user[user] -= 1
            if not self._by_user[user]:
                del self._by_user[user]
            error = None if task.cancelled() else task.exception()
            unheard = user is None or job.taken.is_set()
            if error and unheard and not isinstance(error, Busy) and not self._over:
                self._failed(job.run)
                log.error("Run %s: %s", job.run, error, exc_info=None if isinstance(error, UzdaError) else error)
            elif not error and not task.cancelled() and job.taken.is_set():
                self._count_stop(user, task.result())
            job.taken.set()

        self.jobs.add(job := Job(run))
        self._by_user[user] += 1
        job.task = asyncio.ensure_future(work(watch=watch))
        job.task.add_done_callback(end)
        return job

    def _count_stop(self, user: str | None, result: Result) -> None:
        self.on_end(result)
        self.stirred.set()

    def _failed(self, run: str) -> None:
        return None

    def _spread(self, run: str, event: Event) -> None:
        for queue in self._followers.get(run, ()):
            queue.put_nowait(event)

    @contextmanager
    def _news(self, run: str) -> Iterator["asyncio.Queue[Event]"]:
        self._followers[run].add(queue := asyncio.Queue[Event]())
        try:
            yield queue
        finally:
            self._followers[run].remove(queue)
            if not self._followers[run]:
                del self._followers[run]

    async def follow(self, run: str, after: int) -> AsyncGenerator[Event | None, None]:
        """Stored events, and deltas, until the run stands still. None comes with each second in which nothing did."""
        with self._news(run) as queue:
            still = await self.store.status(run) != "running"
            while True:
                for event in await self.store.events(run, after):
                    after = event.seq
                    still = isinstance(event, Ended) or (still and event.kind not in ("said", "resumed"))
                    yield event
                if still or (self.closes and not self._has(run)):
                    return
                try:  # another process may have the run, and tells nobody
                    while isinstance(news := await asyncio.wait_for(queue.get(), TICK), Delta):
                        yield news
                except TimeoutError:
                    if not await self.store.status(run):
                        return  # it has been erased
                    yield None

    def _has(self, run: str) -> bool:
        return any(it.run == run for it in self.jobs)

    @abstractmethod
    async def tend(self) -> None:
        """Carries on whatever falls due or loses its owner, rings the alarms, and listens to the bots."""

    async def _broken_off(self) -> AsyncIterator[tuple[Agent, str]]:
        """The runs that a shutdown has interrupted."""
        for agent in self.agents.values():
            failed = await self.store.runs(statuses=("failed",), agent=agent.name)
            async for ledger in read_many(self.store, failed[::-1]):
                if ledger.ended and (ledger.ended.why or "").startswith(INTERRUPTED):
                    yield agent, ledger.run

    def close(self) -> None:
        self.closes = self.closes or time.monotonic() + self.grace
        self.closing.set()

    async def drain(self) -> None:
        self.close()
        assert self.closes
        if tasks := [it.task for it in self.jobs]:
            await asyncio.wait(tasks, timeout=max(self.closes - time.monotonic(), 0))
        if self.jobs:
            await self._break_off()

    async def _break_off(self) -> None:
        """What has not finished in time is journalled as interrupted, for the next start."""
        self._over = True
        for task in (tasks := [it.task for it in self.jobs]):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
