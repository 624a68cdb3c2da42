"""When a request may go: back-off, and the rate limit and circuit breaker that all runs of the process share."""

import asyncio
import logging
import random
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from time import monotonic
from typing import TypeVar

from uzda.models.trouble import Trouble

T = TypeVar("T")
TRIES = 4
FIRST_PAUSE = 0.4
MAX_PAUSE = 60
MAX_SHUT = 3600
TRIP = 3
COOL_DOWN = 30


class Lock:
    """As `asyncio.Lock`, but for the tasks of any event loop in any thread."""

    def __init__(self) -> None:
        self._held: dict[None, Future[None]] = {}

    async def __aenter__(self) -> None:
        mine: Future[None] = Future()
        mine.set_running_or_notify_cancel()  # so that a waiter that is cancelled leaves it alone
        while (held := self._held.setdefault(None, mine)) is not mine:
            await asyncio.wrap_future(held)

    async def __aexit__(self, *_: object) -> None:
        self._held.pop(None).set_result(None)


class Traffic:
    """The requests to one model at one URL.

    After `TRIP` replies in a row have used up their tries, it is `down`. Then one request at a time goes, with one
    try, and those that waited for it share its failure. So an outage fails fast, and its end is seen at once.
    """

    def __init__(self) -> None:
        self._booking = threading.Lock()
        self._probing = Lock()
        self._next_slot = self._paused_until = self._failed_at = 0.0
        self._failures = 0

    @property
    def down(self) -> bool:
        return self._failures >= TRIP and monotonic() < self._failed_at + COOL_DOWN

    async def send(self, attempt: Callable[[], Awaitable[T]], rate: int | None) -> T:
        if (left := self._paused_until - monotonic()) > MAX_PAUSE:
            raise Trouble(f"it has asked not to be called for another {left:.0f} s", 429)
        if self.down:
            before = self._failures
            async with self._probing:
                if self._failures > before:
                    raise Trouble(f"it is down, as the last {self._failures} requests to it have failed")
                if self._failures:
                    return await self._retry(attempt, rate, tries=1)
        return await self._retry(attempt, rate, TRIES)

    async def _retry(self, attempt: Callable[[], Awaitable[T]], rate: int | None, tries: int) -> T:
        backoff = FIRST_PAUSE
        while True:
            await self._wait_for_turn(rate)
            try:
                result = await attempt()
            except Trouble as trouble:
                if not trouble.passing:
                    self._failures = 0  # it has answered
                    raise
                pause = trouble.retry_after or backoff * random.uniform(0.75, 1.25)
                if trouble.status == 429:
                    self._paused_until = max(self._paused_until, monotonic() + min(pause, MAX_SHUT))
                tries, backoff = tries - 1, backoff * 2
                if not tries or pause > MAX_PAUSE:
                    self._failures, self._failed_at = self._failures + 1, monotonic()
                    raise
                if pause > 3:
                    logging.getLogger("uzda").info("The model server is busy. Trying again in %g s.", pause)
                await asyncio.sleep(pause)
            else:
                self._failures = 0
                return result

    async def _wait_for_turn(self, rate: int | None) -> None:
        while True:
            with self._booking:
                now = monotonic()
                slot = max(now, self._next_slot, self._paused_until)
                self._next_slot = slot + (60 / rate if rate else 0)
            try:
                if slot > now:
                    await asyncio.sleep(slot - now)
            except asyncio.CancelledError:  # a request that never goes must not hold up later ones
                with self._booking:
                    self._next_slot -= 60 / rate if rate else 0
                raise
            if self._paused_until <= slot:  # else a pause has begun meanwhile
                return


_shared: dict[tuple[str, str], Traffic] = {}


def traffic(url: str, model: str) -> Traffic:
    """By model as well as URL: providers limit each one apart, and one may be overloaded while the next is well."""
    return _shared.setdefault((url, model), Traffic())
