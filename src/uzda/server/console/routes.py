"""The console's own routes. Whatever shows rules or traces is for operators."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from datetime import date, timedelta
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request, Response

from uzda import audit, metrics
from uzda.agent import Agent
from uzda.audit import drawing
from uzda.audit.patch import as_yaml
from uzda.data import plain
from uzda.journal.events import Asked, Rated
from uzda.server.console.evidence import byline, evidence, standing
from uzda.server.console.slow import aside
from uzda.server.reasons import reason
from uzda.server.visit import Visit, respond
from uzda.types import Json, UsageError

_CASES = 20


router = APIRouter()


def _operator(request: Request) -> Visit:
    if not (visit := Visit.of(request)).caller.operates:
        raise HTTPException(403, "This needs the role `operator`.")
    return visit


def _why(request: Request, asked: Asked) -> Json:
    return {"why": reason(asked.request, "ru" if request.headers.get("accept-language") == "ru" else "en")}


@router.get("/me")
async def me(request: Request) -> Response:
    caller = (visit := Visit.of(request)).caller
    shapes = {name: it.binding.contract.inputs for name, it in visit.floor.agents.items()}
    agents = [{"name": name, "inputs": shape and shape.schema} for name, shape in shapes.items()]
    return respond({"user": caller.user, "roles": caller.roles, "operates": caller.operates, "agents": agents})


@router.get("/requests")
async def bylines(request: Request, id: Annotated[list[str], Query(max_length=100)]) -> Response:
    """What the rows of the inbox show beside the requests. Those that are gone are left out."""
    visit, found = Visit.of(request), {}
    for one in id:
        await asyncio.sleep(0)  # reading SQLite never yields
        with suppress(HTTPException):
            _, ledger, asked = await visit.asked(one)
            found[one] = byline(ledger, asked) | _why(request, asked)
    return respond(found)


@router.get("/requests/{id}")
async def show(request: Request, id: str, brief: bool = False) -> Response:
    caller = (visit := Visit.of(request)).caller
    _, ledger, asked = await visit.asked(id)
    found = await asyncio.to_thread(evidence, ledger, asked) if caller.operates and not brief else None
    return respond(standing(ledger, asked, caller) | _why(request, asked) | {"evidence": found})


@router.get("/runs/{run}/rating")
async def rating(request: Request, run: str) -> Response:
    _, ledger = await Visit.of(request).run(run)
    return respond(next((it.score for it in reversed(ledger.events) if isinstance(it, Rated)), 0))


@router.get("/runs/{run}/graph")
async def graph(request: Request, run: str, turn: int | None = None) -> Response:
    """An SVG as a JSON string, or null if the run has no graph."""
    agent, ledger = await _operator(request).run(run)
    with suppress(UsageError):
        return respond(await asyncio.to_thread(drawing.of_run, agent.store, ledger, None, turn, svg=True))
    return respond(None)


@router.get("/agents/{name}/authority")
async def authority(request: Request, name: str) -> Response:
    agent = _operator(request).agent(name)
    report, written = await asyncio.to_thread(audit.check, agent), agent.binding.source.data
    return respond(
        {
            "role": written.get("role"),  # as written, so that no value from the environment shows
            "goal": written.get("goal"),
            "limits": agent.binding.terms.limits,
            "tools": [plain(it) | {"grants": _grants(agent, it.tool)} for it in report.authority],
            "findings": report.findings,
        }
    )


def _grants(agent: Agent, label: str) -> Json:
    member, _, tool = label.rpartition(": ")
    return [
        {
            "policy": grant.layer > 0,
            "rules": [
                {"when": it.when and it.when.text, "level": it.level, "by": it.by, "why": it.why and it.why.text}
                for _, it in grant.rules
            ],
        }
        for grant in agent.binding.terms.of(member).grants.get(tool, ())
    ]


@router.get("/agents/{name}/suggestions")
async def suggestions(request: Request, name: str, risk: Annotated[float, Query(gt=0, le=1)] = 0.05) -> Response:
    agent = _operator(request).agent(name)
    if not await agent.store.runs(agent=name, limit=1):
        return respond({"suggestions": [], "diff": ""})
    advice = await aside((agent, risk), lambda: audit.suggest(agent, of=name, risk=risk))
    found = [
        plain(it) | {"yaml": as_yaml(it.rule), "changed": len(it.changes), "changes": it.changes[-_CASES:]}
        for it in advice.suggestions
    ]
    return respond({"suggestions": found, "diff": advice.diff})


@router.get("/agents/{name}/stats")
async def stats(request: Request, name: str, days: Annotated[int, Query(ge=1, le=366)] = 30) -> Response:
    agent = _operator(request).agent(name)
    span = [date.today() - timedelta(back) for back in reversed(range(days))]

    def grouped(by: Any) -> Awaitable[list[metrics.Stats]]:
        return metrics.stats(agent=name, since=span[0], by=by, store=agent.store)  # type: ignore[arg-type]

    async def work() -> Json:
        daily = {it.group["day"]: it for it in await grouped("day")}
        total = next(iter(await grouped(())), None)
        return {"total": total, "days": [{"day": it, "stats": daily.get(it.isoformat())} for it in span]}

    return respond(await aside((agent, "stats", days), work))
