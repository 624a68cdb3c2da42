"""Cron, reminders and webhooks. Each starts its run under a key, so that a second go at it does nothing."""

import hmac
import os
import re
import time
from functools import partial
from hashlib import sha256
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from msgspec.structs import replace
from standardwebhooks import Webhook, WebhookVerificationError

from uzda.agent import Agent
from uzda.contract.triggers import Trigger, next_time
from uzda.data import BAD_JSON, decode, pointed
from uzda.journal.alarms import Alarm, Cron, Reminder
from uzda.run.claims import digest
from uzda.server import bodies
from uzda.server.floor import Floor, log
from uzda.server.visit import respond
from uzda.triggers.reminders import VIA, local
from uzda.types import Json, UsageError

MAX_PAYLOAD = 900_000
TRIES = 36
"""For any alarm. They take about a day."""
TRIGGERED = "cron:", "webhook:", VIA
router = APIRouter(responses={it: {"model": bodies.Problem} for it in ("4XX", 422, 503)})


async def _start(floor: Floor, agent: Agent, text: str, via: str, key: str, **options: Any) -> str:
    if await floor.store.status(run := agent.key(key, options["user"], via)):  # even if its text has changed since
        return run
    work = partial(agent.run, text, via=via, key=key, untrusted=True, **options)
    return (await floor.submit(f"{agent.name}\n{via}", work, says=True)).run  # no caller has such a name


def crons(agent: Agent) -> list[Alarm]:
    """The next time of each. One whose schedule has changed is another alarm."""
    found = []
    for name, it in agent.binding.contract.triggers.items():
        if it.cron:
            due = next_time(it.cron, it.zone, time.time())
            found.append(Alarm(digest(agent.name, name, it.cron, it.zone), agent.name, due, Cron(name, due)))
    return found


async def _fire(floor: Floor, agent: Agent, alarm: Alarm, due: float, text: str, via: str, **options: Any) -> None:
    try:
        await _start(floor, agent, text, via, f"{alarm.key} {due}", **options)
    except UsageError as error:  # the contract has changed meanwhile, and may be put right
        if alarm.tries < TRIES:
            raise
        log.error("%s of %s is given up: %s", via, agent.name, error)


async def on_cron(floor: Floor, agent: Agent, alarm: Alarm, cron: Cron) -> list[Alarm]:
    """However many times have been missed, it makes up for one."""
    if following := [it for it in crons(agent) if it.key == alarm.key]:
        it = agent.binding.contract.triggers[cron.trigger]
        await _fire(floor, agent, alarm, cron.due, it.text, f"cron:{cron.trigger}", user=it.user, inputs=it.inputs)
    return following


async def on_reminder(floor: Floor, agent: Agent, alarm: Alarm, it: Reminder) -> list[Alarm]:
    if not any(member.contract.reminders for member in agent.binding.team.values()):
        return []
    text = f"A reminder that you set is due ({local(it.due, it.zone)}):\n{it.text}"
    options = {"user": alarm.user, "inputs": it.inputs, "max_level": it.ceiling, "secret": it.secret}
    await _fire(floor, agent, alarm, it.due, text, VIA, **options)
    if not it.cron:
        return []
    due = next_time(it.cron, it.zone, time.time())
    return [replace(alarm, at=due, what=replace(it, due=due), tries=0)]


def secret(name: str) -> str:
    if len(value := os.environ.get(name, "").strip()) < 16:
        raise UsageError(f"Set {name} to a secret of at least 16 characters. `openssl rand -base64 32` makes one.")
    return value


def signer(name: str) -> Webhook:
    try:
        return Webhook(secret(name))
    except ValueError:
        raise UsageError(f"The secret in {name} must be Base64, with or without `whsec_` before it.") from None


def _delivery(trigger: Trigger, body: bytes, headers: dict[str, str]) -> str:
    """What names a delivery whose signature is right. GitHub does not sign its own id, so there it is the body."""
    assert trigger.secret_env
    try:
        if trigger.webhook == "standard":
            signer(trigger.secret_env).verify(body, headers, json_parse=False)
            return headers["webhook-id"]
        right = f"sha256={hmac.new(secret(trigger.secret_env).encode(), body, sha256).hexdigest()}"
        if not hmac.compare_digest(right.encode(), headers.get("x-hub-signature-256", "").encode()):
            raise WebhookVerificationError("No matching signature found")
        return sha256(body).hexdigest()
    except WebhookVerificationError as error:
        raise HTTPException(401, f"{error}.") from None


def _inputs(trigger: Trigger, body: bytes) -> Json:
    """What the body lacks is left to the trigger's own inputs, and then to the defaults."""
    if not trigger.picks:
        return trigger.inputs
    try:
        data = decode(body.decode("utf-8-sig"))
    except BAD_JSON:
        raise HTTPException(415, "This webhook takes JSON, and the body is none.") from None
    picked = {name: pointed(data, f"#/{path.replace('.', '/')}") for name, path in trigger.picks.items()}
    return (trigger.inputs or {}) | {name: it for name, it in picked.items() if it is not None}


@router.post("/agents/{agent}/hooks/{name}", status_code=202)
async def hook(request: Request, agent: str, name: str) -> Response:
    """Start a run with a signed body. A repeat of a delivery gives the same run."""
    floor: Floor = request.scope["floor"]
    trigger = floor.agents[agent].binding.contract.triggers.get(name) if agent in floor.agents else None
    if not trigger or not trigger.webhook:
        raise HTTPException(404, "There is no such webhook.")
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > MAX_PAYLOAD:
            raise HTTPException(413, f"A webhook's body may be {MAX_PAYLOAD:,} bytes at most.")
    key = _delivery(trigger, body, dict(request.headers))
    if request.headers.get("x-github-event") == "ping":  # sent once, when the webhook is set up
        return respond({"run": None}, 202)
    floor.count(f"{agent}\n{name}")
    options: dict[str, Any] = {"user": trigger.user, "inputs": _inputs(trigger, body)}
    if re.match(r"application/pdf|image/", kind := request.headers.get("content-type", "").lower()):
        text, options["attach"] = trigger.text, [(f"body.{'pdf' if 'pdf' in kind else 'image'}", body)]
    elif b"\0" in body or body.startswith(b"%PDF-"):
        raise HTTPException(415, "The body is not text. Send a PDF or an image under its own Content-Type.")
    else:
        text = "\n\n".join(filter(None, [trigger.text, body.decode("utf-8-sig", "replace")]))
    run = await _start(floor, floor.agents[agent], text, f"webhook:{name}", key, **options)
    return respond({"run": run}, 202)
