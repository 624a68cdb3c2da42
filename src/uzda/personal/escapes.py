"""Reads through the escapes of JSON and URLs, and gives back places in the text as it was written."""

import re
from bisect import bisect_right
from collections.abc import Callable
from urllib.parse import unquote

from uzda.personal import Span

# All the escapes in one match are equally wide. JSON within JSON doubles its backslashes.
_ESCAPES = re.compile(
    r"\\(?:\\{0,3}[nrt]|(\\{0,3})u[0-9a-fA-F]{4}(?:\\\1u[0-9a-fA-F]{4})*+)"
    r"|%(?:0[9ADad]|[23][0-9A-Fa-f]|40|(?i:(?:c[2-9a-f]|d[0-9a-f])%[89ab][0-9a-f]))"
)
_TYPOGRAPHY = {" ": "\xa0\u2007\u2009\u202f", "-": "\u2010\u2011\u2012\u2013\u2014\u2212"}


def through_escapes(finder: Callable[[str], list[Span]], text: str) -> list[Span]:
    marks = [(0, 0, 1)]  # from this place in the plain text, and that one in `text`, a character is so wide

    def decoded(escapes: re.Match[str]) -> str:
        raw, (start, end) = escapes[0], escapes.span()
        if escapes[1] is not None:
            letters = "".join([chr(int(it, 16)) for it in raw.replace("\\", "").split("u")[1:]])
        else:
            letters = unquote(raw) if raw[0] == "%" else {"n": "\n", "r": "\r", "t": "\t"}[raw[-1]]
        at = marks[-1][0] + start - marks[-1][1]
        marks.extend([(at, start, len(raw) // len(letters)), (at + len(letters), end, 1)])
        return letters

    def written(place: int) -> int:
        at, start, width = marks[bisect_right(marks, place, key=lambda it: it[0]) - 1]
        return start + (place - at) * width

    plain = _ESCAPES.sub(decoded, text) if "\\" in text or "%" in text else text
    for simple, fancy in _TYPOGRAPHY.items():
        for mark in fancy:
            plain = plain.replace(mark, simple)
    spans = _apart(finder(plain))
    return [Span(written(a), written(b), kind, key or wording(plain[a:b])) for a, b, kind, key in spans]


def _apart(spans: list[Span]) -> list[Span]:
    """Of two that overlap, the first gives up its key and grows to cover both, so that no part is left open."""
    kept: list[Span] = []
    for span in sorted(spans, key=lambda it: (it.start, -it.end)):
        if not kept or kept[-1].end <= span.start:
            kept.append(span)
        elif kept[-1].end < span.end:
            kept[-1] = kept[-1]._replace(end=span.end, key="")
    return kept


def wording(text: str) -> str:
    """The key of a name or an address. Endings stay: Иванова can be Иванов declined, or his wife."""
    return " ".join(re.findall(r"\w+", text.lower().replace("ё", "е")))
