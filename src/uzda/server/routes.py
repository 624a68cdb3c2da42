"""The HTTP API. Each route says who may, and leaves the rest to the agent."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.responses import StreamingResponse
from fastapi.security import HTTPBearer

from uzda import metrics
from uzda.agent import Agent
from uzda.run.result import Result, request_json
from uzda.server import bodies
from uzda.server.protocols.guest import PULSE, data, stream
from uzda.server.views import event_view, run_view
from uzda.server.visit import Visit, respond
from uzda.types import UNFINISHED, Json, Status

router = APIRouter(
    route_class=bodies.ExactRoute,
    dependencies=[Depends(HTTPBearer())],
    responses={it: {"model": bodies.Problem} for it in ("4XX", 422, 503)},
)
_RUN: dict[str, Any] = {"response_model": bodies.Run, "responses": {202: {"model": bodies.Run}}}
Wait = Annotated[float, Query(ge=0, le=600, description="Seconds to wait for the run to stop. After that, 202.")]
Key = Annotated[str | None, Header(min_length=1, max_length=255)]
Limit = Annotated[int, Query(ge=1, le=200)]


@router.get("/agents")
async def agents(request: Request) -> list[str]:
    return [*Visit.of(request).floor.agents]


@router.post("/agents/{agent}/runs", **_RUN)
async def start(
    request: Request, agent: str, body: bodies.Start, wait: Wait = 60, idempotency_key: Key = None
) -> Response:
    """Start a run as the caller. A repeat under the same key gives the first run, as it stands."""
    visit = Visit.of(request)
    return await _say(visit, visit.agent(agent), body, wait, team=body.team, key=idempotency_key)


@router.post("/runs/{run}/messages", **_RUN)
async def go_on(
    request: Request, run: str, body: bodies.Message, wait: Wait = 60, idempotency_key: Key = None
) -> Response:
    """Go on with the conversation. If the run has asked a question, this answers it."""
    agent, _ = await (visit := Visit.of(request)).run(run, own=True)
    return await _say(visit, agent, body, wait, run=run, key=idempotency_key)


async def _say(visit: Visit, agent: Agent, body: bodies.Message, wait: float, **more: Any) -> Response:
    files = [(it.name, it.data) for it in body.files]
    job = await visit.say(agent, body.text, inputs=body.inputs, attach=files, untrusted=body.untrusted, **more)
    return await visit.answer(job, wait)


@router.get("/runs", response_model=bodies.Runs)
async def runs(
    request: Request,
    agent: str | None = None,
    user: Annotated[str | None, Query(description="For operators. Others see only their own runs.")] = None,
    status: Status | None = None,
    q: Annotated[str, Query(max_length=200, description="Words in it. A page may be short, and not the last.")] = "",
    after: str | None = None,
    limit: Limit = 50,
) -> Response:
    """The newest first."""
    caller = (visit := Visit.of(request)).caller
    which = {"user": user if caller.operates else caller.user, "statuses": [status] if status else []}
    found, last = await visit.page(agent, after, limit, q.strip(), **which)
    return respond({"runs": [run_view(it, caller, visit.floor.sayings) for it in found], "next": last})


@router.get("/runs/{run}", **_RUN)
async def show(request: Request, run: str) -> Response:
    return (visit := Visit.of(request)).show(Result((await visit.run(run))[1]))


@router.get(
    "/runs/{run}/events", response_class=StreamingResponse, responses={200: {"content": {"text/event-stream": {}}}}
)
async def events(request: Request, run: str, last_event_id: Annotated[int, Header(ge=0, lt=2**31)] = 0) -> Response:
    """Server-sent events, from the first or from the last that was seen, until the run stands still."""
    await (visit := Visit.of(request)).run(run)

    async def lines() -> AsyncIterator[bytes]:
        async with aclosing(visit.floor.follow(run, last_event_id)) as following:
            async for event in following:
                if not event:
                    yield PULSE
                elif view := event_view(event, visit.caller, visit.floor.sayings):
                    yield (b"id: %d\n" % event.seq if event.seq else b"") + data(view)

    return stream(lines())


@router.post("/runs/{run}/cancel", **_RUN)
async def cancel(request: Request, run: str) -> Response:
    agent, _ = await (visit := Visit.of(request)).run(run)
    return visit.show(await agent.cancel(run, by=visit.caller.user))


@router.post("/runs/{run}/resume", **_RUN)
async def resume(request: Request, run: str, wait: Wait = 60) -> Response:
    """Carry on a run that has failed."""
    agent, _ = await (visit := Visit.of(request)).run(run)
    return await visit.answer(await visit.floor.submit(visit.caller.user, partial(agent.resume, run), run), wait)


@router.put("/runs/{run}/rating", status_code=204)
async def rate(request: Request, run: str, body: bodies.Rating) -> None:
    await (visit := Visit.of(request)).run(run, own=True)
    await metrics.rate(run, body.score, by=visit.caller.user, store=visit.floor.store)  # type: ignore[arg-type]


@router.get("/inbox", response_model=bodies.Inbox)
async def inbox(request: Request, agent: str | None = None, after: str | None = None, limit: Limit = 50) -> Response:
    """What waits for the caller, and for an operator all that waits for operators. `limit` counts runs."""
    caller = (visit := Visit.of(request)).caller
    which: Json = {"asking": True} if caller.operates else {"user": caller.user}
    found, last = await visit.page(agent, after, limit, statuses=UNFINISHED, **which)
    theirs = [it for run in found for it in run.requests if (it.by != "user") == caller.operates]
    if caller.operates and after is None:
        own, _ = await visit.page(agent, None, limit, statuses=UNFINISHED, user=caller.user)
        theirs[:0] = [it for run in own for it in run.requests if it.by == "user"]
    return respond({"requests": [request_json(it) for it in theirs if not it.expired], "next": last})


@router.post("/requests/{id}", **_RUN)
async def decide(request: Request, id: str, body: bodies.Decision, wait: Wait = 60) -> Response:
    """Settle a request, and carry its run on."""
    visit = Visit.of(request)
    return await visit.answer(await visit.decide(id, body.verdict, body.text, body.args), wait)
