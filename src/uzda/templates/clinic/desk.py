"""The conversation: consent first, then one short errand for each kind of request."""

import re
from typing import Any, get_args

from clock import times_in
from medicines import named_in, says_only
from phrases import Voice
from records import ZONE, Speciality

from uzda import StepError, Steps

SORT = "Which kind of request is this message?"
REFER = "Which doctor is this for? Heart: cardiology. Skin: dermatology. Head, nerves: neurology. Else general."
JUDGE = "Does the leaflet hold the answer to the question?"
DUE = "⏰ "  # a reminder comes back as a message, marked with this
SCORE = re.compile(r"\D*(10|\d)(?: ?(?:/|out of|из) ?10)?\D*")
NEVER_MIND = re.compile(
    r"\W*(?:(?:no|sorry|actually|нет|я)\W+)?(?:cancel\b.*|stop|never ?mind|forget it|(?:i )?changed my mind"
    r"|отмен(?:а|и|ите)\b.*|стоп|не надо|передумала?)\W*",
    re.IGNORECASE,
)
STOP_WORDS = (  # with any other, such as "except" or an unlisted medicine, the wrong reminders could be stopped
    r"stop|cancel|delete|remove|turn off|no more|(don.?t|do not) remind|all|the|any ?more"
    r"|(отмен|отключ|удал|убер|перестан)\w*|хватит|не (надо |нужно )?напомин\w+|напомина(ть|ни\w+)|больше|все|мои"
)


class ChangedMind(Exception):
    """The patient has broken off an errand."""


async def serve(steps: Steps) -> str:
    say = Voice(steps.text)
    try:
        if not await steps.call("consent", purpose="health"):
            await steps.call("ask_consent", purpose="health")
    except StepError:
        return say("no consent")
    if DUE in steps.text:
        return steps.text.partition(DUE)[2]
    usual = interactions if len(await steps.compute(named_in, steps.text)) > 1 else answer
    errand = next((it for it, words in ERRANDS.items() if re.search(words, steps.text, re.IGNORECASE)), usual)
    try:
        return await errand(steps, say)
    except ChangedMind:
        return say("unchanged")
    except StepError as error:  # not a hand-over: a run that waits for staff cannot hear an emergency
        return say("not done", why=error)


async def book(steps: Steps, say: Voice) -> str:
    history = {field: await _ask(steps, say(field)) for field in ("complaint", "since", "medicines", "allergies")}
    while not (score := SCORE.fullmatch(await _ask(steps, say("severity")))):
        pass
    severity = int(score[1])
    referral = await steps.think(REFER, output={"speciality": [*get_args(Speciality)]})
    if not (slot := await steps.call("find_slot", **referral, severity=severity)):
        return say("no slot")
    await _confirm(steps, say("offer", **slot))
    await steps.call("book", **slot, history={**history, "severity": severity})
    return say("booked", **slot)


async def cancel_visit(steps: Steps, say: Voice) -> str:
    if not (visits := await steps.call("coming_visits")):
        return say("no visits")
    chosen = await steps.ask(say("which visit", visits=_numbered(visits))) if len(visits) > 1 else "1"
    if not (visit := {str(number): it for number, it in enumerate(visits, 1)}.get(chosen.strip(" .#№"))):
        return say("unchanged")
    await _confirm(steps, say("cancel", **visit))
    await steps.call("cancel_visit", id=visit["id"])
    return say("cancelled", **visit)


async def list_visits(steps: Steps, say: Voice) -> str:
    visits = await steps.call("coming_visits")
    return say("visits", visits=_numbered(visits)) if visits else say("no visits")


async def move_visit(steps: Steps, say: Voice) -> str:
    return say("move")


async def remind(steps: Steps, say: Voice) -> str:
    if len(names := await steps.compute(named_in, steps.text)) != 1:
        return say("which")
    (medicine,) = names
    times = await steps.compute(times_in, steps.text)
    if not (times := times or await steps.compute(times_in, await _ask(steps, say("when")))):
        return say("no times")
    already = {_time_of(it) for it in await steps.call("list_reminders") if medicine in it["text"]}
    notes = await _warnings(steps, say, [medicine, *await _taken(steps)])
    if kept := sorted(already - {*times}):  # or one who meant to move a dose would take two
        notes.append(say("kept", medicine=medicine, times=", ".join(kept)))
    await _confirm(steps, "\n".join([*notes, say("daily", medicine=medicine, times=", ".join(times), zone=ZONE)]))
    for time in times:
        if time not in already:  # a second reminder of one dose could be taken for a second dose
            cron = f"{int(time[3:])} {int(time[:2])} * * *"
            await steps.call("remind", text=DUE + say("reminder", medicine=medicine), when=cron)
    return say("set")


async def stop_reminders(steps: Steps, say: Voice) -> str:
    """Those of the medicines that the message names, or else all."""
    if not await steps.compute(says_only, steps.text, STOP_WORDS):
        return say("which to stop")
    names, reminders = await steps.compute(named_in, steps.text), await steps.call("list_reminders")
    if not (chosen := [it for it in reminders if not names or any(name in it["text"] for name in names)]):
        return say("no reminders")
    await _confirm(steps, say("stop", reminders=_listed(chosen)))
    for reminder in chosen:
        await steps.call("cancel_reminder", id=reminder["id"])
    return say("stopped")


async def list_reminders(steps: Steps, say: Voice) -> str:
    return _listed(await steps.call("list_reminders")) or say("no reminders")


async def interactions(steps: Steps, say: Voice) -> str:
    asked = await steps.compute(named_in, steps.text)
    if not asked or len(names := sorted({*asked, *await _taken(steps)})) < 2:
        return say("too few")
    return "\n".join([*await _warnings(steps, say, names), say("checked", names=", ".join(names))])


async def answer(steps: Steps, say: Voice) -> str:
    request = (await steps.think(SORT, output={"request": ["information", "diagnosis", "other"]}))["request"]
    if request != "information":
        return say("no diagnosis" if request == "diagnosis" else "menu")
    for passage in await steps.call("search_knowledge", query=steps.text):
        case = {"leaflet": passage["text"], "question": steps.text}
        if (await steps.think(JUDGE, data=case, output={"answers": "boolean"}, alone=True))["answers"]:
            return say("quote", text=passage["text"], source=passage["source"])
    return say("unknown")


async def withdraw_consent(steps: Steps, say: Voice) -> str:
    await _confirm(steps, say("withdraw"))
    for reminder in await steps.call("list_reminders"):
        await steps.call("cancel_reminder", id=reminder["id"])
    await steps.call("withdraw_consent", purpose="health")
    return say("withdrawn")


# Words pick an errand, as a small model confuses them. The first match wins, and `serve` has the rest.
VISIT = r"(ap+oint|appt|booking|visit|\bзапис[ьи]\b|\bпри[её]м|визит)"
ERRANDS = {
    withdraw_consent: r"(withdraw|revoke|delete|take back).*consent|(отзыв|отоз|удал).*согласи",
    stop_reminders: r"(stop|cancel|delete|remove|turn off|no more) (\w+ ){0,2}remind|(don.?t|do not) remind"
    r"|(отмен|отключ|удал|убер|хватит|перестан)\w* (\w+ ){0,2}напомин|\bне (надо |нужно )?напомин",
    cancel_visit: rf"(cancel|cancle|call off|отмен).*{VISIT}|{VISIT}.*(cancel|отмен)|удал\w+ (мою )?запись"
    rf"|(can.?t (come to|make( it to)?) (my|the|\w+.s)|не (с?могу прийти|приду)( \w+)? на) (\w+ )?{VISIT}",
    move_visit: rf"resched|(\bmove|\bchange|postpone|перен[ео]с)\w* (\w+ ){{0,2}}{VISIT}",
    list_visits: rf"(when|what time|show|list)\b.* my (\w+ )?{VISIT}|(когда|какие|покажи).* (мо\w+|у меня) {VISIT}"
    r"|am i booked|\bя записана?\b",
    list_reminders: r"(what|which|show|list) (\w+ ){0,2}reminders|(какие|покажи\w*) (\w+ ){0,2}напоминания",
    remind: r"remind|напом",
    answer: r"what .*bring|how .*prepare|что .*(взять|брать)|как .*готовиться",
    book: r"\bbook|ap+ointment|see an? (doctor|\w+ist)|запиш|записат|запись к|на при[её]м|(хочу|нужно|надо) к врачу",
    interactions: r"interact|together|(take|safe|mix).* with|взаимодейств|совмест|вместе|(пить|принимать).* со? ",
}


async def _ask(steps: Steps, question: str) -> str:
    """For questions whose answer is kept, so that "never mind" does not become a complaint."""
    if NEVER_MIND.fullmatch(reply := await steps.ask(question)):
        raise ChangedMind
    return reply


async def _confirm(steps: Steps, question: str) -> None:
    """A no ends the errand here. Whether any other answer is a yes is for the contract to say."""
    if re.match(r"\W*(no|n|nope|нет|не надо)\b", await steps.ask(question), re.IGNORECASE):
        raise ChangedMind


def _numbered(visits: list[dict[str, Any]]) -> str:
    return "\n".join(f"{number}. {it['doctor']}, {it['at']}" for number, it in enumerate(visits, 1))


async def _taken(steps: Steps) -> list[str]:
    reminders = " ".join(it["text"] for it in await steps.call("list_reminders"))
    return [*await steps.call("medicines_on_file"), *await steps.compute(named_in, reminders)]


async def _warnings(steps: Steps, say: Voice, names: list[str]) -> list[str]:
    return [say("clash", **pair) for pair in await steps.call("check_interactions", names=names)]


def _time_of(reminder: dict[str, Any]) -> str:
    minute, hour, *_ = reminder["cron"].split()
    return f"{hour:0>2}:{minute:0>2}"


def _listed(reminders: list[dict[str, Any]]) -> str:
    return "\n".join(sorted(f"{_time_of(it)} {it['text'].removeprefix(DUE)}" for it in reminders))
