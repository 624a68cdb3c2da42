"""Files that come with a message. Nobody typed them, so they always expose the run."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from uzda.data import clean
from uzda.types import Attachment, UsageError

MAX_BYTES = 20_000_000
_SIGNATURES = {
    rb"\x89PNG\r\n": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"GIF8[79]a": "image/gif",
    rb"(?s)RIFF....WEBP": "image/webp",
    rb"%PDF-": "application/pdf",
}
File = str | os.PathLike[str] | tuple[str, bytes]


def attachments(files: Iterable[File] | File) -> tuple[Attachment, ...]:
    """Each is a path, or a name and its bytes. The content decides the kind, whatever the name says."""
    found, room = [], MAX_BYTES
    for file in [files] if isinstance(files, str | os.PathLike) else files:
        name, data = _read(file, room + 1)
        if (room := room - len(data)) < 0:
            raise UsageError(f"With {name}, the attachments are over the limit of {MAX_BYTES // 10**6} MB.")
        kind = next((kind for start, kind in _SIGNATURES.items() if re.match(start, data)), None)
        found.append(Attachment(name, kind, data) if kind else Attachment(name, "text/plain", _text(name, data)))
    return tuple(found)


def _read(file: object, most: int) -> tuple[str, bytes]:
    match file:
        case (str(name), bytes(data)):
            return clean(name), data
        case str() | os.PathLike():
            try:
                with open(file, "rb") as opened:
                    return clean(Path(file).name), opened.read(most)
            except OSError as error:
                raise UsageError(f"Cannot attach {file}: {error.strerror}.") from None
    raise UsageError("Attachments are a list of paths, or of (name, bytes) pairs.")


def _text(name: str, data: bytes) -> bytes:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text or not text.strip():
        raise UsageError(
            f"Cannot attach {name}: it is {'not PNG, JPEG, GIF, WebP, PDF or UTF-8 text' if text.strip() else 'empty'}."
        )
    return text.replace("\r\n", "\n").encode()
