"""A floor on SQLite. With no queue to tell it, it looks each second for the runs and alarms that are due."""

import asyncio
import time
from contextlib import suppress
from functools import partial

from uzda.agent import Agent
from uzda.journal.alarms import Alarm
from uzda.run import desk
from uzda.server.channels import clock, telegram
from uzda.server.floor import TICK, Floor, log
from uzda.types import StoreError, UzdaError

_RETRY = 60


class Solo(Floor):
    _put_off: dict[str, float] = {}

    def _failed(self, run: str) -> None:
        self._put_off = self._put_off | {run: time.monotonic() + _RETRY}

    async def tend(self) -> None:
        async with asyncio.TaskGroup() as group:
            for chore in (self._tend_runs(), self._tend_alarms(group), telegram.listen_to_all(self)):
                group.create_task(chore)

    async def _tend_runs(self) -> None:
        """Resumes what a crash or a shutdown broke off, and from then on whatever falls due or loses its owner."""
        with suppress(UzdaError):  # the loop below reports a store that fails
            async for agent, run in self._broken_off():
                await self._resume(agent, [run])
        while not self.closes:
            try:
                for agent in self.agents.values():
                    await self._resume(agent, await desk.due_runs(self.store, agent.name))
                    # Those whose owner lives are refused as busy.
                    await self._resume(agent, await self.store.runs(statuses=("running",), agent=agent.name))
            except UzdaError as error:
                log.error("Cannot look for runs that are due: %s", error)
            await asyncio.sleep(TICK)

    async def _resume(self, agent: Agent, runs: list[str]) -> None:
        self._put_off = {run: until for run, until in self._put_off.items() if until > time.monotonic()}
        skipped = {*self._put_off, *(it.run for it in self.jobs)} if runs else ()
        for run in (it for it in runs if it not in skipped):
            while self._by_user[None] >= max(self.most // 2, 1):  # the rest is left for callers
                await asyncio.sleep(0.05)
            if not self.closes:
                self.begin(None, partial(agent.resume, run), run)

    async def _tend_alarms(self, group: asyncio.TaskGroup) -> None:
        lanes: set[str] = set()
        while not self.closes:
            self.stirred.clear()
            found: dict[str, list[Alarm]] = {}
            with suppress(StoreError):  # the look for runs reports it
                for name in self.agents:
                    for alarm in await self.store.alarms(agent=name, before=time.time(), limit=5 * clock.AT_ONCE):
                        found.setdefault(alarm.lane or alarm.key, []).append(alarm)
            for lane, due in found.items():
                if lane not in lanes and len(lanes) < clock.AT_ONCE:
                    lanes.add(lane)
                    group.create_task(self._ring(lane, due, lanes))
            await asyncio.sleep(0.02)
            with suppress(TimeoutError):
                await asyncio.wait_for(self.stirred.wait(), TICK)

    async def _ring(self, lane: str, due: list[Alarm], lanes: set[str]) -> None:
        try:
            if release := await self.store.hold(f"alarm {lane}"):
                try:
                    for alarm in due:  # unless it has been cancelled meanwhile, or another process has rung it
                        for still in await self.store.alarms(key=alarm.key, before=time.time()):
                            await clock.ring(self, still)
                    self.stirred.set()
                finally:
                    release()
        except StoreError as error:
            log.error("%s", error)
        finally:
            lanes.remove(lane)
