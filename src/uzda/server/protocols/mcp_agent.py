"""An agent as an MCP server: a calling model can talk to it, and no more."""

from typing import Any

from mcp.server import Server
from mcp_types import CallToolResult, Tool

from uzda.contract.shapes import Shape
from uzda.data import as_text
from uzda.models.base import ToolSpec
from uzda.run.result import Result
from uzda.server.protocols.guest import Guest
from uzda.server.protocols.mcp_base import reply, server, tool
from uzda.server.protocols.telling import answer, at_rest, delay
from uzda.types import Args, UsageError, suggest

_ID = {"type": "string", "description": "The `conversation` of an earlier result."}
_SHAPES = {
    "send_message": Shape({"message": "string", "conversation": _ID | {"default": ""}}),
    "get_answer": Shape({"conversation": _ID}),
}


def agent_server(guest: Guest) -> Server[Any]:
    contract = guest.agent.binding.terms.contract

    def tools() -> list[Tool]:
        send = f"Write to the agent '{contract.name}', in a new conversation or not. {contract.role} {contract.goal}"
        about = {
            "send_message": guest.agent.binding.mask(send),
            "get_answer": "See how a conversation that had to wait stands now.",
        }
        return [tool(ToolSpec(name, about[name], it.schema), reads=False) for name, it in _SHAPES.items()]

    async def start(name: str, args: Args) -> Result:
        if name not in _SHAPES:
            raise UsageError(f"There is no tool '{name}'. {suggest(name, _SHAPES)}")
        try:
            args = _SHAPES[name].fit(args)
        except ValueError as error:
            raise UsageError(f"The arguments are not valid: {error}.") from None
        run = args["conversation"]
        if name == "send_message":
            return await guest.say(args["message"], run=(await guest.look(run)).run if run else None)
        job = await guest.retry(result := await guest.look(run))
        return await guest.visit.outcome(job, guest.wait) if job else result

    async def finish(result: Result) -> CallToolResult:
        result = await at_rest(guest.agent.store, result, guest.wait)
        told = {"conversation": result.run, "status": result.status}
        if result.status == "done":
            told["output"] = result.as_json()["output"]
        elif (text := answer(result, guest.sayings)) is None:
            told["note"] = f"{delay(result)}\nDo not send it again. Call get_answer later."
        else:
            told["question" if result.status == "waiting" else "error"] = text
        return reply(as_text(told), error="error" in told, data=told)

    return server(guest, tools, start, finish)
