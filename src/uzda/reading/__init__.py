"""Files as people save them, for tools. What cannot be read without a guess is a `FileError` that names the place."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel

from uzda.knowledge import formats
from uzda.knowledge.formats.document import decoded
from uzda.reading import table
from uzda.reading.cells import Spelling
from uzda.types import FileError, UsageError

Row = TypeVar("Row", bound=BaseModel)
_DOCUMENTS = ".pdf", ".docx", ".xlsx"


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[tuple[str, bytes]]:
    """Errors give only the file's name, as a model or a user may read them."""
    path = Path(path)
    try:
        with path.open("rb") as file:
            if len(data := file.read(formats.MAX_BYTES + 1)) > formats.MAX_BYTES:
                raise formats.Unreadable(f"It is over the limit of {formats.MAX_BYTES // 10**6} MB. Split it.")
        yield path.suffix.lower(), data
    except OSError as error:
        raise FileError(f"Cannot read {path.name}: {error.strerror}.") from None
    except formats.Unreadable as error:
        raise FileError(f"{path.name}: {error}") from None


def read_text(path: str | os.PathLike[str]) -> str:
    """A text file with plain line ends and no BOM, or the text of a PDF, Word or Excel file."""
    with _opened(path) as (suffix, data):
        return formats.read(suffix, data).text if suffix in _DOCUMENTS else decoded(data)


def read_table(
    path: str | os.PathLike[str],
    row: type[Row],
    *,
    decimal: Literal[".", ","] | None = None,
    day_first: bool | None = None,
) -> list[Row]:
    """A CSV or Excel file, as one `row` for each line. The options settle what the file itself leaves open."""
    if decimal not in (None, ".", ","):
        raise UsageError(f'`decimal` is "." or ",", not {decimal!r}.')
    with _opened(path) as (suffix, data):
        return table.read(
            table.sheets(data) if suffix == ".xlsx" else table.cuts(decoded(data)), row, Spelling(decimal, day_first)
        )
