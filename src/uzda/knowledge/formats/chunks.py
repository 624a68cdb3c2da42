"""Cuts a document's blocks into chunks, each at the strongest boundary that leaves it and the rest a good size."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

from uzda.knowledge.formats.document import Chunk

MIN_TOKENS = 200
MAX_TOKENS = 500
MAX_HEADING = 60  # in tokens, as is the next
MAX_HEADER = 150
_SCALE = 50  # weights to a token
_LEAST = (MIN_TOKENS + 5) * _SCALE  # a little over, since blanks at the edges are dropped
# What a character adds, by the first byte of its UTF-8; fitted to the XLM-R tokenizer. The first match counts.
_COSTS = {rb"[a-z]": 10, rb"[\xd0\xd1]": 10, rb"[A-Z\s]": 18, rb"[\d\xc2-\xdf]": 23, rb"\|": 90, rb".": 52}
_WEIGHTS = bytes(next(cost for kind, cost in _COSTS.items() if re.match(kind, bytes([it]))) for it in range(256))
_LATER_BYTES = bytes(range(0x80, 0xC0))
# Each finds the last of its boundaries: a sentence that ends a line, any sentence, a line, a word.
_ENDS = r"""[.!?…]["'»”)]?\n""", r"""(?:[.!?…]["'»”)]?\s(?![a-zа-яё])|[。！？])""", r"\n", r"\s"
_IN_PROSE = [re.compile(f".*{it}", re.DOTALL) for it in _ENDS]
_IN_CODE = _IN_PROSE[2:]


class Block(NamedTuple):
    text: str  # with the line breaks that follow it
    number: int  # of its line, page, row or paragraph
    level: int = 0  # of a heading
    title: str = ""  # of a heading, without markup
    whole: bool = False  # code or a row: not cut if it fits in a chunk
    header: str = ""  # of a row's table, to repeat


def tokens(text: str) -> int:
    return -(-sum(_weights(text)) // _SCALE)


def chunked(blocks: Iterable[Block], unit: str, sheet: str = "") -> list[Chunk]:
    """`unit` is what the blocks' numbers count. Lines are counted here, from the first block's."""
    flow = _Flow([it for it in blocks if it.text])
    chunks, trails = [], list(_trails(flow.blocks))
    start, line = 0, flow.blocks[0].number if flow.blocks else 0
    while start < len(flow.text):
        index = flow.at(start)
        heading, header = _heading(trails[index] or (sheet,)), flow.blocks[index].header
        header = header if tokens(header[: MAX_HEADER * _SCALE]) <= MAX_HEADER else ""
        end = flow.cut(start, (MAX_TOKENS - tokens(heading) - tokens(header) - 1) * _SCALE, tokens(header) * _SCALE)
        piece = flow.text[start:end]
        if text := piece.lstrip("\n").rstrip():
            first = line + len(piece) - len(piece.lstrip("\n"))
            last = first + text.count("\n")
            if unit != "line":
                first, last = flow.blocks[index].number, flow.blocks[flow.at(end - 1)].number
            place = f"{unit} {first}" if first == last else f"{unit}s {first}-{last}"
            if sheet:
                place = f"sheet {_name(sheet)}, {place}"
            elif unit == "paragraph" and trails[index]:
                place = f"section {_name(trails[index][-1])}, {place}"
            chunks.append(Chunk(_mended(header + text), _mended(heading), _mended(place)))
        start, line = end, line + piece.count("\n")
    return chunks


class _Flow:
    """The blocks as one text, in which positions are offsets."""

    def __init__(self, blocks: list[Block]) -> None:
        self.blocks = blocks
        self.text = "".join(it.text for it in blocks)
        self.weights = _weights(self.text)
        self.starts = [0, *accumulate(len(it.text) for it in blocks)]
        # A heading, or a table's header, stays with what follows it.
        free = [i for i in range(1, len(blocks)) if not blocks[i - 1].level and blocks[i].header != blocks[i - 1].text]
        self.breaks = [self.starts[i] for i in free]
        self.sections = [*(self.starts[i] for i in free if blocks[i].level), len(self.text)]
        self.tail = self.back(len(self.text), _LEAST)

    def at(self, offset: int) -> int:
        return bisect_right(self.starts, offset) - 1

    def reach(self, offset: int, weight: int) -> int:
        for step in 256, 32, 4, 1:
            while offset + step <= len(self.text) and (cost := sum(self.weights[offset : offset + step])) <= weight:
                offset, weight = offset + step, weight - cost
        return offset

    def back(self, offset: int, weight: int) -> int:
        while offset and weight > 0:
            step = min(offset, 1 + weight // max(_COSTS.values()))
            offset, weight = offset - step, weight - sum(self.weights[offset - step : offset])
        return offset

    def cut(self, start: int, room: int, repeated: int) -> int:
        """Where the chunk that begins at `start` ends."""
        if (limit := self.reach(start, room)) == len(self.text):
            return limit
        low = self.reach(start, _LEAST - repeated)
        high = max(low, min(limit, self.tail))
        first, after = bisect_left(self.sections, low), bisect_right(self.sections, high)
        if first < after:
            return min(self.sections[first:after], key=lambda it: self.blocks[self.at(it)].level)
        # It is best to leave enough of this section for a chunk of its own.
        for most in min(high, self.back(self.sections[after], _LEAST)), high:
            if (found := self.last_break(most)) >= low:
                return found
        index = self.at(high)
        block, before, end = self.blocks[index], self.last_break(high), self.starts[index + 1]
        if block.whole and end <= limit and self.last_break(end) == end:
            return end
        fits = block.whole and end <= self.reach(max(before, start), room)
        if before > start and (fits or block.level or self.starts[index] == high):
            return before
        for pattern in _IN_CODE if block.whole else _IN_PROSE:
            if match := pattern.match(self.text, max(low, self.starts[index]), high):
                return match.end()
        return high

    def last_break(self, offset: int) -> int:
        return self.breaks[count - 1] if (count := bisect_right(self.breaks, offset)) else 0


def _weights(text: str) -> bytes:
    """One byte for each character."""
    return text.encode(errors="surrogatepass").translate(_WEIGHTS, _LATER_BYTES)


def _trails(blocks: list[Block]) -> Iterator[tuple[str, ...]]:
    above: dict[int, str] = {}
    trail: tuple[str, ...] = ()
    for block in blocks:
        if block.level:
            above = {level: title for level, title in above.items() if level < block.level}
            above[block.level] = " ".join(block.title[:200].split())
            trail = tuple(filter(None, above.values()))
        yield trail


def _heading(trail: tuple[str, ...]) -> str:
    """If the trail is too long, the nearest headings are kept."""
    while tokens(text := " > ".join(trail)) > MAX_HEADING:
        trail = trail[1:] or (text[:-10],)
    return text


def _name(title: str) -> str:
    return " ".join(title.replace("[", "(").replace("]", ")").split())[:40].rstrip()


def _mended(text: str) -> str:
    return text.replace("\0", "").encode(errors="replace").decode()
