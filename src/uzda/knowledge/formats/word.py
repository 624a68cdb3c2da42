"""Reads a DOCX file's paragraphs, lists, tables and notes in order, with tracked changes accepted."""

import re
from collections.abc import Iterator
from io import BytesIO
from itertools import count
from typing import Any, TypeAlias

import docx
from docx.oxml import parse_xml

from uzda.knowledge.formats.chunks import Block, chunked
from uzda.knowledge.formats.document import Document, Unreadable, check_office, titled
from uzda.knowledge.formats.tables import table

Element: TypeAlias = Any
"""The XML is walked, since python-docx's own objects pass over content controls, insertions and text boxes."""

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_SIGNS = {f"{_W}tab": "\t", f"{_W}br": "\n", f"{_W}cr": "\n", f"{_W}noBreakHyphen": "-"}
_UNSEEN = {"del", "moveFrom", "pPr", "Fallback"}  # the last is a second copy of a text box
_HEADING = re.compile(r"(?:heading|заголовок) ?([1-9])", re.IGNORECASE)


def read(data: bytes) -> Document:
    check_office(data)
    document = docx.Document(BytesIO(data))
    styles = {it.get(f"{_W}styleId"): it for it in document.styles.element.iter(f"{_W}style")}
    parts = {it.reltype.rpartition("/")[2]: it.target_part for it in document.part.rels.values() if not it.is_external}
    roots = [document.element.body, *(parse_xml(parts[it].blob) for it in ("footnotes", "endnotes") if it in parts)]
    numbers = count(1)
    chunks = chunked((it for root in roots for it in _blocks(root, styles, numbers)), "paragraph")
    if not chunks and "image" in parts:
        raise Unreadable("The file has only pictures, such as scans, and no text. Run OCR on it.")
    named = any(it.reltype.endswith("/core-properties") for it in document.part.package.rels.values())
    return Document(chunks, titled(document.core_properties.title if named else None), [])


def _blocks(root: Element, styles: dict[str, Element], numbers: Iterator[int]) -> Iterator[Block]:
    for it in _within(root, "p", "tbl"):
        if it.tag == f"{_W}tbl":
            rows = (list(_cells(row)) for row in _within(it, "tr"))
            yield from table((next(numbers), row) for row in rows if any(row))
        elif text := _text(it).strip():
            level, listed = _kind(it, styles)
            mark = "#" * level + " " if level else "- " if listed else ""
            yield Block(f"{mark}{text}\n\n", next(numbers), level, text)


def _within(parent: Element, *tags: str) -> Iterator[Element]:
    """The outermost elements of these kinds, whatever wraps them."""
    for it in parent.iterchildren("{*}*"):
        if (name := it.tag.rpartition("}")[2]) in tags:
            yield it
        elif name not in _UNSEEN:
            yield from _within(it, *tags)


def _cells(row: Element) -> Iterator[str]:
    for cell in _within(row, "tc"):
        yield _text(cell).strip()
        yield from [""] * (min(int(_setting(cell, "tcPr", "gridSpan") or 1), 64) - 1)  # keeps columns in line


def _text(parent: Element) -> str:
    found = _within(parent, "p", "t", "tab", "br", "cr", "noBreakHyphen")
    return "".join(f"\n{_text(it)}\n" if it.tag == f"{_W}p" else _SIGNS.get(it.tag, it.text or "") for it in found)


def _kind(paragraph: Element, styles: dict[str, Element]) -> tuple[int, bool]:
    """Its level as a heading, and whether it is in a list. It may have either from a style, or that style's base."""
    it, listed = paragraph, False
    for _ in range(10):  # styles may be based on each other in a ring
        if named := _HEADING.fullmatch(_setting(it, "name")):
            return int(named[1]), False
        listed = listed or _setting(it, "pPr", "numPr", "numId") not in ("", "0")
        if outline := _setting(it, "pPr", "outlineLvl"):
            return (int(outline) + 1) % 10, listed  # 9 means body text
        if (it := styles.get(_setting(it, "pPr", "pStyle") or _setting(it, "basedOn"))) is None:
            break
    return 0, listed


def _setting(element: Element, *path: str) -> str:
    found = element.find("/".join(_W + it for it in path))
    return "" if found is None else str(found.get(f"{_W}val", ""))
