"""A contract's tools as an MCP server. Each call is a turn of one run, and passes the gate."""

import time
from contextvars import ContextVar
from typing import Any

from mcp.server import Server
from mcp_types import CallToolResult, Tool

from uzda.journal.events import Said
from uzda.patterns.registry import spec_of
from uzda.patterns.relay import on_offer
from uzda.run.result import Result
from uzda.server.protocols.mcp_base import Seat, reply, server, tool
from uzda.server.protocols.telling import answer, at_rest
from uzda.types import Args, ToolCall, UsageError

_AGAIN = "Make exactly the same call again, before any other, to learn how it ends. That does nothing twice."
_EARLIER = "This is how the same call, made earlier, has ended. It was not made again.\n"
_asked = ContextVar("asked", default=0.0)


def gate_server(seat: Seat, wait: float) -> Server[Any]:
    terms = seat.agent.binding.terms

    def tools() -> list[Tool]:
        return [tool(spec_of(terms, name), reads=terms.tools[name].reads) for name in on_offer(terms)]

    async def start(name: str, args: Args) -> Result:
        _asked.set(time.time())
        return await seat.say("", call=ToolCall("", name, args))

    async def finish(result: Result) -> CallToolResult:
        if not (said := [it for it in result.events if isinstance(it, Said)][-1]).call:
            raise UsageError("This `requestState` is not from the gate.")
        result = await at_rest(seat.agent.store, result, wait, people=True)
        match result.status:
            case "done":
                output = result.as_json()["output"]
                return reply(
                    _EARLIER * (said.at < _asked.get()) + output["text"],
                    error=output["outcome"] not in ("done", "decided"),
                )
            case "waiting" if result.requests:
                # No command is named, as a model that has a shell would run it.
                text = f"This call waits for a person to settle request {result.requests[0].id}. {_AGAIN}"
            case "waiting" | "running":
                text = f"This call is not over yet. {_AGAIN}"
            case _:
                text = f"{answer(result, seat.sayings)} {_AGAIN if result.status == 'failed' else ''}".strip()
        return reply(text, error=True)

    return server(seat, tools, start, finish)
