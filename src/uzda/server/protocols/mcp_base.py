"""What both MCP servers share. An approval goes to the person behind the client, and never to its model."""

import json
from collections.abc import Awaitable, Callable, Collection
from importlib.metadata import version
from typing import Any, Protocol

import mcp_types as mcp
from mcp import MCPError
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from uzda.agent import Agent
from uzda.data import encode
from uzda.journal.events import Verdict
from uzda.models.base import ToolSpec
from uzda.run.result import Result
from uzda.server.protocols.telling import REFUSALS, theirs, turn_of, until_turn, wording
from uzda.server.views import refusal
from uzda.types import Args, Json, Request

_VERSION = version("uzda")
# A field that must be ticked, so that a client which accepts every form approves nothing.
_FORM = {"type": "object", "properties": {"approve": {"type": "boolean", "title": "Approve"}}, "required": ["approve"]}


class Seat(Protocol):
    """The user's place at an agent: in a server, or in this process."""

    agent: Agent

    @property
    def sayings(self) -> Collection[str]: ...

    async def say(self, text: str, **options: Any) -> Result: ...

    async def look(self, run: str) -> Result: ...

    async def decide(self, id: str, verdict: Verdict) -> Result: ...


def server(
    seat: Seat,
    tools: Callable[[], list[mcp.Tool]],
    start: Callable[[str, Args], Awaitable[Result]],
    finish: Callable[[Result], Awaitable[mcp.CallToolResult]],
) -> Server[Any]:
    """Between the `start` of a call and its `finish`, the user is asked for their approvals."""

    async def list_tools(context: ServerRequestContext[Any], params: object) -> mcp.ListToolsResult:
        return mcp.ListToolsResult(tools=tools())

    async def call_tool(
        context: ServerRequestContext[Any], params: mcp.CallToolRequestParams
    ) -> mcp.CallToolResult | mcp.InputRequiredResult:
        try:
            if params.request_state:  # the same call again, with the person's answers
                run, _, turn = params.request_state.partition(":")
                result = until_turn(await seat.look(run), int(turn) if turn.isdecimal() and len(turn) < 9 else 0)
            else:
                result = await start(params.name, params.arguments or {})
            found = await _approvals(seat, result, context, params.input_responses or {})
            return await finish(found) if isinstance(found, Result) else found
        except REFUSALS as error:
            return reply(refusal(error)[1], error=True)

    return Server(seat.agent.name, version=_VERSION, on_list_tools=list_tools, on_call_tool=call_tool)


async def _approvals(
    seat: Seat, result: Result, context: ServerRequestContext[Any], answers: mcp.InputResponses
) -> Result | mcp.InputRequiredResult:
    while _has_forms(context) and (request := next((it for it in theirs(result) if it.kind == "approval"), None)):
        if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            given: object = await _ask(context, request)
        elif not (given := answers.get(request.id)):
            form = mcp.ElicitRequestFormParams(message=wording(request), requested_schema=_FORM)
            asked: mcp.InputRequests = {request.id: mcp.ElicitRequest(params=form)}
            return mcp.InputRequiredResult(input_requests=asked, request_state=f"{result.run}:{turn_of(result)}")
        match given:
            case mcp.ElicitResult(action="accept", content={"approve": True}):
                result = await seat.decide(request.id, "approved")
            case mcp.ElicitResult(action="decline") | mcp.ElicitResult(action="accept", content={"approve": False}):
                result = await seat.decide(request.id, "rejected")
            case _:
                break
    return result


def _has_forms(context: ServerRequestContext[Any]) -> bool:
    can = declared.elicitation if (declared := context.session.client_capabilities) else None
    return can is not None and (can.form is not None or can.url is None)


async def _ask(context: ServerRequestContext[Any], request: Request) -> mcp.ElicitResult | None:
    try:
        return await context.session.elicit_form(wording(request), _FORM, context.request_id)
    except MCPError:
        return None


def tool(spec: ToolSpec, *, reads: bool) -> mcp.Tool:
    hints = mcp.ToolAnnotations(read_only_hint=reads)
    return mcp.Tool(
        name=spec.name, description=spec.description, input_schema=_floats(spec.parameters), annotations=hints
    )


def reply(text: str, *, error: bool = False, data: Json = None) -> mcp.CallToolResult:
    more = {"structured_content": _floats(data)} if data else {}
    return mcp.CallToolResult(content=[mcp.TextContent(text=text)], is_error=error, **more)


def _floats(value: Json) -> Any:
    """The SDK would write a `Decimal` as a string."""
    return json.loads(encode(value))


class Exchange(Response):
    """One request over streamable HTTP. There is no session, so any process on the store can take the next."""

    def __init__(self, server: Server[Any]) -> None:
        super().__init__()
        self.manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self.manager.run():
            await self.manager.handle_request(scope, receive, send)
