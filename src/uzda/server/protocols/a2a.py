"""The routes of each agent as an A2A agent."""

from fastapi import APIRouter, Request, Response

from uzda.server import routes
from uzda.server.protocols.mounts import load
from uzda.server.visit import Visit, respond

router = APIRouter(
    prefix="/agents/{agent}/a2a", dependencies=routes.router.dependencies, responses=routes.router.responses
)
_FIELDS = {"jsonrpc": {"const": "2.0"}, "id": {"type": ["string", "integer"]}, "method": {"type": "string"}}
_SCHEMA = {"type": "object", "properties": _FIELDS | {"params": {"type": "object"}}, "required": [*_FIELDS]}


@router.get("/.well-known/agent-card.json")
async def a2a_card(request: Request, agent: str) -> Response:
    """The agent's A2A card."""
    await load("a2a_card")
    from uzda.server.protocols.a2a_card import card

    visit = Visit.of(request)
    return respond(card(visit.agent(agent), visit.floor.url))


@router.post("", openapi_extra={"requestBody": {"content": {"application/json": {"schema": _SCHEMA}}}})
async def a2a(request: Request, agent: str) -> Response:
    """A2A over JSON-RPC."""
    await load("a2a_handler")
    from uzda.server.protocols.a2a_handler import Handler

    visit = Visit.of(request)
    return await Handler(visit, visit.agent(agent)).answer(request)
