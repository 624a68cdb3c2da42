"""Which memories bear on a query. A line of a dialogue often makes sense only beside the lines around it."""

import re
import time
from collections import defaultdict

from uzda.knowledge.finder import Found
from uzda.knowledge.shelf import BITS, Query
from uzda.knowledge.words import stemmed
from uzda.memory.records import Memory, Records

RERANKED = 40
_SPEAKER = re.compile(r"(?:\[[^\]\n]{1,40}\] )?(\w[\w .'-]{0,30}): ")
_SPREAD = {1: 0.5, -1: 0.25, 2: 0.25, -2: 0.25}
"""The share of a line's score that the lines around it get. The next is most often its answer."""
_PAUSE = 3600
_USUAL = 130  # characters in a line
_STALE = 0.2
"""What a memory that is never used comes to lose. That settles near ties, and does not hide the one right answer."""


def candidates(records: Records, query: Query, most: int, fade: float) -> list[Found[Memory]]:
    current = [number for (number,) in records.db.execute("SELECT number FROM memories WHERE state = 'current'")]
    own = {entry >> BITS: score for entry, score in records.shelf.rank(query, current).items()}
    near = {it.number: it for it in records.numbered({number + step for number in own for step in range(-3, 3)})}
    scores = defaultdict(float, own)
    for number, score in own.items():
        for step, share in _SPREAD.items():
            if _together(near[number], near.get(number + step)):
                scores[number + step] += score * share
    asked, now, found = set(stemmed(query.text).split()), time.time(), []
    for number, score in scores.items():
        memory, before = near[number], near.get(number - 1)
        if (speaker := _SPEAKER.match(memory.text)) and stemmed(speaker[1]).partition(" ")[0] in asked:
            score *= 2
        if _spoken(memory):  # "Thanks!" says little, wherever it stands
            score *= min(len(memory.text) / _USUAL, 3) ** 0.25
        if asked.intersection(stemmed(memory.month).split()) - ({"may"} if "May" not in query.text[1:] else set()):
            score = score * 1.5 + 0.25
        score -= _STALE * (1 - 0.5 ** (max(now - memory.used, 0) / fade))
        text = f"{before.text[-1000:]}\n{memory.text}" if before and _together(memory, before) else reading(memory)
        found.append(Found(memory, text, score))
    return sorted(found, key=lambda it: -it.score)[:most]


def reading(memory: Memory) -> str:
    return f"{memory.about}: {memory.text}" if memory.about else memory.text


def _together(one: Memory, other: Memory | None) -> bool:
    if other is None or one.run != other.run or abs(one.at - other.at) > _PAUSE:
        return False
    return _spoken(one) and _spoken(other)


def _spoken(memory: Memory) -> bool:
    return memory.kind == "message" or (memory.kind == "fact" and _SPEAKER.match(memory.text) is not None)
