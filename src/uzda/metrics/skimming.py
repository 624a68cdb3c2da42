"""Stored events, read for only the fields that are counted. A `Ledger` is too slow for a million of them."""

from msgspec import Raw, Struct, json

from uzda.journal.events import Fork
from uzda.types import Usage


class _Call(Struct, gc=False):
    name: str
    error: str = ""


class Reply(Struct, frozen=True, gc=False):
    calls: tuple[_Call, ...] = ()
    usage: Usage = Usage()
    cut: bool = False


class Request(Struct, gc=False):
    id: str
    kind: str
    expires: float | None = None


class Glimpse(Struct, gc=False):
    """The fields of every kind in one class."""

    kind: str
    at: float = 0
    step: str = ""
    reply: Reply = Reply()
    tool: str = ""
    rule: str = ""
    outcome: str = ""
    about: str = ""
    value: Raw = Raw(b"null")
    error: str | None = None
    status: str = ""
    request: Request | str = ""
    verdict: str = ""
    agent: str = ""
    contract: str = ""
    fork: Fork | None = None
    score: int = 0
    undo: bool = False


skim = json.Decoder(list[Glimpse]).decode
