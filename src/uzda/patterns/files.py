"""An attached file as a model can be sent it. One that takes no PDFs gets their text."""

from collections.abc import Callable
from functools import lru_cache

from uzda.models.base import Model
from uzda.types import Attachment, UsageError


def as_taken(model: Model, mask: Callable[[str], str], file: Attachment) -> Attachment:
    if file.media_type != "application/pdf" or model.takes(file.media_type):
        return file
    return Attachment(file.name, "text/plain", mask(_text_of(file.name, file.data)).encode())


@lru_cache(4)  # each node and each turn builds its history anew
def _text_of(name: str, data: bytes) -> str:
    from uzda.knowledge import formats

    try:
        document = formats.read(".pdf", data)
    except formats.Unreadable as error:
        raise UsageError(f"The model takes no PDFs, and the text of {name} cannot be read. {error}") from None
    return "\n\n".join([document.text, *document.warnings])
