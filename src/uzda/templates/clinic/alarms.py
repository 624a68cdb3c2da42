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

GAP, NUMBER = r"[^\d.!?]{0,25}", r"(\d{2,3}(?:[.,]\d+)?)"
PRESSURE = rf"(?:pressure|\bbp|давлени|\bад\b){GAP}"
OVER = r" ?(?:/|over|на) ?"
VITALS = {  # how to find the reading, and the lowest and highest that raise no alarm
    "systolic": (rf"{PRESSURE}{NUMBER}", 90, 179),
    "diastolic": (rf"{PRESSURE}\d+{OVER}{NUMBER}", 50, 119),
    "pulse": (rf"(?:pulse|heart rate|пульс|чсс){GAP}{NUMBER}", 45, 120),
    "oxygen": (rf"(?:oxygen|spo2|saturation|сатураци|кислород){GAP}{NUMBER}", 93, 100),
    "temperature": (rf"(?:\btemp|fever|температур){GAP}{NUMBER}", 35, 39.4),
}
NOT_A_DURATION = r"(?![.,]?\d| ?(?:day|hour|min|week|дн|час|мин|недел))"
DAY = r"(?:[0-2]?\d|3[01])(?!\d)"
MONTH = r"(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec|янв|фев|ма[ря]|апр|ию[нл]|авг|сен|окт|ноя|дек)\w*"
DATE = rf"(?i)\b(?:since|from|on|со?) (?:the )?(?:{DAY}(?:st|nd|th|-го|[./:]\d\d| {MONTH})|{MONTH} {DAY})"


def _out_of_range(text: str) -> Iterator[str]:
    for sign, (pattern, low, high) in VITALS.items():
        for found in re.finditer(pattern + NOT_A_DURATION, re.sub(DATE, "", text), re.IGNORECASE):
            value = float(found[1].replace(",", "."))
            if sign == "temperature" and value > 50:  # nobody is that hot in Celsius
                value = (value - 32) / 1.8
            if not low <= value <= high:
                yield f"{sign} {found[1]}"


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
