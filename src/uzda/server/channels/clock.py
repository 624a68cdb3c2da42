"""Rings the store's alarms. One is replaced by what follows it only once its work is done, so none is lost."""

import time
from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import HTTPException
from msgspec.structs import replace

from uzda.agent import Agent
from uzda.journal.alarms import Alarm, Cron, Errand, News, Reminder, Update
from uzda.server.channels import firing, letters, notices, telegram
from uzda.server.floor import Floor, log
from uzda.types import UzdaError

_HANDLERS: dict[type, Callable[[Floor, Agent, Alarm, Any], Awaitable[list[Alarm]]]] = {
    Cron: firing.on_cron,
    Reminder: firing.on_reminder,
    News: notices.on_news,
    Errand: notices.on_errand,
    Update: telegram.on_update,
}
_LONGEST_PAUSE, AT_ONCE = 3600, 200


async def prepare(floor: Floor) -> None:
    """Checks the secrets, and winds the crons."""
    telegram.bots(floor)
    for agent in floor.agents.values():
        contract = agent.binding.contract
        for trigger in contract.triggers.values():
            if trigger.secret_env:
                (firing.signer if trigger.webhook == "standard" else firing.secret)(trigger.secret_env)
        for it in contract.notices:
            if it.secret_env:
                firing.signer(it.secret_env)
            if it.email:
                letters.mail_settings()
        if crons := firing.crons(agent):
            await floor.store.rearm(None, crons)


async def ring(floor: Floor, alarm: Alarm) -> None:
    """The caller sees to it that nobody else is at it now."""
    try:
        following = await _HANDLERS[type(alarm.what)](floor, floor.agents[alarm.agent], alarm, alarm.what)
    except Exception as error:
        following = _again(alarm, error)
    await floor.store.rearm(alarm, following)


def _again(alarm: Alarm, error: Exception) -> list[Alarm]:
    if isinstance(error, HTTPException):  # the server is full, or closing
        return [replace(alarm, at=time.time() + 1)]
    last = alarm.tries >= firing.TRIES and not isinstance(alarm.what, Cron | Reminder)
    fate = "It is given up" if last else "It will be tried again"
    log.error("%s: %s %s.", alarm.key, error, fate, exc_info=None if isinstance(error, UzdaError) else error)
    pause = min(max(2**alarm.tries, getattr(error, "again", 0) or 0), _LONGEST_PAUSE)
    return [] if last else [replace(alarm, at=time.time() + float(pause), tries=min(alarm.tries + 1, firing.TRIES))]
