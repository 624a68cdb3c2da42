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


def _out_of_range(text: str) -> Iterator[str]:
    for sign, (pattern, low, high) in VITALS.items():
        for found in re.finditer(pattern + NOT_A_DURATION, text, re.IGNORECASE):
            value = float(found[1].replace(",", "."))
            if sign == "temperature" and value > 50:  # nobody is that hot in Celsius
                value = (value - 32) / 1.8
            if not low <= value <= high:
                yield f"{sign} {found[1]}"


@tool(effect="read", trusted=True)
def emergency_advice(text: str) -> str:
    """What to tell a patient whose words point to an emergency, or nothing."""
    return Voice(text)("emergency") if EMERGENCY.search(" ".join(text.split())) else ""


@tool(effect="read", trusted=True)
def vitals_out_of_range(text: str) -> list[str]:
    """The readings in a message that a doctor must see."""
    return list(_out_of_range(text))


@tool(trusted=True)
async def raise_alarm(text: str, tools: Tools) -> str:
    """Alert the doctor, and give the patient advice even if that is refused or fails."""
    found = ", ".join(_out_of_range(text))
    try:
        await tools.call("alert_doctor", readings=found)
    except ToolError:
        return Voice(text)("not alerted", found=found)
    return Voice(text)("alerted", found=found)
