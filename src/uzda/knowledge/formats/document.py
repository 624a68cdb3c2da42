"""What reading a file gives, and the checks on its bytes that several formats share."""

import re
from typing import NamedTuple

from uzda.types import Json

MAX_UNPACKED = 100_000_000
LOCKED = "The file is password-protected. Save a copy without the password."
_CONTROL = re.compile("[\0-\x08\x0e-\x19\x1c-\x1f]")  # but for those that terminals and DOS leave in text


class Unreadable(Exception):
    """Says the cause and what to do. The caller adds the file's name."""


class NeedsExtra(Unreadable):
    """The file may be sound, but the library for its format is not installed."""


class Chunk(NamedTuple):
    text: str
    heading: str
    place: str


class Document(NamedTuple):
    chunks: list[Chunk]
    meta: dict[str, Json]
    warnings: list[str]

    @property
    def text(self) -> str:
        return "\n\n".join(it.text for it in self.chunks)


def titled(title: str | None) -> dict[str, Json]:
    return {"title": line} if (line := " ".join((title or "").replace("\0", "").split())) else {}


def decoded(data: bytes) -> str:
    """The text, with plain line ends. An encoding is never guessed, since a wrong guess would be indexed unseen."""
    try:
        text = data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8")
    except UnicodeDecodeError:
        text = None
    start = data[:4096].decode("latin-1") if text is None else text[:4096]
    if len(_CONTROL.findall(start)) > 1 + len(start) // 50:
        raise Unreadable("The file is binary, not text. Give it its true suffix, or save it as UTF-8.")
    if text is None:
        raise Unreadable(
            "The text is in an unknown encoding. Open the file and save it as UTF-8 (in Excel, as CSV UTF-8)."
        )
    return text.replace("\0", "").lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def check_office(data: bytes) -> None:
    """Refuses a DOCX or XLSX that is no zip archive because it is encrypted, or that would swell in memory."""
    from io import BytesIO
    from zipfile import ZipFile

    if data.startswith(b"\xd0\xcf\x11\xe0"):
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise Unreadable(LOCKED)
        raise Unreadable("The file is in the old Office format. Save it as .docx or .xlsx.")
    parts = ZipFile(BytesIO(data)).infolist()
    if any(it.flag_bits & 1 for it in parts):
        raise Unreadable(LOCKED)
    if sum(it.file_size for it in parts) > MAX_UNPACKED:
        raise Unreadable(f"The file unpacks to more than the limit of {MAX_UNPACKED:,} bytes. Split it.")
