"""Turns rows of cells into blocks that make sense apart from the rest of their table, and reads CSV."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from io import StringIO
from itertools import chain, islice, zip_longest

from uzda.knowledge.formats.chunks import MAX_HEADER, Block, chunked, tokens
from uzda.knowledge.formats.document import Document, decoded

_SAMPLE = 50  # rows that show where the header is, and what divides cells
_DECLARED = re.compile(r'"?sep=([^\n"])"?[,;\t]*\n', re.IGNORECASE)


def read(data: bytes) -> Document:
    text = decoded(data)
    if declared := _DECLARED.match(text):  # a spreadsheet does not show this line, or count it
        text = text[declared.end() :]
    delimiter = declared[1] if declared else max("\t;,|", key=lambda it: _evenness(text[:100_000], it))
    try:
        rows = csv.reader(StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
        return Document(chunked(table(enumerate(rows, 1)), "row"), {}, [])
    except csv.Error:
        lines = (it.split(delimiter) for it in text.split("\n"))
        warning = f"A quote is misplaced or a cell is very long near line {rows.line_num}, so quotes are read as text."
        return Document(chunked(table(enumerate(lines, 1)), "row"), {}, [warning])


def table(numbered: Iterable[tuple[int, Sequence[str]]]) -> Iterator[Block]:
    """The header is the first row that is as wide as most. Rows above it are a title."""
    rows = ((number, cells) for number, row in numbered if (cells := _trimmed(row)))
    if not (top := list(islice(rows, _SAMPLE))):
        return
    usual = sorted(len(cells) for _, cells in top)[len(top) // 2]
    least = usual - 1 if usual > 3 else usual  # a last column may have no name, but `Date; 2025` is no header
    wide = (i for i, (_, it) in enumerate(top[:-1]) if len(it) >= least and sum(map(bool, it)) > usual / 2)
    at = next(wide, 0)
    for number, cells in top[:at]:
        yield Block(_line(filter(None, cells)), number)
    header = _line(names := top[at][1])
    yield Block(header, top[min(at + 1, len(top) - 1)][0], whole=True)  # a place names the rows of data
    repeat = tokens(header) <= MAX_HEADER
    for number, cells in chain(top[at + 1 :], rows):
        if repeat:
            yield Block(_line(cells), number, whole=True, header=header)
        else:  # the header would crowd the rows out
            pairs = zip_longest(names[: len(cells)], cells, fillvalue="")
            yield Block(_line(f"{name[:60]}: {it}" if name else it for name, it in pairs if it), number, whole=True)


def _line(cells: Iterable[str]) -> str:
    return " | ".join(cells) + "\n"


def _trimmed(row: Sequence[str]) -> list[str]:
    cells = [" ".join(it.split()) for it in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _evenness(text: str, delimiter: str) -> int:
    """How many of the first rows this delimiter cuts into the same number of cells."""
    widths: Counter[int] = Counter()
    with suppress(csv.Error):
        rows = csv.reader(StringIO(text), delimiter=delimiter, skipinitialspace=True)
        widths.update(len(it) for it in islice(rows, _SAMPLE) if len(it) > 1)
    return max(widths.values(), default=0)
