"""What one caller may reach and do. Every route and every protocol goes through here."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any

from fastapi import HTTPException, Response
from starlette.requests import HTTPConnection

from uzda.agent import Agent
from uzda.data import encode
from uzda.journal.events import Asked, Verdict
from uzda.journal.journal import Busy, read, read_many
from uzda.journal.ledger import Ledger
from uzda.run import desk
from uzda.run.result import Result
from uzda.server.floor import Floor, Job
from uzda.server.search import search
from uzda.server.tokens import Caller
from uzda.server.views import may_see, run_view
from uzda.types import Json, UsageError


class Visit:
    def __init__(self, floor: Floor, caller: Caller) -> None:
        self.floor, self.caller = floor, caller

    @classmethod
    def of(cls, request: HTTPConnection) -> "Visit":
        return cls(request.scope["floor"], request.scope["caller"])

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

    async def asked(self, id: str) -> tuple[Agent, Ledger, Asked]:
        """A request for operators is, to anyone else, one that does not exist."""
        agent, ledger = await self.run(id.partition("-")[0])
        if not (asked := ledger.requests.get(id)) or not (self.caller.operates or asked.request.by == "user"):
            raise HTTPException(404, "There is no such request.")
        return agent, ledger, asked

    async def page(
        self, agent: str | None, after: str | None, limit: int, text: str = "", **which: Any
    ) -> tuple[list[Result], Json]:
        which["agent"] = [self.agent(agent).name] if agent else [*self.floor.agents]
        if after is not None and not await self.floor.store.status(after):
            raise HTTPException(404, "The page that `after` names is gone. Begin again.")
        if text:
            ids, last = await search(self.floor, self.caller, text, after, limit, **which)
        else:
            ids = await self.floor.store.runs(after=after, limit=limit + 1, **which)
            last = ids[limit - 1] if ids[limit:] else None
        ledgers = read_many(self.floor.store, ids[:limit])
        return [Result(it) async for it in ledgers if may_see(self.caller, it.started)], last

    async def say(self, agent: Agent, text: str, **options: Any) -> Job:
        """`agent.run` as the caller. It returns once the message is on disk, and the work goes on."""
        user, thread = self.caller.user, options.get("thread")
        work = partial(agent.run, text, user=user, roles=self.caller.roles, **options)
        run = options.get("run") or (agent.thread(thread, user) if thread else "")
        return await self.floor.submit(user, work, run, says=True)

    async def decide(self, id: str, verdict: Verdict, text: str = "", args: Json = None) -> Job:
        """Settles a request as the caller, and carries its run on."""
        caller, floor = self.caller, self.floor
        agent, ledger, asked = await self.asked(id)
        try:
            desk.check_person(asked.request, ledger.started.user, caller.user, caller.roles)
        except UsageError as error:
            raise HTTPException(403, str(error)) from None
        floor.admit(caller.user)
        said: Json = {"text": text, "args": args, "by": caller.user, "roles": caller.roles}
        try:
            await desk.settle(floor.store, id, verdict, terms=agent.binding.terms, **said)
        except UsageError:
            if asked.request in (await read(floor.store, ledger.run)).open_requests():
                raise
            raise HTTPException(409, "This request is already settled, or closed.") from None
        # A run that is at work finds the decision by itself.
        await (job := floor.begin(caller.user, partial(agent.resume, ledger.run), ledger.run)).taken.wait()
        return job

    async def outcome(self, job: Job, wait: float | None = None) -> Result:
        """The run once the job is over, or as it stands after `wait` seconds."""
        if wait != 0 and not job.task.done():
            job.waiters += 1
            await asyncio.wait([job.task], timeout=wait)
            job.waiters -= 1
        ended = job.task.done() and not job.task.cancelled() and not isinstance(job.task.exception(), Busy)
        return job.task.result() if ended else Result(await read(self.floor.store, job.run))

    async def answer(self, job: Job, wait: float) -> Response:
        return self.show(await self.outcome(job, wait))

    def show(self, result: Result) -> Response:
        return respond(run_view(result, self.caller, self.floor.sayings), 202 if result.status == "running" else 200)


def respond(value: Json, status: int = 200) -> Response:
    return Response(encode(value), status, media_type="application/json")
