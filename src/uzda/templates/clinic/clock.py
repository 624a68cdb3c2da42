"""Reads the times of day in a message. A wrong time for a medicine does harm, so it never guesses."""

import re
from itertools import pairwise

from medicines import says_only

PARTS = {  # the words for a part of the day, and the hours that it has
    r"a\.? ?m": range(12),
    r"p\.? ?m": range(12, 24),
    "(?:in the |every )?morning|утра|утром": range(1, 12),
    "(?:in the |every )?afternoon|дня|дн[её]м": range(11, 18),
    "(?:in the |every )?evening|вечера|вечером": range(16, 24),
    "(?:at |every )?night|ночи|ночью": [21, 22, 23, 0, 1, 2, 3, 4, 5],
}
TIME = re.compile(
    r"(?P<at>(?:^|\b(?:at|в)) ?)?(?<![\d:.])(?P<hour>\d\d?)(?:(?P<mark>[:.])(?P<minute>[0-5]\d))?"
    rf"(?P<unit> ?(?:o.?clock|час(?:а|ов)?))?(?: ?(?P<part>{'|'.join(PARTS)}))?\b"
)
PART_FIRST = r"\b(?:in the |every )?(morning|afternoon|evening|утром|дн[её]м|вечером) ((?:at|в) \d+(?:[:.]\d\d)?)"
JOIN = re.compile(r"(?:[ .,;&]|and|then|и|потом)*")
NOON, MIDNIGHT = r"(?:12 )?\b(?:noon|midday|полдень)\b", r"(?:12 )?\b(?:midnight|полночь)\b"
DOSE = r"\d+(?:[.,]\d+)? ?(?:(?:mg|mcg|ml|g|мг|мкг|мл|г)\b|(?:tab|pill|capsule|табл|капсул)\w*)"
# Any other word may hold one more time ("and at supper"), or change one ("half past", "on alternate days").
PLAIN = (
    r"remind|need|don.?t forget|set|add|change|a|then|every ?day|each day|напом\w+|поставь(?:те)?|по|потом|ежедневно"
    r"|каждый день"
)
HOW_OFTEN = {1: "once|(?:1 )?раз", 2: "twice|дважды|2 (?:times|раза)", 3: "thrice|трижды|3 (?:times|раза)"}


def times_in(text: str) -> list[str]:
    """Every time, as HH:MM. If any one is in doubt there are none, since a missed dose is wrong too."""
    text = re.sub(DOSE, "", " ".join(text.lower().split()))
    text = re.sub(MIDNIGHT, "12 am", re.sub(NOON, "12 pm", text))
    text = re.sub(PART_FIRST, r"\2 \1", text)
    counts = set()
    for count, words in sorted(HOW_OFTEN.items(), reverse=True):
        text, said = re.subn(rf"\b(?:{words}) (?:a day|daily|в день)\b", "", text)
        counts |= {count} if said else set()
    found = list(TIME.finditer(text))
    if not says_only(TIME.sub(" ", text), PLAIN):
        return []
    if not all(JOIN.fullmatch(text, one.end(), other.start()) for one, other in pairwise(found)):
        return []  # "8 am, sorry, 9 am", or "8 am and vitamin D at 9 pm"
    # "8:30" is morning only for somebody who writes 20:30 for the evening, as all do in Russian.
    full_clock = not any(it["part"] for it in found) and bool(
        re.search("[а-я]", text) or any(_beyond_twelve(it["hour"]) for it in found)
    )
    times = [_time(it, full_clock, after_at=found[0]["at"] is not None) for it in found]
    return sorted({*times}) if all(times) and counts <= {len({*times})} else []


def _time(found: re.Match[str], full_clock: bool, *, after_at: bool) -> str:
    hour, minute, part = int(found["hour"]), found["minute"], found["part"]
    like_a_time = found["mark"] == ":" or (minute and hour > 12 and not "01" <= minute <= "12")  # not 1.25 or 15.01
    # "3 дня" is three days, and "2 at night" may be two tablets.
    by_its_part = part not in (None, "дня") and (after_at or minute or re.fullmatch(r"[ap]\W*m|утра|вечера|ночи", part))
    if not (like_a_time or found["at"] or found["unit"] or by_its_part):
        return ""
    hours = {hour, (hour + 12) % 24} if 1 <= hour <= 12 else {hour} & {*range(24)}
    if part:
        hours &= next({*them} for words, them in PARTS.items() if re.fullmatch(words, part))
    elif _beyond_twelve(found["hour"]) or (full_clock and minute):
        hours &= {hour}
    return f"{hours.pop():02}:{minute or '00'}" if len(hours) == 1 else ""


def _beyond_twelve(hour: str) -> bool:
    """Whether only the 24-hour clock has an hour that is written so."""
    return hour.startswith("0") or int(hour) > 12
