"""Where a call sends data: addresses, links and accounts, parsed by kind before they are compared."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import TypeAlias
from urllib.parse import unquote

from uzda.data import as_list, leaves
from uzda.types import Args, Json

_HOST = r"[\w-]+(?:\.[\w-]+)*"
_EMAIL = re.compile(rf"([A-Za-z0-9_+'=#&-]+(?:\.[A-Za-z0-9_+'=#&-]+)*)@({_HOST})")
_URL = re.compile(rf"(?:(https?)://)?({_HOST}|\[[0-9a-f:]+\])(?::(\d{{1,5}}))?(/[^?#]*)?([?#].*)?", re.IGNORECASE)
_PATTERN = re.compile(r"(?:([^:/]+)://)?([^/]+?)(?::([\d*]+))?(/.*)?")
_COMMON = "com|net|org|io|co|ai|app|dev|me|ly|info|biz|xyz|top|site|online|link|ru|su|рф|uk|de|eu|cn|example"
_LINK = re.compile(
    rf"""(?: https?: | mailto: | (?<![a-z0-9]) (?: [a-z][a-z0-9+]{{0,15}}:[/\\]{{2}} | www\. )
           | [/\\]{{2}} (?=[^/]{{0,255}}[.@:]\w)
           | (?<![\w.-]) [.-]*+ [\w-]++ (?:\.++[\w-]++)++ (?<!\d) \.? (?::\d+)? (?=[/?].)
           | (?<![\w@.-]) [.-]*+ (?:[\w-]++\.++)+ (?:{_COMMON}) (?![\w@-])
           | (?<![\w.]) \d{{1,3}} (?:\.\d{{1,3}}){{3}} (?=[/:].)
         ) .*""",
    re.IGNORECASE | re.VERBOSE,
)
_WORD_END = re.compile(r'[<>"]|\]\(')
_SEAM = re.compile(r"[()\[\]{},;'|*`]|(?=https?:)|(?<!:)(?=//)", re.IGNORECASE)
_PUNCTUATION = ".,;:!?()[]{}<>\"'*`«»"


@dataclass(frozen=True, slots=True)
class Destination:
    """`parts` is None for a value that does not parse, which then matches nothing."""

    kind: str
    text: str
    parts: tuple[str, ...] | None

    def fits(self, pattern: str) -> bool:
        if self.parts is None:
            return False
        if self.kind == "email":
            box, _, domain = pattern.lower().rpartition("@")
            return fnmatchcase(self.parts[0], box or "*") and fnmatchcase(self.parts[1], domain)
        if self.kind != "url" or pattern == "*":
            return fnmatchcase(self.text, pattern)
        if not (wanted := _PATTERN.fullmatch(pattern)):
            return False
        scheme, host, port, path, _ = self.parts
        return (
            fnmatchcase(scheme or "https", (wanted[1] or "*").lower())
            and fnmatchcase(host, wanted[2].lower())
            and fnmatchcase(port, wanted[3] or "")
            and (wanted[4] is None or fnmatchcase(path or "/", wanted[4]))
        )

    def forms(self) -> list["Parsed"]:
        """The spellings that vouch for this one. People leave a scheme out, but a typed https is not weakened."""
        if self.parts is None:
            return []
        if self.kind != "url":
            return [(self.kind, self.parts)]
        schemes = ("", "http") if self.parts[0] == "http" else ("", "http", "https")
        return [("url", (scheme, *self.parts[1:])) for scheme in schemes]


Parsed: TypeAlias = tuple[str, tuple[str, ...] | None]


def parse(kind: str, value: Json) -> Destination:
    text = str(value)
    parts: tuple[str, ...] | None = None
    if not isinstance(value, str | int) or isinstance(value, bool) or not text.isprintable():
        pass
    elif kind == "email":
        parts = (found[1].lower(), found[2].lower()) if (found := _EMAIL.fullmatch(text)) else None
    elif kind == "url":
        parts = _url_parts(text)
    elif not re.search(r"[,;]", text):
        parts = (text,)
    return Destination(kind, text, parts)


def _url_parts(text: str) -> tuple[str, ...] | None:
    found = _URL.fullmatch(text)
    if not found or " " in text or "\\" in text:
        return None
    scheme, host, port, path, rest = found.groups("")
    if ".." in re.split(r"[/\\;]", unquote(unquote(path))):  # a server would resolve it to another path
        return None
    port = "" if (scheme.lower(), port) in (("https", "443"), ("http", "80")) else port
    return scheme.lower(), host.lower(), port, "" if path == "/" else path, rest


def _words(text: str) -> Iterator[str]:
    """Those that could hold an address. Plain string methods weed out the rest far faster than a pattern."""
    for word in text.split():
        if "." in word[:-1] or ":" in word[:-1] or "@" in word:
            yield from _WORD_END.split(word)


def links(text: str) -> Iterator[Destination]:
    """Whatever a mail or chat program might turn into a link. They differ on where one ends, so both ways count."""
    for word in _words(html.unescape(text)):
        if whole := _LINK.search(word):
            inner = map(_LINK.search, _SEAM.split(whole[0])[2 if _SEAM.match(whole[0]) else 1 :])
            for found in (whole, *filter(None, inner)):
                link = found[0].rstrip(_PUNCTUATION + "_")
                yield parse("email", link[7:]) if link.lower().startswith("mailto:") else parse("url", link)


def written_in(text: str) -> Iterator[Destination]:
    """The addresses and links that stand whole in what a person typed."""
    for word in _words(text):
        word = word.strip(_PUNCTUATION)
        if (link := parse("url", word)).parts:
            yield link
        elif found := _LINK.search(word):
            yield parse("url", found[0])
        if not link.parts and "/" not in word:
            yield from (parse("email", part.strip(_PUNCTUATION)) for part in re.split("[,;:(]", word))


def destinations(to: dict[str, str], args: Args) -> Iterator[tuple[str, Destination]]:
    """Each argument that names a destination or holds a link, with that value."""
    for name, value in args.items():
        if name in to:
            items = as_list(value)
            yield from ((name, parse(to[name], item)) for item in items if item not in (None, ""))
        else:
            yield from ((name, link) for leaf in leaves(value) if isinstance(leaf, str) for link in links(leaf))
