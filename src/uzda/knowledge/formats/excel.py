"""Reads the values that a workbook's visible sheets last showed."""

import re
from collections.abc import Iterator
from datetime import date, datetime, time
from io import BytesIO
from typing import Any
from zipfile import ZipFile

import openpyxl

from uzda.knowledge.formats.chunks import chunked
from uzda.knowledge.formats.document import Document, Unreadable, check_office, titled
from uzda.knowledge.formats.tables import table

MAX_CELLS = 5_000_000  # in a sheet, with the empty ones to the left of a row's last
_UNCOMPUTED = re.compile(rb'<c (?![^<>]*t="str")[^<>]*><f[^<>]*>(?:[^<]*</f>)?(?:<v ?/>|<v></v>)?</c>')


def book(data: bytes) -> Any:
    check_office(data)
    # As a stream, so that a stray cell in a far corner costs one row, not the whole grid.
    return openpyxl.load_workbook(BytesIO(data), read_only=True, data_only=True, keep_links=False)


def read(data: bytes) -> Document:
    whole = book(data)
    chunks, warnings = [], []
    for sheet in whole.worksheets:
        if sheet.sheet_state == "visible":
            chunks += chunked(table(rows(sheet)), "row", sheet.title)
        else:
            warnings.append(f"The hidden sheet '{sheet.title}' is left out. Unhide it to have it read.")
    archive = ZipFile(BytesIO(data))
    if any(_UNCOMPUTED.search(archive.read(it)) for it in archive.namelist() if "worksheets/" in it):
        warnings.append(
            "Some formulas have no saved value and are left out. Open the file in a spreadsheet and save it."
        )
    return Document(chunks, titled(whole.properties.title), warnings)


def rows(sheet: Any) -> Iterator[tuple[int, list[str]]]:
    sheet.reset_dimensions()  # some programs state them wrongly
    cells = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        if (cells := cells + (len(row) or 1)) > MAX_CELLS:
            limit = f"The sheet '{sheet.title}' spans more than the limit of {MAX_CELLS:,} cells."
            raise Unreadable(f"{limit} Split it, or delete its unused rows and columns.")
        if row:
            yield number, ["" if it.value is None else _shown(it.value, it.number_format) for it in row]


def _shown(value: object, style: str) -> str:
    match value:
        case bool():
            return str(value).upper()
        case int() | float() if style.endswith("%") and not style.endswith("\\%"):
            return f"{value * 100:.15g}%"
        case int() if style and not style.strip("0"):
            return f"{value:0{len(style)}}"
        case int() if abs(value) >= 10**15:  # a spreadsheet keeps no more digits
            return f"{value:.14e}"
        case float():
            return f"{value:.15g}"  # as many digits as a spreadsheet shows
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case date() | time():
            return value.isoformat()
    return str(value)
