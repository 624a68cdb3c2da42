"""Turns a document's bytes into chunks for retrieval. A format's module, and its library, load on first use."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec

from uzda.knowledge.formats.chunks import tokens
from uzda.knowledge.formats.document import Chunk, Document, NeedsExtra, Unreadable

__all__ = ["MAX_BYTES", "SUFFIXES", "Chunk", "Document", "NeedsExtra", "Unreadable", "installed", "read", "tokens"]

MAX_BYTES = 50_000_000
_READERS = {
    ".md": "markdown.read",
    ".markdown": "markdown.read",
    ".txt": "markdown.read_plain",
    ".html": "html.read",
    ".htm": "html.read",
    ".pdf": "pdf.read",
    ".docx": "word.read",
    ".xlsx": "excel.read",
    ".csv": "tables.read",
    ".tsv": "tables.read",
}
SUFFIXES = tuple(_READERS)


@cache
def installed() -> int:
    """How many of the libraries for the other formats there are."""
    return sum(bool(find_spec(name)) for name in ("pypdfium2", "docx", "openpyxl", "html_to_markdown"))


def read(suffix: str, data: bytes) -> Document:
    """Gives at least one chunk, or raises `Unreadable`."""
    if (suffix := suffix.lower()) not in _READERS:
        raise Unreadable(f"This kind of file is not read. Save it as one of {', '.join(SUFFIXES)}.")
    if not data:
        raise Unreadable("The file is empty. Fill it or remove it.")
    module, function = _READERS[suffix].split(".")
    try:
        document: Document = getattr(import_module(f"{__name__}.{module}"), function)(data)
    except Unreadable:
        raise
    except ImportError as error:
        message = f'Reading {suffix} files needs a library that is not installed. Run `pip install "uzda[knowledge]"`.'
        raise NeedsExtra(message) from error
    except Exception as error:  # on a damaged file, a parser may raise anything
        raise Unreadable(f"The file is corrupt, or is not really a {suffix} file. Save or export it again.") from error
    if not document.chunks:
        raise Unreadable(" ".join(["The file has no text.", *(document.warnings or ["Fill it or remove it."])]))
    return document
