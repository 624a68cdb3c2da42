"""The cheap layer: finds the few places in a text that are worth a closer look, and looks."""

import re
from collections.abc import Iterator
from functools import cache

from stdnum import iban, numdb

from uzda.personal import Span
from uzda.personal.cues import Cues
from uzda.personal.fields import fields
from uzda.personal.numbers import DATE, identify

# Each pattern that runs over the whole text starts with a literal or a class, which `re` skips to quickly.
_GAP = r"(?:[ ().-]{1,3}|[+/]|,? ?(?:№|[Нн]омер|НОМЕР|[Nn]umber|[Nn]o\.?|N|#)[ :]{0,2})"
_NUMBER = re.compile(rf"[0-9](?:{_GAP}?[0-9]){{6,}}+")
_FRACTION = re.compile(r"\d{1,6}\.\d{12,15}")  # a float, as JSON writes it
_SPACE = re.compile(r"(?<=\d)(?:[.)]? +(?:- )?|/)(?=[\d(])")
_BULLET = re.compile(r"\d\d?[.)] ")
_UNSPACED = re.compile(r"(?<![^ /])[^ /]{10,24}(?![^ /])")
_LEAD = re.compile(r"(?:\(?\+ ?\(?|\()\Z")
_JOINED = re.compile(r"(?:[A-Za-z$€£]|[0-9][A-Za-z]+-|[A-Z]-|[0-9][a-f0-9]*-|\b[a-f]{4}-)\Z")
_GLUED_CUE = re.compile(r"\b(?:inn|tel|phone|snils|n|no)-?\Z", re.I)
_UNIT = re.compile(r"[A-Za-wyz]|-[0-9]*[a-f][0-9a-f]*[-0-9]|(?:,\d\d)? ?(?:[₽$€]|руб|р\.|(?i:usd|eur|rub)\b)")
_ISSUED = re.compile(r",? ?(?:выдан|issued)|\W{1,4}(?:это |is )?(?:мой |my )?(?i:паспорт|passport)\b(?!:| ?\d)")

_DOMAIN = re.compile(r"@(?:[\w-]{1,63}+\.){1,8}(?:xn--[a-z0-9-]{2,59}|[^\W\d_]{2,24})")
_LOCAL = re.compile(r"(?:[.+-]*+\w|'(?=\w))+")  # read backwards from the @
_FILE = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp")  # logo@2x.png
_IBAN = re.compile(r"[0-9](?:(?<=[A-Za-z]{2}.)|(?<=[A-Za-z]{2} .))[0-9](?=(?:[ -]?[A-Za-z0-9]){11})")


def identifiers(text: str) -> list[Span]:
    return [*_emails(text), *_ibans(text), *_numbers(text), *fields(text)]


def _emails(text: str) -> Iterator[Span]:
    for domain in _DOMAIN.finditer(text):
        at, end = domain.span()
        local = _LOCAL.match(text[max(0, at - 64) : at][::-1])
        if local and not domain[0].endswith(_FILE) and local[0][::-1] != "git":
            yield Span(at - local.end(), end, "email", text[at - local.end() : end].lower())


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
        if (DATE.match if end - start < 14 else _FRACTION.fullmatch)(run[0]):
            continue
        before = text[max(0, start - 8) : start]
        if _JOINED.search(before) and not _GLUED_CUE.search(before):
            # The first group is the end of a code, as in "A17 89161234567".
            if not (gap := _SPACE.search(text, start, min(end, start + 8))):
                continue
            start = gap.end()
        elif lead := _LEAD.search(before):
            start -= len(lead[0])
        elif bullet := _BULLET.match(text, start):
            start = bullet.end()
        cue, labelled = cues.at(start)
        if cue in ("", "other") and not labelled and _ISSUED.match(text, end):
            cue = "passport"
        for span in _within(text[start:end], cue, labelled):
            if labelled or not _UNIT.match(text, start + span.end):
                yield span._replace(start=start + span.start, end=start + span.end)


def _within(run: str, cue: str, labelled: bool) -> Iterator[Span]:
    """The whole run, or else its parts: a card can be followed by its expiry date, and a phone by another."""
    done = 0
    for start, end in _parts(run):
        part = run[start:end]
        if start < done:
            continue
        if part[0] == "(" and part.count("(") > part.count(")"):
            start, part = start + 1, part[1:]
        whole = end == len(run) and start < 2
        found = identify(part, cue, labelled and whole)
        if found and (whole or cue == found[0] or _stands_out(found[0], part, run[done : min(start, done + 13)])):
            yield Span(start, done := end, *found)


def _parts(run: str) -> Iterator[tuple[int, int]]:
    """From left to right, and the longest first."""
    if len(run) > 99 or run.count(" ") + run.count("/") > 15:  # a row of figures
        yield from (it.span() for it in _UNSPACED.finditer(run))
        return
    if len(run) < 40:
        yield 0, len(run)
    gaps = [it.span() for it in _SPACE.finditer(run)]
    for start in (0, *(it[1] for it in gaps)):
        ends = (len(run), *(it[0] for it in reversed(gaps)))
        yield from ((start, end) for end in ends if 10 <= end - start <= 24 and end - start < len(run))


def _stands_out(kind: str, part: str, skipped: str) -> bool:
    """Among figures set apart by spaces, some stretch always fits a checksum by chance."""
    leads = len(skipped) < 4 or skipped.endswith(". ") or bool(DATE.fullmatch(skipped.strip(" .")))
    return not {" ", "/"} & {*part} or "-" in part or (leads and (kind == "card" or part[0] in "+8"))
