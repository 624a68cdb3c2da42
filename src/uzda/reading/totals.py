"""Tells a table's lines of totals from its rows. A firm may be called Total, so words and numbers must agree."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from uzda.knowledge.formats import Unreadable
from uzda.reading.cells import Spelling

_WORD = r"(?:(?:grand|account|sub)[ -]?)?totals?|(?:общий |промежуточный )?(?:итого?|подытог)|всего"
_SURE = re.compile(
    rf"(?:{_WORD})(?::|(?: \(| (?:for|due|amount|to pay|incl\w*|excl\w*|with|usd|eur|gbp|rub)\b).*)?"
    r"|(?:итого|всего|обороты за)\b.*",
    re.I,
)
_MAYBE = re.compile(rf"(?:{_WORD}|sum|сумма)\b.*|.*\b(?:{_WORD}):?", re.I)
_ALONE = re.compile(rf"(?:{_WORD}):?", re.I)


class Line(NamedTuple):
    number: int
    cells: dict[str, str]
    label: str
    """A cell that may call the line a total."""
    sure: bool


def label_of(cells: list[str]) -> tuple[str, bool]:
    """Only the first cell can say so for sure. A note or a name further on may have such a word by chance."""
    first = next(filter(None, cells))
    if _SURE.fullmatch(first):
        return first, True
    return first if _MAYBE.fullmatch(first) else next(filter(_ALONE.fullmatch, cells), ""), False


def without_totals(lines: list[Line], numbers: list[str], spelling: Spelling) -> Iterator[Line]:
    """A total sums the rows since the top, or since any total before it."""
    amounts: list[Any] = [dict(_amounts(it, numbers, spelling)) for it in lines]
    whole, so_far, starts = Counter[str](), Counter[str](), {name: {0} for name in numbers}
    for own in amounts:
        whole.update(own)
    for line, own in zip(lines, amounts, strict=True):
        if line.label:
            adds_up = all(so_far[name] - it in starts[name] for name, it in own.items())
            if line.sure and adds_up:
                for name in numbers:
                    starts[name].add(so_far[name])
                continue
            heads_them = all(whole[name] == 2 * it for name, it in own.items())
            if line.sure or (any(own.values()) and (adds_up or heads_them)):
                raise Unreadable(
                    f"Line {line.number} may or may not be a total. Delete it, or change {line.label[:60]!r}."
                )
        so_far.update(own)
        yield line


def _amounts(line: Line, numbers: list[str], spelling: Spelling) -> Iterator[tuple[str, Any]]:
    for name in numbers:
        with suppress(ValueError):
            yield name, spelling.number(line.cells[name], whole=False)
