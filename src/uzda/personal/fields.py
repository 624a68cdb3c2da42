"""Values that are personal because of their JSON key, whatever they look like."""

import re
from collections.abc import Iterator
from functools import lru_cache

from uzda.personal import Span
from uzda.personal.cues import label
from uzda.personal.escapes import wording

_KEYS = re.compile(
    r"(?P<name>person|fio|фио|ф\.и\.о\.|имя|фамилия|отчество|surname|forename|patronymic|(?:card|account)?_?holder"
    r"|(?:фио|имя)_(?:клиента|получателя|сотрудника|покупателя|пациента)|contact_?person|name_?on_?card"
    r"|\w*(?:full|first|last|middle|given|family|maiden|customer|client|person|contact|recipient|holder|employee"
    r"|patient|passenger|guest|buyer|payer|payee|beneficiary)_?name)"
    r"|(?P<address>(?:home|work|street|postal|mailing|billing|shipping|delivery|customer|registration|full)?_?"
    r"(?:address|street)(?:_?line|_?name)?_?\d?|адрес(?:_\w+)?|улица)"
)
# A Python `repr` has single quotes, and JSON within JSON has escaped ones.
_COLON = re.compile(r""":(?:(?<=["']:)|(?<=["'] :))\s{0,40}+(\\{0,3}["'])""")
_KEY_BACKWARDS = re.compile(r""": ?(?="\\*([^"]{0,43})|'\\*([^']{0,43}))""")
_VALUES = {quote: re.compile(rf"((?:[^\\{quote}]|\\.){{1,600}}+){quote}", re.S) for quote in "\"'"}
_NESTED = re.compile(r"""([^"']{1,600}?)\\+["']""")
_TECHNICAL = re.compile(r"[!-~]*[@:/][!-~]*|[\d.]+|0x\w+|\W*")  # an `address` can be a host's, or a mailbox's
_CODE = re.compile(r"[A-ZА-Я]{0,3}[ -]?(?:[0-9][ -]?){5,20}")
_PARTS = ("series", "number", "серия", "номер")
_PARENT = re.compile(r"""(\w{1,40})\\*["']\s?:\s?\{[^{}]*\Z""")


@lru_cache(1024)
def _kind(key: str) -> str:
    if known := _KEYS.fullmatch(key.lower().replace(" ", "_").replace("-", "_")):
        return known.lastgroup or ""
    kind, named = label(key)
    return kind if named and kind != "other" else ""


def fields(text: str) -> Iterator[Span]:
    keys = {(one or other)[::-1] for one, other in {*_KEY_BACKWARDS.findall(text[::-1])}}
    if not any(key in _PARTS or _kind(key) for key in keys):  # as in most data
        return
    for colon in _COLON.finditer(text):
        before = text[max(0, colon.start() - 44) : colon.start()].rstrip()
        key = before[:-1].rpartition(before[-1])[2].rstrip("\\")
        parent = _PARENT.search(text, max(0, colon.start() - 160), colon.start()) if key in _PARTS else None
        kind = _kind(parent[1] if parent else key)
        if not (kind and (value := _VALUES.get(colon[1], _NESTED).match(text, colon.end()))):
            continue
        if kind in ("name", "address"):
            if not _TECHNICAL.fullmatch(value[1]):
                yield Span(*value.span(1), kind, wording(value[1]))
        elif parent and value[1].replace(" ", "").isdigit() and len(value[1]) < 10:  # a document, field by field
            yield Span(*value.span(1), kind, value[1].replace(" ", ""))
        elif _CODE.fullmatch(value[1]) and (value[1][0].isalpha() or len(value[1]) < 10):
            # Too short to be looked at as a number, or a foreign document's.
            yield Span(*value.span(1), kind, wording(value[1]).replace(" ", ""))
