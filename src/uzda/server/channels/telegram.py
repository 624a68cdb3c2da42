"""Messages and presses of buttons from Telegram. Each is stored before Telegram is told that it has come."""

import asyncio
import re
import time
from contextlib import suppress

from fastapi import HTTPException

from uzda.agent import Agent
from uzda.contract.triggers import Telegram
from uzda.journal.alarms import Alarm, Update
from uzda.server.channels import chat
from uzda.server.channels.chat import VIA
from uzda.server.channels.words import words
from uzda.server.floor import Floor, log
from uzda.server.tokens import Caller
from uzda.server.visit import Visit
from uzda.triggers.telegram import Bot, Undelivered
from uzda.types import Json, UsageError, UzdaError

_GUEST = "telegram:"


def caller_of(settings: Telegram, id: int) -> Caller | None:
    if person := settings.people.get(str(id)):
        return Caller(person.user, tuple(person.roles))
    return Caller(f"{_GUEST}{id}") if settings.guests else None


def chat_of(settings: Telegram, user: str | None) -> str | None:
    """A person's private chat with a bot has their own id."""
    guest = re.fullmatch(rf"{_GUEST}(\d+)", user or "") if settings.guests else None
    return next((id for id, it in settings.people.items() if it.user == user), guest and guest[1])


def bots(floor: Floor) -> dict[Agent, Bot]:
    """Those that people may write to."""
    every = {it: Bot(settings) for it in floor.agents.values() if (settings := it.binding.contract.telegram)}
    found = {agent: bot for agent, bot in every.items() if bot.settings.people or bot.settings.guests}
    if len({it.id for it in found.values()}) < len(found):
        raise UsageError("Two agents listen to one Telegram bot. Give each its own `token_env`.")
    return found


async def listen_to_all(floor: Floor) -> None:
    await asyncio.gather(*(_listen(floor, agent, bot) for agent, bot in bots(floor).items()))


async def _listen(floor: Floor, agent: Agent, bot: Bot) -> None:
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
        except Exception as error:
            log.warning("The bot of %s hears nothing. %s", agent.name, error, exc_info=not isinstance(error, UzdaError))
            await asyncio.sleep(max(getattr(error, "again", 0) or 0, 5))


async def _fetch(floor: Floor, agent: Agent, bot: Bot, offset: int) -> int:
    updates = await bot.call("getUpdates", offset=offset, timeout=25, allowed_updates=["message", "callback_query"])
    alarms = []
    for update in updates:
        came = update.get("message") or update.get("callback_query") or {}
        if not (sender := (came.get("from") or {}).get("id")):
            continue
        user, over = (caller_of(bot.settings, sender) or Caller(f"{_GUEST}{sender}")).user, False
        try:
            floor.count(user)
        except HTTPException:
            if not (over := floor.just_over(user)):
                continue
        # Messages wait their turn. A press or a /cancel is about the work that holds those up.
        queued = "message" in update and chat.command_in(came)[0] != "cancel"
        key, lane = f"{VIA} {bot.id} {update['update_id']}", f"{VIA} {bot.id} {sender}" * queued
        alarms.append(Alarm(key, agent.name, now := time.time(), Update(update, now, over), user, lane))
    if alarms:
        await floor.store.rearm(None, alarms)
        floor.stirred.set()
    return updates[-1]["update_id"] + 1 if updates else 0  # after a quiet week, ids begin anywhere


async def on_update(floor: Floor, agent: Agent, alarm: Alarm, it: Update) -> list[Alarm]:
    if not it.update or not (settings := agent.binding.contract.telegram):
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
        elif it.over:
            reply = said["too many"]
        elif press:
            reply = await _press(Visit(floor, caller), bot, press, said)
        elif answered:
            reply = await _answer(Visit(floor, caller), answered, message, said)
        else:
            reply = said.get(await chat.hear(Visit(floor, caller), agent, bot, alarm, it), "")
    except HTTPException as refusal:
        if refusal.status_code in (429, 503):
            raise
        reply = said["operators"] if refusal.status_code == 404 and caller and not caller.operates else refusal.detail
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
    """The request that a notice of the bot's own links to."""
    if not message or (message.get("from") or {}).get("id") != bot.id:
        return None
    found = re.findall(r"^\S*/#/inbox/(\S+)$", message.get("text", ""), re.M)
    return found[-1] if found else None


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
