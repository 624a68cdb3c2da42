"""What must not wait for a model: emergency words and vital signs. A SAMPLE, NOT FOR CLINICAL USE."""

import re
from collections.abc import Iterator

from phrases import Voice

from uzda import ToolError, Tools, tool

# "No chest pain" matches too: a false alarm costs less than a missed one.
EMERGENCY = re.compile(
    r"chest\W+(?:\w+\W+){0,2}(?:pain|hurt|tight)|(?:pain|pressure|tight\w*) (?:\w+ ){0,3}chest|heart attack|stroke"
    r"|(?:can.?t|cannot|can not|not|hard to|trouble|difficulty|stopped) breath|short(?:ness)? of breath|choking"
    r"|unconscious|passed out|seizure|overdos|anaphyla|(?:heavy|severe) bleeding|bleeding (?:heavily|a lot|badly)"
    r"|suicid|kill myself|end my life|want to die"
    r"|(?:бол|дав|жж|жм)\w* (?:\w+ ){0,2}(?:груд|сердц)|(?:груд|сердц)\w* (?:\w+ )?бол|инфаркт|инсульт|задыха"
    r"|(?:не могу|трудно|тяжело) дышать|не дышит|(?:без|потеря\w*) сознани|судорог|передозиров|анафила"
    r"|сильн\w+ кровотечени|суицид|покончить с собой|не хочу жить",
    re.IGNORECASE,
)

NUMBER = r"\d{2,3}(?:[.,]\d+)?(?![.,]?\d)"
READING = rf"({NUMBER})(?: ?(?:/|over|на) ?({NUMBER}))?"
NEXT = r"(?:\b(?:to|now|then|today|before|yesterday|was|до|сейчас|теперь|потом|сегодня|вчера|был[ао]?)\b|->|→)"
LINK = (
    r"(?:\W|\b(?:it|is|s|has|at|and|but|up|down|fell|rose|went|dropped|jumped|reached|about|ago|degrees|bpm|[cfаив]|но"
    r"|уже|назад|(?:упа|подня|вырос|около|градус)\w*)\b){0,12}"
)
VITALS = {  # the words for a sign, and the lowest and highest readings that raise no alarm
    "systolic": (r"pressure|\bbp|давлени|\bад\b", 90, 179),
    "pulse": (r"pulse|heart rate|пульс|чсс", 45, 120),
    "oxygen": (r"oxygen|spo2|saturation|сатураци|кислород", 93, 100),
    "temperature": (r"\btemp|fever|температур", 35, 39.4),
}
DIASTOLIC = 50, 119
DAY = r"(?:[0-2]?\d|3[01])(?!\d)"
MONTH = r"(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec|янв|фев|ма[ря]|апр|ию[нл]|авг|сен|окт|ноя|дек)\w*"
DATE = rf"\b(?:since|from|on|со?) (?:the )?(?:{DAY}(?:st|nd|th|-го|[./:]\d\d(?!\d)| {MONTH})|{MONTH} {DAY})"
WHEN = (  # a time or a span of time, for which ⏱ then stands
    r"(?<![\w.,/])(?:\d\d?:\d\d|(?:1[0-2]|\d)(?: ?[ap]\.?m\b| утра| вечера| ночи)"
    r"|\d+ ?(?:day|hour|hr|min|week|year|дн|день|сут|час|мин|недел|лет\b)\w*)"
)
FIRST = rf"[^\d.!?⏱]{{0,25}}(?:⏱{LINK}{NEXT}?{LINK})?"


def _readings(text: str) -> Iterator[tuple[str, str, float, float]]:
    """The first after a sign's name, and each that follows on from it: "from 97 to 85", "was 37, now 40", "38-40"."""
    text = re.sub(WHEN, "⏱", re.sub(DATE, "", text.lower()))
    for sign, (words, low, high) in VITALS.items():
        on = f"{LINK}{NEXT}{LINK}" + "| ?[-–] ?" * (sign != "systolic")  # "120-80" is one pressure
        for found in re.finditer(f"(?:{words}){FIRST}({READING}(?:(?:{on}){READING})*)", text):
            for reading, under in re.findall(READING, found[1]):
                yield sign, reading, low, high
                if under and sign == "systolic":
                    yield "diastolic", under, *DIASTOLIC


def _out_of_range(text: str) -> Iterator[str]:
    for sign, reading, low, high in _readings(text):
        value = float(reading.replace(",", "."))
        if sign == "temperature" and value > 50:  # nobody is that hot in Celsius
            value = (value - 32) / 1.8
        if not low <= value <= high:
            yield f"{sign} {reading}"


def _emergency_words(text: str) -> list[str]:
    return EMERGENCY.findall(" ".join(text.split()))


@tool(effect="read")
def warning_signs(text: str) -> list[str]:
    """The emergency words and the readings in a message that a doctor must see."""
    return [*_emergency_words(text), *_out_of_range(text)]


@tool
async def raise_alarm(text: str, tools: Tools) -> str:
    """Alert the doctor, and give the patient advice even if that is refused or fails."""
    say, found = Voice(text), ", ".join(warning_signs(text))
    urgent = bool(_emergency_words(text))
    advice = say("emergency" if urgent else "reading", found=found)
    try:
        await tools.call("alert_emergency" if urgent else "alert_doctor", signs=found)
    except ToolError:
        return f"{advice} {say('not alerted')}"
    return f"{advice} {say('alerted')}"
