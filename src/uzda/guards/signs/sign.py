"""What a detector reports."""

from collections.abc import Iterable
from typing import NamedTuple


class Sign(NamedTuple):
    start: int
    end: int
    why: str  # a fixed phrase: it goes to the journal, so it quotes nothing
    sure: bool


def merged(signs: Iterable[Sign]) -> list[Sign]:
    """In order and without overlaps, so that they can be masked. Where two overlap, a sure one gives the reason."""
    result: list[Sign] = []
    for sign in sorted(signs, key=lambda sign: sign.start):
        if result and sign.start < (last := result[-1]).end:
            best = sign if sign.sure > last.sure else last
            result[-1] = Sign(last.start, max(last.end, sign.end), best.why, best.sure)
        else:
            result.append(sign)
    return result
