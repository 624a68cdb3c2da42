"""A caller of the server who talks to one agent, and speaks only in runs of their own."""

import asyncio
import time
from base64 import b64decode
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from typing import Any

from fastapi import HTTPException, Request
from fastapi.responses import StreamingResponse

from uzda.data import encode
from uzda.journal.events import Verdict
from uzda.run.result import Result
from uzda.server.floor import Job
from uzda.server.protocols.telling import at_rest
from uzda.server.visit import Visit
from uzda.types import Json, UsageError

_WAIT = 540  # OpenAI's SDK gives up after 600
PULSE = b":\n\n"
"""Keeps a proxy from closing a stream in which nothing happens."""


class Guest:
    def __init__(self, request: Request, agent: str, wait: float = _WAIT, **options: Any) -> None:
        """`options` go with each message."""
        self.visit, self._deadline, self.options = Visit.of(request), time.monotonic() + wait, options
        self.agent, self.user = self.visit.agent(agent), self.visit.caller.user
        self.sayings = self.visit.floor.sayings

    @property
    def wait(self) -> float:
        return max(self._deadline - time.monotonic(), 0)

    async def look(self, run: str) -> Result:
        agent, ledger = await self.visit.run(run, own=True)
        if agent is not self.agent:
            raise HTTPException(404, "There is no such run.")
        return Result(ledger)

    async def begin(self, text: str, **options: Any) -> Job:
        return await self.visit.say(self.agent, text, **self.options, **options)

    async def say(self, text: str, **options: Any) -> Result:
        return await self.visit.outcome(await self.begin(text, **options), self.wait)

    async def decide(self, id: str, verdict: Verdict) -> Result:
        return await self.visit.outcome(await self.visit.decide(id, verdict), self.wait)

    async def retry(self, result: Result) -> Job | None:
        """These protocols have no word for resuming, so asking again after a failure does it."""
        if result.status != "failed":
            return None
        return await self.visit.floor.submit(self.user, partial(self.agent.resume, result.run), result.run)

    async def end(self, run: str, job: Job | None) -> Result:
        result = await (self.visit.outcome(job, self.wait) if job else self.look(run))
        return await at_rest(self.agent.store, result, self.wait)


def attachment(name: str, encoded: str | None) -> tuple[str, bytes]:
    with suppress(ValueError):
        if encoded:
            return name, b64decode(encoded, validate=True)
    raise UsageError("Send a file inside the message, in Base64. The server fetches no links.")


def data(value: Json) -> bytes:
    return b"data: %b\n\n" % encode(value)


async def pulses(task: "asyncio.Future[Any]") -> AsyncIterator[bytes]:
    try:
        while not (await asyncio.wait([task], timeout=10))[0]:
            yield PULSE
    finally:
        task.cancel()


def stream(lines: AsyncIterator[bytes]) -> StreamingResponse:
    return StreamingResponse(lines, media_type="text/event-stream", headers={"x-accel-buffering": "no"})
