"""Which conversation a private message in Telegram belongs to, and giving it to that."""

import re
import time
from functools import partial

from uzda.agent import Agent
from uzda.journal.alarms import Alarm, Update
from uzda.journal.journal import read
from uzda.journal.ledger import Ledger
from uzda.server.channels.firing import TRIGGERED
from uzda.server.visit import Visit
from uzda.triggers import reminders
from uzda.triggers.telegram import Bot
from uzda.types import UNFINISHED, Json, UsageError

VIA = "telegram"
_IDLE, _NEWEST = 86400, 50
_NOT_THEIRS = {"forward_origin", "via_bot", "external_reply"}


def in_chat(ledger: Ledger) -> bool:
    """Whether a run's user hears of it in Telegram, as nobody waits for it anywhere else."""
    return ledger.said[-1].via.startswith((VIA, *TRIGGERED)) and not ledger.started.fork


def command_in(message: Json) -> tuple[str | None, str]:
    text = message.get("text") or message.get("caption") or ""
    found = re.fullmatch(r"/(new|cancel|start|help)(?:@\w+)?(?:\s+(.*))?", text, re.S)
    return (found[1], found[2] or "") if found and _NOT_THEIRS.isdisjoint(message) else (None, text)


async def hear(visit: Visit, agent: Agent, bot: Bot, alarm: Alarm, it: Update) -> str:
    """Gives the name of the words to reply with, if any."""
    store, user, message = agent.store, visit.caller.user, it.update["message"]
    (command, text), file = command_in(message), message.get("document") or (message.get("photo") or [None])[-1]
    recent = await _recent(agent, user)
    if any(said.key == agent.key(alarm.key, user, VIA) for ledger in recent for said in ledger.messages):
        return ""
    afresh = await store.alarms(key=f"{alarm.lane} new")  # an alarm that does nothing is the mark of a bare /new
    current = None if command == "new" or afresh else _current(recent)
    if command == "cancel":
        for queued in await store.alarms(agent=agent.name, user=user):
            if isinstance(queued.what, Update) and queued.lane and 0 < queued.what.came < it.came:
                await store.rearm(queued, [])
        if current and current.status in UNFINISHED:
            await agent.cancel(current.run, by=user)
            return ""
    if command == "new" and not (text or file):
        await store.rearm(None, [Alarm(f"{alarm.lane} new", agent.name, time.time() + 30 * _IDLE, Update(None), user)])
        return "noted"
    if command not in (None, "new") or not (text or file):
        return "help"
    if current and (current := await _at_rest(visit, agent, current)):
        if current.cancelled or not await store.alarms(key=alarm.key):
            return ""
        asked = [current.requests[one.id] for one in current.open_requests() if one.by == "user"]
        if current.status in UNFINISHED and not asked and not current.due:
            return "busy"
        if any(one.at > it.came for one in asked):
            return "early"
    files = [(file.get("file_name", "photo.jpg"), await bot.download(file["file_id"]))] if file else []
    options: Json = {"key": alarm.key, "via": VIA, "untrusted": not _NOT_THEIRS.isdisjoint(message), "attach": files}
    try:
        await visit.say(agent, text, run=current and current.run, **options)
    except UsageError:
        if current and current.status in UNFINISHED and not asked:
            return "busy"
        raise
    for mark in afresh:
        await store.rearm(mark, [])
    return ""


async def _recent(agent: Agent, user: str) -> list[Ledger]:
    found: list[Ledger] = []
    for run in await agent.store.runs(agent=agent.name, user=user, limit=_NEWEST):
        if in_chat(ledger := await read(agent.store, run)):
            found.append(ledger)
            if sum(it.said[0].via == VIA for it in found) == 3:  # enough to know an update that comes again
                break
    return found


def _current(recent: list[Ledger]) -> Ledger | None:
    """The user's own latest conversation, unless a triggered run has asked or reminded them of something since."""
    own = next((it for it in recent if any(said.via == VIA for said in it.said)), None)
    asking = [it for it in recent if any(one.kind == "question" for one in it.open_requests())]
    reminding = [it for it in recent if it.said[-1].via == reminders.VIA and it.status == "done"]
    others = [it for it in asking if it.said[-1].via != VIA] + ([] if own in asking else reminding)
    latest = max(filter(None, [own, *others]), key=lambda it: it.events[-1].at, default=None)
    if not latest or latest.cancelled or latest.status == "cancelled":
        return None
    return latest if latest.status in UNFINISHED or time.time() < latest.events[-1].at + _IDLE else None


async def _at_rest(visit: Visit, agent: Agent, ledger: Ledger) -> Ledger:
    if ledger.status == "failed":
        await visit.outcome(visit.floor.begin(visit.caller.user, partial(agent.resume, ledger.run), ledger.run))
    elif ledger.status != "running":
        return ledger
    async for _ in visit.floor.follow(ledger.run, ledger.seq):
        pass
    return await read(agent.store, ledger.run)
