"""The gate on standard input and output, for one run. It needs no web framework."""

import asyncio
import logging
from collections.abc import Awaitable
from dataclasses import dataclass, field
from typing import Any, TextIO

import anyio
from mcp.server.stdio import stdio_server

from uzda.agent import Agent
from uzda.journal.events import Asked, Ended, Event, Verdict
from uzda.run.result import Result
from uzda.server.protocols.mcp_gate import gate_server
from uzda.server.protocols.telling import wording
from uzda.types import UsageError

log = logging.getLogger("uzda")


@dataclass
class Local:
    agent: Agent
    options: dict[str, Any]
    sayings: tuple[str, ...] = ()
    tasks: set["asyncio.Future[Result]"] = field(default_factory=set)

    async def say(self, text: str, **options: Any) -> Result:
        return await self._see_through(self.agent.run(text, **self.options, **options, watch=_tell))

    async def look(self, run: str) -> Result:
        thread = self.options["thread"]
        if run != (self.agent.thread(thread, self.options["user"]) if thread else self.options["run"]):
            raise UsageError("There is no such run.")
        return await self.agent.result(run)

    async def decide(self, id: str, verdict: Verdict) -> Result:
        return await self._see_through(self.agent.settle(id, verdict, by=self.options["user"], watch=_tell))

    async def _see_through(self, work: Awaitable[Result]) -> Result:
        """A client that gives up on a call must not leave a payment in doubt."""
        self.tasks.add(task := asyncio.ensure_future(work))
        task.add_done_callback(self.tasks.discard)
        return await asyncio.shield(task)


def _tell(event: Event) -> None:
    """For the person, on standard error."""
    match event:
        case Asked(request):
            log.info("Request %s waits: %r. See `uzda inbox`.", request.id, wording(request))
        case Ended(status="failed" | "stopped"):
            log.error("Run %s: %s", event.run, event.why)


async def serve(agent: Agent, wire: TextIO, wait: float, **options: Any) -> None:
    server = gate_server(seat := Local(agent, options), wait)
    async with stdio_server(stdout=anyio.wrap_file(wire)) as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
    await asyncio.gather(*seat.tasks, return_exceptions=True)
