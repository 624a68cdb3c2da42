"""The HTTP API. Each route says who may, and leaves the rest to the agent."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, HTTPException, Query, Request, Response
from fastapi.responses import StreamingResponse
from fastapi.security import HTTPBearer

from uzda import metrics
from uzda.agent import Agent
from uzda.data import encode
from uzda.journal.journal import Busy, read
from uzda.journal.ledger import Ledger
from uzda.run import desk
from uzda.run.result import Result, request_json
from uzda.server import bodies
from uzda.server.floor import Floor, Job
from uzda.server.tokens import Caller
from uzda.server.views import event_view, may_see, run_view
from uzda.types import UNFINISHED, Json, Status, UsageError

router = APIRouter(
    dependencies=[Depends(HTTPBearer())], responses={it: {"model": bodies.Problem} for it in ("4XX", 422, 503)}
)
_RUN: dict[str, Any] = {"response_model": bodies.Run, "responses": {202: {"model": bodies.Run}}}
Wait = Annotated[float, Query(ge=0, le=600, description="Seconds to wait for the run to stop. After that, 202.")]
Limit = Annotated[int, Query(ge=1, le=200)]


class Visit:
    """One request's reach into the server."""

    def __init__(self, request: Request) -> None:
        self.caller: Caller = request.scope["caller"]
        self.floor: Floor = request.app.state.floor

    def agent(self, name: str) -> Agent:
        if name not in self.floor.agents:
            raise HTTPException(404, f"There is no such agent. There are: {', '.join(self.floor.agents)}.")
        return self.floor.agents[name]

    async def run(self, id: str, *, own: bool = False) -> tuple[Agent, Ledger]:
        """Another's run is answered as one that does not exist."""
        with suppress(UsageError):
            started = (ledger := await read(self.floor.store, id)).started
            if started.agent in self.floor.agents and may_see(self.caller, started):
                if own and started.user != self.caller.user:
                    raise HTTPException(403, "Only the run's own user may do this.")
                return self.floor.agents[started.agent], ledger
        raise HTTPException(404, "There is no such run.")

    async def page(self, agent: str | None, after: str | None, limit: int, **which: Any) -> tuple[list[Result], Json]:
        names = [self.agent(agent).name] if agent else [*self.floor.agents]
        if after is not None and not await self.floor.store.events(after):
            raise HTTPException(404, "The page that `after` names is gone. Begin again.")
        ids = await self.floor.store.runs(agent=names, after=after, limit=limit + 1, **which)
        ledgers = [await read(self.floor.store, it) for it in ids[:limit]]
        last = ids[limit - 1] if ids[limit:] else None
        return [Result(it) for it in ledgers if may_see(self.caller, it.started)], last

    async def say(self, agent: Agent, body: bodies.Message, wait: float, **more: Any) -> Response:
        files = [(it.name, it.data) for it in body.files]
        options = {"user": self.caller.user, "roles": self.caller.roles, "inputs": body.inputs, **more}
        work = partial(agent.run, body.text, attach=files, untrusted=body.untrusted, **options)
        return await self.answer(await self.floor.submit(self.caller.user, work, more.get("run", ""), says=True), wait)

    async def answer(self, job: Job, wait: float) -> Response:
        if wait and not job.task.done():
            await asyncio.wait([job.task], timeout=wait)
        ended = job.task.done() and not job.task.cancelled() and not isinstance(job.task.exception(), Busy)
        return self.show(job.task.result() if ended else Result(await read(self.floor.store, job.run)))

    def show(self, result: Result) -> Response:
        return _json(run_view(result, self.caller, self.floor.sayings), 202 if result.status == "running" else 200)


def _json(value: Json, status: int = 200) -> Response:
    return Response(encode(value), status, media_type="application/json")


@router.get("/agents")
async def agents(request: Request) -> list[str]:
    return [*Visit(request).floor.agents]


@router.post("/agents/{agent}/runs", **_RUN)
async def start(
    request: Request,
    agent: str,
    body: bodies.Start,
    wait: Wait = 60,
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=255)] = None,
) -> Response:
    """Start a run as the caller. A repeat under the same key gives the first run, as it stands."""
    return await (visit := Visit(request)).say(visit.agent(agent), body, wait, team=body.team, key=idempotency_key)


@router.post("/runs/{run}/messages", **_RUN)
async def go_on(request: Request, run: str, body: bodies.Message, wait: Wait = 60) -> Response:
    """Go on with the conversation. If the run has asked a question, this answers it."""
    agent, _ = await (visit := Visit(request)).run(run, own=True)
    return await visit.say(agent, body, wait, run=run)


@router.get("/runs", response_model=bodies.Runs)
async def runs(
    request: Request,
    agent: str | None = None,
    user: Annotated[str | None, Query(description="For operators. Others see only their own runs.")] = None,
    status: Status | None = None,
    after: str | None = None,
    limit: Limit = 50,
) -> Response:
    """The newest first."""
    caller = (visit := Visit(request)).caller
    which = {"user": user if caller.operates else caller.user, "statuses": [status] if status else []}
    found, last = await visit.page(agent, after, limit, **which)
    return _json({"runs": [run_view(it, caller, visit.floor.sayings) for it in found], "next": last})


@router.get("/runs/{run}", **_RUN)
async def show(request: Request, run: str) -> Response:
    return (visit := Visit(request)).show(Result((await visit.run(run))[1]))


@router.get(
    "/runs/{run}/events", response_class=StreamingResponse, responses={200: {"content": {"text/event-stream": {}}}}
)
async def events(request: Request, run: str, last_event_id: Annotated[int, Header(ge=0, lt=2**31)] = 0) -> Response:
    """Server-sent events, from the first or from the last that was seen, until the run stands still."""
    await (visit := Visit(request)).run(run)

    async def lines() -> AsyncIterator[bytes]:
        async with aclosing(visit.floor.follow(run, last_event_id)) as following:
            async for event in following:
                if not event:
                    yield b":\n\n"
                elif view := event_view(event, visit.caller, visit.floor.sayings):
                    yield (b"id: %d\n" % event.seq if event.seq else b"") + b"data: %b\n\n" % encode(view)

    return StreamingResponse(lines(), media_type="text/event-stream", headers={"x-accel-buffering": "no"})


@router.post("/runs/{run}/cancel", **_RUN)
async def cancel(request: Request, run: str) -> Response:
    agent, _ = await (visit := Visit(request)).run(run)
    return visit.show(await agent.cancel(run, by=visit.caller.user))


@router.post("/runs/{run}/resume", **_RUN)
async def resume(request: Request, run: str, wait: Wait = 60) -> Response:
    """Carry on a run that has failed."""
    agent, _ = await (visit := Visit(request)).run(run)
    return await visit.answer(await visit.floor.submit(visit.caller.user, partial(agent.resume, run), run), wait)


@router.put("/runs/{run}/rating", status_code=204)
async def rate(request: Request, run: str, body: bodies.Rating) -> None:
    await (visit := Visit(request)).run(run, own=True)
    await metrics.rate(run, body.score, by=visit.caller.user, store=visit.floor.store)  # type: ignore[arg-type]


@router.get("/inbox", response_model=bodies.Inbox)
async def inbox(request: Request, agent: str | None = None, after: str | None = None, limit: Limit = 50) -> Response:
    """What waits for the caller, and for an operator all that waits for operators. `limit` counts runs."""
    caller = (visit := Visit(request)).caller
    which: Json = {"asking": True} if caller.operates else {"user": caller.user}
    found, last = await visit.page(agent, after, limit, statuses=UNFINISHED, **which)
    theirs = [it for run in found for it in run.requests if (it.by != "user") == caller.operates]
    if caller.operates and after is None:
        own, _ = await visit.page(agent, None, limit, statuses=UNFINISHED, user=caller.user)
        theirs[:0] = [it for run in own for it in run.requests if it.by == "user"]
    return _json({"requests": [request_json(it) for it in theirs if not it.expired], "next": last})


@router.post("/requests/{id}", **_RUN)
async def decide(request: Request, id: str, body: bodies.Decision, wait: Wait = 60) -> Response:
    """Settle a request, and carry its run on."""
    caller, floor = (visit := Visit(request)).caller, visit.floor
    agent, ledger = await visit.run(id.partition("-")[0])
    if not (asked := ledger.requests.get(id)) or not (caller.operates or asked.request.by == "user"):
        raise HTTPException(404, "There is no such request.")
    try:
        desk.check_person(asked.request, ledger.started.user, caller.user, caller.roles)
    except UsageError as error:
        raise HTTPException(403, str(error)) from None
    floor.admit(caller.user)
    said: Json = {"text": body.text, "args": body.args, "by": caller.user, "roles": caller.roles}
    try:
        await desk.settle(floor.store, id, body.verdict, terms=agent.binding.terms, **said)
    except UsageError:
        if asked.request in (await read(floor.store, ledger.run)).open_requests():
            raise
        raise HTTPException(409, "This request is already settled, or closed.") from None
    # A run that is at work finds the decision by itself.
    await (job := floor.begin(caller.user, partial(agent.resume, ledger.run), ledger.run)).taken.wait()
    return await visit.answer(job, wait)
