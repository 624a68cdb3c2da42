"""The cheap layer: finds the few places in a text that are worth a closer look, and looks."""

import re
from collections.abc import Iterator
from functools import cache
from urllib.parse import unquote

from stdnum import iban, numdb

from uzda.personal import Span
from uzda.personal.cues import Cues, unescaped
from uzda.personal.numbers import identify

# Every pattern that runs over the whole text starts with a literal or a class, which `re` skips to quickly.
_GAP = r"(?:[ ().-]{1,3}|,? ?(?:№|[Нн]омер|НОМЕР|[Nn]umber|[Nn]o\.?|N)[ :]{0,2})"
_NUMBER = re.compile(rf"[0-9](?=.{{6}})(?:{_GAP}?[0-9]){{6,}}+")
_LEAD = re.compile(r"(?:\(?\+ ?\(?|\()\Z")
_OPEN = re.compile(r"(?:\\[nrt]|\\u....|%..|[Ии][Нн][Нн]|[А-я]|\b(?i:inn|tel|snils|n|no))\Z")
_JOINED = re.compile(r"(?:[A-Za-z$€£]|[0-9][A-Za-z]+-|[A-Z]-|[0-9][a-f0-9]*-)\Z")
_UNIT = re.compile(r"[A-Za-wyz]|-[0-9]*[a-f][0-9a-f]*[-0-9]|(?:,\d\d)? ?(?:[₽$€]|руб|р\.|(?i:usd|eur|rub)\b)")
_ISSUED = re.compile(r",? ?(?:выдан|issued)|\W{1,4}(?:это |is )?(?:мой |my )?(?i:паспорт|passport)\b(?!:| ?\d)")
_LONGEST = 80
"""A longer run of digits is a column of figures."""

_DOMAIN = re.compile(r"(?:(?:[^\W_]|-){1,63}\.){1,8}(?:xn--[a-z0-9-]{2,59}|[^\W\d_]{2,24})")
_AT = re.compile(r"@(?=[\w-]{1,63}\.|\\u)"), re.compile(r"%40(?=[\w-]{1,63}\.)")
_LOCAL = re.compile(r"(?:\w|[.+-]|'(?=\w)|[bB]2%){1,64}")  # read backwards from the @
_FILE = ("png", "jpg", "jpeg", "gif", "svg", "webp")  # logo@2x.png
_IBAN = re.compile(r"[0-9](?:(?<=[A-Za-z]{2}.)|(?<=[A-Za-z]{2} .))[0-9](?=(?:[ -]?[A-Za-z0-9]){11})")


def identifiers(text: str) -> list[Span]:
    # Each replacement keeps the length, and so the offsets.
    plain = text
    if not text.isascii():
        for mark in "\xa0\u2007\u2009\u202f":
            plain = plain.replace(mark, " ")
        for mark in "\u2010\u2011\u2012\u2013\u2014\u2212":
            plain = plain.replace(mark, "-")
    return [*_fields(text), *_emails(text), *_ibans(plain), *_numbers(plain)]


def _emails(text: str) -> Iterator[Span]:
    for pattern, sign in zip(_AT, ("@", "%40"), strict=True):
        for at in pattern.finditer(text) if sign in text else ():
            domain = _DOMAIN.match(text, at.end())
            local = _LOCAL.match(text[max(0, at.start() - 64) : at.start()][::-1])
            if not (domain and local) or domain[0].endswith(_FILE):
                continue
            start = at.start() - local.end()
            if start and (escape := re.match(r"\\[nrt]|\\u....|%[23][0-9A-F]", text[start - 1 : at.start()])):
                start += escape.end() - 1
            start = at.start() - len(text[start : at.start()].lstrip(".-"))
            if start < at.start():
                yield Span(start, domain.end(), "email", unquote(text[start : domain.end()]).lower())


@cache
def _iban_pattern(country: str) -> re.Pattern[str] | None:
    layout = numdb.get("iban").info(country)[0][1].get("bban")
    size = sum(map(int, re.findall(r"\d+", layout or "")))
    return re.compile(rf"..(?:[ -]?[A-Za-z0-9]){{{size + 2}}}(?![A-Za-z0-9])") if layout else None


def _ibans(text: str) -> Iterator[Span]:
    for check in _IBAN.finditer(text):
        start = check.start() - 2 - (text[check.start() - 1] == " ")
        pattern = _iban_pattern(text[start : start + 2].upper())
        if pattern and (found := pattern.match(text, start)):
            key = iban.compact(found[0])
            if iban.is_valid(key, check_country=False) or "iban" in text[max(0, start - 12) : start].lower():
                yield Span(start, found.end(), "iban", key)


def _numbers(text: str) -> Iterator[Span]:
    cues = Cues(text)
    for run in _NUMBER.finditer(text):
        start, end = run.span()
        before = text[max(0, start - 8) : start]
        if end - start > _LONGEST or (_JOINED.search(before) and not _OPEN.search(before)):
            continue
        start -= len(lead[0]) if (lead := _LEAD.search(before)) else 0
        cue, labelled = cues.at(start)
        if not labelled and _UNIT.match(text, end):
            continue
        if cue in ("", "other") and _ISSUED.match(text, end):
            cue = "passport"
        yield from _within(text, start, end, cue, labelled)


def _within(text: str, start: int, end: int, cue: str, labelled: bool) -> Iterator[Span]:
    """The whole run, or else its parts: a card can be followed by its expiry date, and a phone by another."""
    gaps = [it.span() for it in re.compile(r"(?<=\d)[.)]? +(?:- )?(?=[\d(])").finditer(text, start, end)]
    starts, ends = [start, *(it[1] for it in gaps)], [*(it[0] for it in gaps), end]
    done = 0
    for first in starts:
        for last in reversed(ends) if first >= done else ():
            whole = (first, last) == (start, end)
            if not (whole or 10 <= last - first <= 24):
                continue
            opens = first + (text[first] == "(" and (text[first + 1] == "+" or ")" not in text[first:last]))
            found = identify(text[opens:last], cue, labelled and whole)
            if found and (whole or cue == found[0] or _stands_out(found[0], text[first:last], first == start)):
                yield Span(first if ")" in text[first:last] else opens, done := last, *found)
                break


def _stands_out(kind: str, written: str, leads: bool) -> bool:
    """Among figures set apart by spaces, some stretch always fits a checksum by chance."""
    return " " not in written or "-" in written or (leads and (kind == "card" or written[0] in "+8"))


_NAME_KEYS = (
    r"person|фио|имя|фамилия|отчество|fio|surname|patronymic|card_?holder"
    r"|(?:\w*_)?(?:full|first|last|middle|given|family|maiden|customer|client|person|contact|recipient|holder"
    r"|employee|patient|passenger|guest)[_ -]?name"
)
_ADDRESS_KEYS = (
    r"(?:(?:home|street|postal|mailing|billing|shipping|delivery|customer|full)[_ -]?)?(?:address|street)"
    r"(?:[_ -]?line)?_?\d?|адрес(?:[_ ]\w+)?|улица"
)
_PERSONAL_KEY = re.compile(rf"(?P<name>{_NAME_KEYS})|(?P<address>{_ADDRESS_KEYS})", re.I)
_VALUE = re.compile(
    r""":(?<=["']:) ?(?:"((?:[^"\\\n]|\\.){1,600}+)"|'((?:[^'\\\n]|\\.){1,600}+)'|\\"([^"\n]{1,600}?)\\")"""
)
_TECHNICAL = re.compile(r"\S*[@:/]\S*|[\d.]+|0x\w+|\W*")  # an `address` can be a host's, or a mailbox's


def _fields(text: str) -> Iterator[Span]:
    for value in _VALUE.finditer(text):
        colon, group = value.start(), value.lastindex or 0
        key = text[max(0, colon - 120) : colon - 1].rpartition(text[colon - 1])[2].rstrip("\\")
        if (known := _PERSONAL_KEY.fullmatch(unescaped(key))) and not _TECHNICAL.fullmatch(value[group]):
            yield Span(*value.span(group), known.lastgroup or "", wording(unescaped(value[group])))


def wording(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.lower().replace("ё", "е")))
