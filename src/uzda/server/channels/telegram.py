"""Messages and presses of buttons from Telegram. Each is stored before Telegram is told that it has come."""

import asyncio
import re
import time
from contextlib import suppress

from fastapi import HTTPException

from uzda.agent import Agent
from uzda.contract.triggers import Telegram
from uzda.journal.alarms import Alarm, Update
from uzda.journal.journal import read
from uzda.journal.ledger import Ledger
from uzda.server.channels.firing import TRIGGERED
from uzda.server.channels.words import words
from uzda.server.floor import Floor, log
from uzda.server.tokens import Caller
from uzda.server.visit import Visit
from uzda.triggers.telegram import Bot, Undelivered
from uzda.types import UNFINISHED, Json, StoreError, UsageError

VIA, _GUEST = "telegram", "telegram:"
_IDLE = 86400
_NOT_THEIRS = "forward_origin", "via_bot", "external_reply"


def caller_of(settings: Telegram, id: int) -> Caller | None:
    if person := settings.people.get(str(id)):
        return Caller(person.user, tuple(person.roles))
    return Caller(f"{_GUEST}{id}") if settings.guests else None


def chat_of(settings: Telegram, user: str | None) -> str | None:
    """A person's private chat with a bot has their own id."""
    guest = re.fullmatch(rf"{_GUEST}(\d+)", user or "") if settings.guests else None
    return next((id for id, it in settings.people.items() if it.user == user), guest and guest[1])


def in_chat(ledger: Ledger) -> bool:
    """Whether a run's user hears of it in Telegram, as nobody waits for it anywhere else."""
    return ledger.said[-1].via.startswith((VIA, *TRIGGERED)) and not ledger.started.fork


def bots(floor: Floor) -> dict[Agent, Bot]:
    """Those that people may write to."""
    every = {it: Bot(settings) for it in floor.agents.values() if (settings := it.binding.contract.telegram)}
    found = {agent: bot for agent, bot in every.items() if bot.settings.people or bot.settings.guests}
    if len({it.id for it in found.values()}) < len(found):
        raise UsageError("Two agents listen to one Telegram bot. Give each its own `token_env`.")
    return found


async def listen(floor: Floor, agent: Agent, bot: Bot) -> None:
    """Telegram lets only one program ask for a bot's updates, so the processes of a store take turns."""
    offset = 0
    while True:
        try:
            if not (release := await floor.store.hold(f"telegram {bot.id}")):
                await asyncio.sleep(2)
                continue
            try:
                while True:
                    offset = await _fetch(floor, agent, bot, offset)
            finally:
                release()
        except (Undelivered, StoreError) as error:
            log.warning("The bot of %s hears nothing. %s", agent.name, error)
            await asyncio.sleep(max(getattr(error, "again", 0) or 0, 5))


async def _fetch(floor: Floor, agent: Agent, bot: Bot, offset: int) -> int:
    updates = await bot.call("getUpdates", offset=offset, timeout=25, allowed_updates=["message", "callback_query"])
    alarms = []
    for update in updates:
        if sender := (update.get("message") or update.get("callback_query") or {}).get("from", {}).get("id"):
            user = (caller_of(bot.settings, sender) or Caller(f"{_GUEST}{sender}")).user
            with suppress(HTTPException):  # over their rate
                floor.count(user)
                key, lane = f"{VIA} {bot.id} {update['update_id']}", f"{VIA} {bot.id} {sender}"
                alarms.append(Alarm(key, agent.name, time.time(), Update(update), user, lane))
    if alarms:
        await floor.store.rearm(None, alarms)
        floor.stirred.set()
    return updates[-1]["update_id"] + 1 if updates else 0  # after a quiet week, ids begin anywhere


async def on_update(floor: Floor, agent: Agent, alarm: Alarm, it: Update) -> list[Alarm]:
    if not (settings := agent.binding.contract.telegram):
        return []
    bot, said, press = Bot(settings), words(settings.language), it.update.get("callback_query")
    message = press.get("message") if press else it.update["message"]
    sender = (press or message)["from"]["id"]
    answered = None if press else _request_in(message.get("reply_to_message"), bot)
    if not press and not answered and message["chat"]["type"] != "private":
        return []
    try:
        if not (caller := caller_of(settings, sender)):
            reply = said["stranger"].format(sender)
        elif press:
            reply = await _press(Visit(floor, caller), bot, press, said)
        elif answered:
            reply = await _answer(Visit(floor, caller), answered, message, said)
        else:
            reply = await _chat(Visit(floor, caller), agent, bot, message, alarm.key, said)
    except HTTPException as refusal:
        if refusal.status_code in (429, 503):
            raise
        reply = refusal.detail
    except (UsageError, Undelivered) as refusal:
        if isinstance(refusal, Undelivered) and refusal.again is not None:
            raise
        reply = str(refusal)
    with suppress(Undelivered):  # what was asked for is done, and must not be done again for the sake of a receipt
        if press:
            await bot.call(
                "answerCallbackQuery",
                callback_query_id=press["id"],
                text=reply[:200],
                show_alert=reply != said["noted"],
            )
        elif reply:
            await bot.send(message["chat"]["id"], reply[:1000])
    return []


def _request_in(message: Json, bot: Bot) -> str | None:
    """The request that a message of the bot's own has buttons for."""
    if not message or message.get("from", {}).get("id") != bot.id:
        return None
    buttons = [it for row in message.get("reply_markup", {}).get("inline_keyboard", ()) for it in row]
    return next((it["callback_data"].partition(" ")[2] for it in buttons if "callback_data" in it), None)


async def _press(visit: Visit, bot: Bot, press: Json, said: dict[str, str]) -> str:
    verdict, _, request = press.get("data", "").partition(" ")
    await visit.decide(request, verdict, "done" if verdict == "answered" else "")
    if message := press.get("message"):
        with suppress(Undelivered):
            await bot.call("editMessageReplyMarkup", chat_id=message["chat"]["id"], message_id=message["message_id"])
    return said["noted"]


async def _answer(visit: Visit, request: str, message: Json, said: dict[str, str]) -> str:
    _, ledger = await visit.run(request.partition("-")[0])
    if request not in ledger.requests or ledger.requests[request].request.kind != "handover":
        return said["buttons"]
    await visit.decide(request, "answered", message.get("text", ""))
    return said["noted"]


async def _chat(visit: Visit, agent: Agent, bot: Bot, message: Json, key: str, said: dict[str, str]) -> str:
    user, text = visit.caller.user, message.get("text") or message.get("caption") or ""
    foreign = any(it in message for it in _NOT_THEIRS)
    found = None if foreign else re.fullmatch(r"/(new|cancel|start|help)(?:@\w+)?(?:\s+(.*))?", text, re.S)
    command, text = (found[1], found[2] or "") if found else (None, text)
    file = message.get("document") or (message.get("photo") or [None])[-1]
    recent = [await read(agent.store, it) for it in await agent.store.runs(agent=agent.name, user=user, limit=5)]
    if any(it.key == agent.key(key, user, VIA) for ledger in recent for it in ledger.messages):
        return ""
    current = None if command == "new" else _current(recent)
    if command == "cancel" and current and current.status in UNFINISHED:
        await agent.cancel(current.run, by=user)
        return "" if current.status == "running" else said["cancelled"]
    if command not in (None, "new") or not (text or file):
        return said["help"]
    if current and current.status == "failed":
        await visit.outcome(visit.floor.begin(user, lambda watch: agent.resume(current.run, watch=watch), current.run))
    files = [(file.get("file_name", "photo.jpg"), await bot.download(file["file_id"]))] if file else []
    try:
        await visit.say(agent, text, run=current and current.run, key=key, via=VIA, untrusted=foreign, attach=files)
    except UsageError:
        now = current and await read(agent.store, current.run)
        if now and now.status in UNFINISHED and all(it.by != "user" for it in now.open_requests()):
            return said["busy"]
        raise
    return ""


def _current(recent: list[Ledger]) -> Ledger | None:
    """The conversation that a message belongs to: one that has asked the user something, or else the latest."""
    here = [it for it in recent if in_chat(it)]
    if not here or here[0].status == "cancelled":
        return None
    asking = [it for it in here[:2] if any(request.kind == "question" for request in it.open_requests())]
    if asking and (asking[0] is here[0] or here[0].said[-1].via != VIA):
        return asking[0]
    return here[0] if here[0].status in UNFINISHED or time.time() < here[0].events[-1].at + _IDLE else None
