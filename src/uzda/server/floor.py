"""The runs that a server has at work. They belong to no request, so a client that leaves breaks nothing off."""

import asyncio
import logging
import time
from collections import Counter, defaultdict
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from math import ceil

from fastapi import HTTPException

from uzda.agent import Agent
from uzda.journal.events import Answered, Delta, Ended, Event, Said
from uzda.journal.journal import Busy, read
from uzda.run import desk
from uzda.run.driver import INTERRUPTED
from uzda.run.result import Result
from uzda.types import UsageError, UzdaError

log = logging.getLogger("uzda")
Work = Callable[..., Awaitable[Result]]
"""A method of an agent that lacks only `watch=`."""
_TICK, _RETRY, _PERIOD = 1, 60, 60


def busy(why: str, seconds: float, status: int = 429) -> HTTPException:
    return HTTPException(status, why, {"Retry-After": str(max(ceil(seconds), 1))})


@dataclass(eq=False)
class Job:
    run: str
    task: "asyncio.Future[Result]" = field(init=False)
    taken: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once something of it is on disk, or it is over."""


class Floor:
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
        self.on_end: Callable[[Result], None] = lambda _: None
        self.stirred = asyncio.Event()
        """Set when there may be a new alarm."""
        self._counts, self._until = Counter[str](), 0.0
        self._by_user: Counter[str | None] = Counter()
        self._followers: defaultdict[str, set[asyncio.Queue[Event]]] = defaultdict(set)
        self._put_off: dict[str, float] = {}

    def count(self, user: str) -> None:
        """Holds a caller to the rate."""
        if (now := time.monotonic()) >= self._until:
            self._counts, self._until = Counter(), now + _PERIOD
        self._counts[user] += 1
        if self._counts[user] > self.rate:
            raise busy(f"A caller may make {self.rate} requests a minute.", self._until - now)

    def just_over(self, user: str) -> bool:
        return self._counts[user] == self.rate + 1

    def admit(self, user: str) -> None:
        if self.closes:
            raise busy("The server is shutting down.", 5, 503)
        if len(self.jobs) >= self.most or self._by_user[user] >= max(self.most // 10, 1):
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
            for queue in self._followers.get(job.run, ()):
                queue.put_nowait(event)

        def end(task: "asyncio.Future[Result]") -> None:
            self.jobs.remove(job)
            self._by_user[user] -= 1
            if not self._by_user[user]:
                del self._by_user[user]
            error = None if task.cancelled() else task.exception()
            if (
                error and not isinstance(error, Busy) and (user is None or job.taken.is_set())
            ):  # nobody else hears of it
                self._put_off[job.run] = time.monotonic() + _RETRY
                log.error("Run %s: %s", job.run, error, exc_info=None if isinstance(error, UzdaError) else error)
            elif not error and not task.cancelled() and job.taken.is_set():
                self.on_end(task.result())
                self.stirred.set()
            job.taken.set()

        self.jobs.add(job := Job(run))
        self._by_user[user] += 1
        job.task = asyncio.ensure_future(work(watch=watch))
        job.task.add_done_callback(end)
        return job

    async def follow(self, run: str, after: int) -> AsyncGenerator[Event | None, None]:
        """Stored events, and deltas, until the run stands still. None comes with each second in which nothing did."""
        self._followers[run].add(queue := asyncio.Queue[Event]())
        try:
            still = (await read(self.store, run)).status != "running"
            while True:
                for event in await self.store.events(run, after):
                    after = event.seq
                    still = isinstance(event, Ended) or (still and event.kind not in ("said", "resumed"))
                    yield event
                if still or (self.closes and not self._has(run)):
                    return
                try:  # another process may have the run, and tells nobody
                    while isinstance(news := await asyncio.wait_for(queue.get(), _TICK), Delta):
                        yield news
                except TimeoutError:
                    if not await self.store.events(run, max(after - 1, 0)):
                        return  # it has been erased
                    yield None
        finally:
            self._followers[run].remove(queue)
            if not self._followers[run]:
                del self._followers[run]

    def _has(self, run: str) -> bool:
        return any(it.run == run for it in self.jobs)

    async def tend(self) -> None:
        """Resumes what a crash or a shutdown broke off, and from then on whatever falls due or loses its owner."""
        with suppress(UzdaError):  # the loop below reports a store that fails
            await self._resume_broken()
        while not self.closes:
            try:
                for agent in self.agents.values():
                    await self._resume(agent, await desk.due_runs(self.store, agent.name))
                    # Those whose owner lives are refused as busy.
                    await self._resume(agent, await self.store.runs(statuses=("running",), agent=agent.name))
            except UzdaError as error:
                log.error("Cannot look for runs that are due: %s", error)
            await asyncio.sleep(_TICK)

    async def _resume_broken(self) -> None:
        for agent in self.agents.values():
            for run in reversed(await self.store.runs(statuses=("failed",), agent=agent.name)):
                await asyncio.sleep(0)
                if (ended := (await read(self.store, run)).ended) and (ended.why or "").startswith(INTERRUPTED):
                    await self._resume(agent, [run])

    async def _resume(self, agent: Agent, runs: list[str]) -> None:
        self._put_off = {run: until for run, until in self._put_off.items() if until > time.monotonic()}
        skipped = {*self._put_off, *(it.run for it in self.jobs)} if runs else ()
        for run in (it for it in runs if it not in skipped):
            while self._by_user[None] >= max(self.most // 2, 1):  # the rest is left for callers
                await asyncio.sleep(0.05)
            if not self.closes:
                self.begin(None, partial(agent.resume, run), run)

    def close(self) -> None:
        self.closes = self.closes or time.monotonic() + self.grace

    async def drain(self) -> None:
        """What does not finish in time is journalled as interrupted, for the next start."""
        self.close()
        assert self.closes
        if tasks := [it.task for it in self.jobs]:
            await asyncio.wait(tasks, timeout=max(self.closes - time.monotonic(), 0))
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
