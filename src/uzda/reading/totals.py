"""Tells a table's lines of totals from its rows. A firm may be called Total, so words and numbers must agree."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

from uzda.knowledge.formats import Unreadable
from uzda.reading.cells import Spelling

_WORD = r"(?:(?:grand|account|sub)[ -]?)?totals?|(?:общий |промежуточный )?(?:итого?|подытог)|всего"
_ALONE = re.compile(rf"(?:{_WORD}):?", re.I)
_SURE = re.compile(
    rf"(?:{_WORD})(?::| \(.*| (?:for|due|amount|to pay|incl\w*|excl\w*|with|usd|eur|gbp|rub|по|за|к|с|без)\b.*)?"
    r"|(?:итого|обороты за)\b.*",
    re.I,
)
_MAYBE = re.compile(r"total|\bsum\b|итог(?!ам)|всего|сумма|обороты|подытог", re.I)


class Line(NamedTuple):
    number: int
    cells: dict[str, str]
    label: str
    """A cell that may call the line a total."""
    sure: bool


def label_of(cells: list[str], read: Iterable[str]) -> tuple[str, bool]:
    """The first cell, or one that is read. A note in another column may have such a word by chance."""
    hints = [*filter(_MAYBE.search, [next(filter(None, cells)), *read])]
    if sure := next(filter(_SURE.fullmatch, hints), ""):
        return sure, True
    return next(chain(hints, filter(_ALONE.fullmatch, cells)), ""), False


def without_totals(lines: list[Line], numbers: list[str], spelling: Spelling) -> Iterator[Line]:
    """A total sums the rows since the top, or since any total before it."""
    amounts = [dict(_amounts(it, numbers, spelling)) for it in lines]
    whole, so_far, rows = Counter[str](), Counter[str](), 0
    starts = {name: {0: 0} for name in numbers}  # for each sum at which a part began, the rows before that part
    for own in amounts:
        whole.update(own)
    for line, own in zip(lines, amounts, strict=True):
        if line.label:
            summed = min((rows - starts[name].get(so_far[name] - it, rows) for name, it in own.items()), default=0)
            blank = not any(map(str.isalnum, "".join(line.cells[name] for name in numbers)))
            if line.sure and (summed or blank):
                for name in numbers:
                    starts[name].setdefault(so_far[name], rows)
                continue
            heads_them = len(lines) > 2 and all(whole[name] == 2 * it for name, it in own.items())
            if line.sure or (any(own.values()) and (summed > 1 or heads_them)):
                raise Unreadable(
                    f"Line {line.number} may or may not be a total. Delete it, or change {line.label[:60]!r}."
                )
        so_far.update(own)
        rows += 1
        yield line


def _amounts(line: Line, numbers: list[str], spelling: Spelling) -> Iterator[tuple[str, Any]]:
    for name in numbers:
        with suppress(ValueError):
            yield name, spelling.number(line.cells[name], whole=False)
