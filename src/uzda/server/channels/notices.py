"""Who is told of a run's stop, and when. An alarm holds only a place in the journal, which is read as it rings."""

import time
from collections.abc import Iterator
from itertools import count, takewhile

from msgspec.structs import replace

from uzda.agent import Agent
from uzda.binding.guarding import every_guard
from uzda.contract.guards import PersonalData
from uzda.contract.triggers import Recipient, Telegram
from uzda.data import as_text
from uzda.journal.alarms import Alarm, Errand, News
from uzda.journal.events import Answered, Asked, Ended, Event
from uzda.journal.journal import read
from uzda.journal.ledger import Ledger
from uzda.run.claims import digest
from uzda.run.driver import INTERRUPTED
from uzda.run.result import request_json
from uzda.server.channels import chat, letters, telegram
from uzda.server.channels.firing import TRIGGERED
from uzda.server.channels.letters import Letter
from uzda.server.channels.words import words
from uzda.server.floor import Floor, log
from uzda.triggers.telegram import Bot, Undelivered
from uzda.types import Json, Request


def _recipients(agent: Agent) -> dict[str, Recipient]:
    """By their places among their like, so that a new address inherits the repeats that are due to the old."""
    found: dict[str, Recipient] = {}
    for it in agent.binding.contract.notices:
        names = (digest(bool(it.email), bool(it.telegram), it.role, it.of, bool(it.after), n)[:12] for n in count())
        found[next(name for name in names if name not in found)] = it
    return found


async def on_news(floor: Floor, agent: Agent, alarm: Alarm, news: News) -> list[Alarm]:
    ledger = Ledger(news.run, (await floor.store.events(news.run))[: news.seq])
    if not (ended := ledger.ended) or (ledger.started.fork and ledger.started.ceiling != "act"):
        return []
    since = [*takewhile(lambda it: not isinstance(it, Ended), reversed(ledger.events[:-1]))]
    return [
        Alarm(f"{news.run}/{event.seq}/{to}", agent.name, at, Errand(news.run, event.seq, to), lane=f"{news.run}/{to}")
        for event, to, at in _errands(agent, ledger, since[::-1], ended)
    ]


def _errands(agent: Agent, ledger: Ledger, since: list[Event], ended: Ended) -> Iterator[tuple[Event, str, float]]:
    contract, via = agent.binding.contract, ledger.said[-1].via
    stop: list[Event] = [] if (ended.why or "").startswith(INTERRUPTED) else [ended]  # such a run goes on by itself
    for event in since + stop:
        for name, it in _recipients(agent).items():
            if _hears(it, ledger, event, via):
                yield event, name, event.at + (it.after or 0 if isinstance(event, Asked) else 0)
    if contract.telegram and chat.in_chat(ledger) and telegram.chat_of(contract.telegram, ledger.started.user):
        asked = [it for it in since if isinstance(it, Asked)]
        theirs: list[Event] = [it for it in asked if it.request.by == "user"]
        passed_on = via == chat.VIA and asked and not theirs and ledger.messages[-1] in since
        yield from ((it, "", it.at) for it in theirs + (stop if ended.status != "waiting" or passed_on else []))


def _hears(it: Recipient, ledger: Ledger, event: Event, via: str) -> bool:
    def concerned(request: Request) -> bool:
        return "requests" in it.of and (request.by == it.role if it.role else request.by != "user")

    match event:
        case Asked(request):
            return concerned(request)
        case Answered(verdict="expired"):
            return concerned(ledger.requests[event.request].request)
        case Ended("done"):
            return "answers" in it.of and via.startswith(TRIGGERED)
        case Ended("failed" | "stopped"):
            return "failures" in it.of
    return False


async def on_errand(floor: Floor, agent: Agent, alarm: Alarm, errand: Errand) -> list[Alarm]:
    contract = agent.binding.contract
    to = _recipients(agent).get(errand.to)
    if not await floor.store.status(errand.run):
        return []
    event = (ledger := await read(floor.store, errand.run)).events[errand.seq - 1]
    if isinstance(event, Asked) and (event.request.expired or event.request not in ledger.open_requests()):
        return []
    id = f"{errand.run}-{errand.seq}-{errand.to}-{errand.number}"
    try:
        if to:
            await _notify(floor, agent, to, ledger, event, id, again=errand.number > 1)
        elif contract.telegram and not errand.to:
            await _tell_user(floor, contract.telegram, ledger, event, id)
    except Undelivered as error:
        if error.again is not None:
            raise
        log.error("A notice of run %s is given up. %s", errand.run, error)
    if not (to and to.every and isinstance(event, Asked)):
        return []
    return [replace(alarm, at=time.time() + to.every, what=replace(errand, number=errand.number + 1), tries=0)]


async def _notify(
    floor: Floor, agent: Agent, to: Recipient, ledger: Ledger, event: Event, id: str, *, again: bool
) -> None:
    said, request = words(to.language), event.request if isinstance(event, Asked) else None
    kind = request.kind if request else event.status if isinstance(event, Ended) else "expired"
    title = said["again"].format(said[kind]) if request and (again or to.after) else said[kind]
    guards = (it for member in agent.binding.team.values() for _, _, it in every_guard(member.contract))
    wanted = not any(isinstance(it, PersonalData) for it in guards) if to.details is None else to.details
    whole = wanted and not ledger.secret and not (request and request.tool == "guard")
    whose = " · ".join(filter(None, [ledger.started.user, ledger.said[-1].via]))
    letter = Letter(
        id,
        f"{agent.name}: {title}",
        f"{whose}\n{letters.details(event, to.language)}".strip() if whole else "",
        f"{floor.url}/#/{f'inbox/{request.id}' if request else f'runs/{ledger.run}'}",
        request if whole else None,
    )
    if to.email:
        await letters.by_mail(to.email, letter)
    elif to.telegram and (settings := agent.binding.contract.telegram):
        await letters.to_telegram(Bot(settings), to.telegram, letter, to.language)
    else:
        about = request.id if request else event.request if isinstance(event, Answered) else None
        fields: Json = {
            "type": kind,
            "agent": agent.name,
            "run": ledger.run,
            "request": about,
            "user": ledger.started.user,
        }
        if whole and isinstance(event, Asked | Ended):
            fields["data"] = request_json(event.request) if isinstance(event, Asked) else event.output or event.why
        await letters.to_webhook(to, letter, fields)


async def _tell_user(floor: Floor, settings: Telegram, ledger: Ledger, event: Event, id: str) -> None:
    said = words(settings.language)
    match event:
        case Asked(request) if request.kind == "question":
            letter = Letter(id, "", request.why, "")
        case Asked(request):
            letter = Letter(id, said[request.kind], letters.details(event, settings.language), "", request)
        case Ended("done"):
            letter = Letter(id, "", as_text(event.output).strip() or said["done"], "")
        case Ended(status, why=why):
            letter = Letter(id, why if why and why in floor.sayings else said[status], "", "")
    if theirs := telegram.chat_of(settings, ledger.started.user):
        await letters.to_telegram(Bot(settings), theirs, letter, settings.language)
