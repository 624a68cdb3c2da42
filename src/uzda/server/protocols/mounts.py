"""The routes of MCP, AG-UI and Chat Completions. An SDK is loaded by the first request that needs it."""

import asyncio
from importlib import import_module
from math import inf
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request, Response

from uzda.server import routes
from uzda.server.protocols import completions
from uzda.server.protocols.guest import Guest
from uzda.terminal.asking import parse_json
from uzda.types import Json

GATE = "gate"
router = APIRouter(dependencies=routes.router.dependencies, responses={it: {} for it in ("4XX", 503)})
router.include_router(completions.router)
Inputs = Annotated[str | None, Query(description="The contract's inputs, as JSON. No model can set them here.")]


def _body(**fields: str) -> dict[str, Any]:
    schema = {
        "type": "object",
        "properties": {name: {"type": it} for name, it in fields.items()},
        "required": [*fields],
    }
    return {"openapi_extra": {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}}


async def load(module: str) -> None:
    """It can take a second, for which no other caller should wait."""
    await asyncio.to_thread(import_module, f"{__package__}.{module}")


def _inputs(text: str | None) -> Json:
    return None if text is None else parse_json(text, "`inputs`")


@router.post("/agents/{agent}/mcp", **_body(jsonrpc="string", method="string"))
async def mcp(
    request: Request, agent: str, inputs: Inputs = None, untrusted: bool = True, wait: routes.Wait = 50
) -> Response:
    """The agent as an MCP server. A model writes its messages, so they are untrusted unless the URL says otherwise."""
    guest = Guest(request, agent, wait, inputs=_inputs(inputs), untrusted=untrusted, via="mcp")
    await load("mcp_agent")
    from uzda.server.protocols.mcp_agent import agent_server
    from uzda.server.protocols.mcp_base import Exchange

    return Exchange(agent_server(guest))


@router.post("/agents/{agent}/gate/{thread}", **_body(jsonrpc="string", method="string"))
async def gate(
    request: Request, agent: str, thread: str, inputs: Inputs = None, untrusted: bool = False, wait: routes.Wait = 50
) -> Response:
    """The contract's tools as an MCP server. The calls of one `thread` are one run."""
    # A call at work is waited for to its end: only one that has waited for a person is safe to repeat.
    guest = Guest(request, agent, inf, inputs=_inputs(inputs), untrusted=untrusted, via=GATE, thread=f"{GATE}:{thread}")
    if GATE not in guest.visit.caller.roles:
        raise HTTPException(403, f"This needs the role `{GATE}`, as it goes round the agent's graph and instructions.")
    await load("mcp_gate")
    from uzda.server.protocols.mcp_base import Exchange
    from uzda.server.protocols.mcp_gate import gate_server

    return Exchange(gate_server(guest, wait))


@router.post("/agents/{agent}/ag-ui", **_body(threadId="string", runId="string", messages="array"))
async def ag_ui(request: Request, agent: str) -> Response:
    """Takes a RunAgentInput, and streams AG-UI events."""
    await load("agui")
    from uzda.server.protocols.agui import respond

    return await respond(request, agent)
