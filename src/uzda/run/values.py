"""Whether a value stands whole in a text. `A-17` is not in `A-170`, nor `5` in `5.50`."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property

from uzda.data import leaves
from uzda.types import Json

_JOINERS = "-‐‑./@:+'’=&?#%~"  # between two letters or digits, these make one value of both
_SPACED = re.compile(r"\d \d")
_NUMBER = re.compile(
    r"-?(?:(?P<grouped>\d{1,3}(?P<gap>[,\u00a0\u202f ])\d{3}(?:(?P=gap)\d{3})*)(?!\d)"
    r"|\d+|(?<![\w.])(?=\.\d))(?:[.,]\d+)?",
    re.ASCII,
)


def _joined(near: str, far: str, edge: str) -> bool:
    """Whether a value that ends in `edge` runs on into the next two characters."""
    if near.isalnum() or near == "_":
        return True
    return far.isalnum() and (near in _JOINERS or (near == "," and far.isdigit() and edge.isdigit()))


def _whole(text: str, start: int, end: int) -> bool:
    before, after = text[max(start - 2, 0) : start].rjust(2), text[end : end + 2].ljust(2)
    labelled = before[1] in ":=#" and before[0].isalpha()  # order:A-17
    return (labelled or not _joined(before[1], before[0], text[start])) and not _joined(
        after[0], after[1], text[end - 1]
    )


def _numbers(text: str) -> Iterator[Decimal]:
    for found in _NUMBER.finditer(text):
        if _whole(text, *found.span()):
            digits = found[0]
            if found["grouped"]:
                digits = digits.replace(found["grouped"], found["grouped"].replace(found["gap"], ""), 1)
            yield Decimal(digits.replace(",", "."))


class Haystack:
    """Text or data, made ready to be searched many times."""

    def __init__(self, data: Json) -> None:
        self.text = "\n\n".join(str(leaf) for leaf in leaves(data) if leaf is not None and not isinstance(leaf, bool))
        self._lower = self.text.lower()

    @cached_property
    def _numbers(self) -> set[Decimal]:
        return set(_numbers(self.text))

    def __contains__(self, value: Json) -> bool:
        """Text matches in any letter case, and a number in any usual spelling: 1200.5, 1,200.50 or 1 200,5."""
        if not isinstance(value, str):
            return type(value) in (int, Decimal) and value in self._numbers
        return any(True for _ in _places(value.lower(), self._lower))

    def has_exactly(self, value: str) -> bool:
        """For accounts and the like: letter case counts, and digits set apart by spaces are one value."""
        text = self.text
        return any(
            not _SPACED.fullmatch(text[max(start - 2, 0) : start + 1])
            and not _SPACED.match(text, start + len(value) - 1)
            for start in _places(value, text)
        )


def _places(value: str, text: str) -> Iterator[int]:
    start = text.find(value)
    if start >= 0 and value == value.strip() and any(map(str.isalnum, value)):
        while start >= 0:
            if _whole(text, start, start + len(value)):
                yield start
            start = text.find(value, start + 1)
