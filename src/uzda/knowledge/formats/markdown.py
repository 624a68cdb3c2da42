"""Finds the blocks of Markdown and of plain text.

Only where blocks start matters, so patterns do here what a full parser does several times slower.
"""

import re
from collections.abc import Iterator

from uzda.knowledge.formats.chunks import Block, chunked
from uzda.knowledge.formats.document import Document, decoded
from uzda.knowledge.formats.front_matter import split

_LINE = r"[^\n]*+(?:\n|\Z)"
_ITEM = r"[ \t]*+(?:[-*+•]|\d{1,9}[.)])[ \t]"
_HASHES = r"[ ]{0,3}\#{1,6}[ \t]"
_FENCE = r"(?:`{3,}+(?![^\n]*`)|~{3,}+)"
_HEADER = rf"(?=[^\n|]*+\|){_LINE}(?=[ \t:|]*+-)(?=[^\n|]*+\|)[-:| \t]++\n"
_BLANKS = r"(?:[ \t]*+(?:\n|\Z))*+"
_BLOCK = re.compile(
    rf"""{_BLANKS}(?:
        (?:{_ITEM})?[ \t]*+(?P<fence>{_FENCE}){_LINE}
            (?:(?![ \t]*+(?P=fence)[`~]*+[ \t]*+$)[^\n]*+\n)*+{_LINE}
      | (?P<hashes>{_HASHES})(?P<title>{_LINE})
      | (?P<header>{_HEADER})(?P<rows>(?:(?=[^\n|]*+\|)(?!{_HASHES}){_LINE})*+)
      | (?!{_ITEM})(?P<underlined>[^\n]++)\n[ ]{{0,3}}(?P<rule>=+|--+)[ \t]*+$
      | {_LINE}(?:(?![ \t]*+(?:$|{_FENCE})|{_ITEM}|{_HASHES}|{_HEADER}){_LINE})*+
    ){_BLANKS}""",
    re.VERBOSE | re.MULTILINE,
)
_PARAGRAPH = re.compile(rf"{_BLANKS}{_LINE}(?:(?![ \t]*+$|{_ITEM}){_LINE})*+{_BLANKS}", re.MULTILINE)
_MARKUP = re.compile(r"\[([^][]*)\]\([^()]*\)|\*\*|`|\s#+\s*$|\{#[\w-]+\}|\\(?=\W)")


def read(data: bytes) -> Document:
    meta, body, line = split(decoded(data))
    found = list(blocks(body, line))
    if title := next((it.title for it in found if it.level == 1), ""):
        meta.setdefault("title", title)
    return Document(chunked(found, "line"), meta, [])


def read_plain(data: bytes) -> Document:
    return Document(chunked((Block(it[0], 1) for it in _PARAGRAPH.finditer(decoded(data))), "line"), {}, [])


def blocks(text: str, number: int) -> Iterator[Block]:
    """Together they are exactly `text`. All get the same number."""
    for it in _BLOCK.finditer(text):
        if it["header"] and it["rows"]:
            *rows, last = it["rows"].removesuffix("\n").split("\n")
            header = text[it.start() : it.start("rows")]
            yield Block(header, number, whole=True)
            for row in (
                *(f"{row}\n" for row in rows),
                last + text[it.end("rows") - it["rows"].endswith("\n") : it.end()],
            ):
                yield Block(row, number, whole=True, header=header)
        elif it["hashes"] or it["rule"]:
            level = it["hashes"].count("#") if it["hashes"] else 1 if "=" in it["rule"] else 2
            yield Block(it[0], number, level, _MARKUP.sub(r"\1", (it["title"] or it["underlined"] or "")[:500]).strip())
        else:
            yield Block(it[0], number, whole=bool(it["fence"]))
