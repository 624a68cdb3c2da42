"""Reads a PDF's text layer page by page. Its bookmarks tell which lines are headings."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from threading import Lock

import pypdfium2 as pdfium

from uzda.knowledge.formats.chunks import Block, chunked
from uzda.knowledge.formats.document import LOCKED, Document, Unreadable, titled

MAX_PAGES = 10_000
_STAMP = 50  # characters that a scanner may add to a page, such as its number
_SOFT = re.compile("[\x02\xad\ufffe]\n?")  # how PDFium marks a word that is broken between lines
_NUMBERING = re.compile(r"^[\d. ]+(?=\D)")
_LOCK = Lock()  # PDFium is not thread-safe, even between documents; so all is closed under it, not by the collector


def read(data: bytes) -> Document:
    with _LOCK, closing(_open(data)) as pdf:
        if len(pdf) > MAX_PAGES:
            raise Unreadable(f"The file has more than the limit of {MAX_PAGES:,} pages. Split it.")
        pages = [_page(pdf, index) for index in range(len(pdf))]
        headings: defaultdict[int | None, dict[str, int]] = defaultdict(dict)
        for mark in pdf.get_toc():
            if target := mark.get_dest():
                headings[target.get_index()][_key(mark.get_title())] = mark.level + 1
        meta = titled(pdf.get_metadata_value("Title"))
    scans = [number for number, (_, scan) in enumerate(pages, 1) if scan]
    if scans and all(scan or not text for text, scan in pages):
        raise Unreadable("The file is scanned: it has no text layer. Run OCR on it, for example with `ocrmypdf`.")
    blocks = (it for index, (text, _) in enumerate(pages) for it in _blocks(text, index + 1, headings[index]))
    warnings = [f"There is no text layer on {_listed(scans)}. If that is a scan, run OCR on the file."] if scans else []
    return Document(chunked(blocks, "page"), meta, warnings)


def _open(data: bytes) -> pdfium.PdfDocument:
    try:
        return pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise Unreadable(LOCKED) from None
        raise


def _page(pdf: pdfium.PdfDocument, index: int) -> tuple[str, bool]:
    """Its text, and whether it is a scan. A blank page is none."""
    with closing(pdf[index]) as page:
        text = _SOFT.sub("", page.get_textpage().get_text_range().replace("\r\n", "\n")).strip()
        if len(text) > _STAMP:
            return text, False
        boxes = (it.get_bounds() for it in page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]))
        covered = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
        drawn = not text and pdfium.raw.FPDFPage_CountObjects(page) > 0
        return text, drawn or covered > page.get_width() * page.get_height() / 2


def _blocks(text: str, number: int, headings: dict[str, int]) -> Iterator[Block]:
    lines = text.split("\n") if text else []
    for level, group in groupby(lines, lambda it: headings.pop(_key(it), 0) if headings else 0):
        run = "\n".join(group)
        yield Block(f"{run}\n\n", number, level, run)


def _key(title: str) -> str:
    return _NUMBERING.sub("", " ".join(title.lower().split()))


def _listed(pages: list[int]) -> str:
    runs = ([page for _, page in run] for _, run in groupby(enumerate(pages), lambda it: it[1] - it[0]))
    return f"page{'s' * (len(pages) > 1)} " + ", ".join(f"{it[0]}-{it[-1]}" if it[1:] else str(it[0]) for it in runs)
