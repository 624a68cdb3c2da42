"""Where a call sends data: addresses, links and accounts, parsed by kind before they are compared."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from urllib.parse import unquote

from uzda.data import leaves
from uzda.run.values import stands_in
from uzda.types import Args, Json

_HOST = r"[\w-]+(?:\.[\w-]+)*"
_EMAIL = re.compile(rf"([A-Za-z0-9_+'=#&-]+(?:\.[A-Za-z0-9_+'=#&-]+)*)@({_HOST})")
_URL = re.compile(rf"(?:(https?)://)?({_HOST}|\[[0-9a-f:]+\])(?::(\d{{1,5}}))?(/[^?#]*)?([?#].*)?", re.IGNORECASE)
_PATTERN = re.compile(r"(?:([^:/]+)://)?([^/]+?)(?::([\d*]+))?(/.*)?")
_COMMON = "com|net|org|io|co|ai|app|dev|me|ly|info|biz|xyz|top|site|online|link|ru|su|рф|uk|de|eu|cn|example"
_LINK = re.compile(
    rf"""(?: (?<![a-z0-9]) (?: [a-z][a-z0-9+]{{0,15}}:[/\\]{{2}} | https?: | mailto: | www\. )
           | (?<=[("'<=]) //
           | (?<![\w@.-]) [\w-]{{1,63}} (?:\.[\w-]{{1,63}}){{0,8}}? \.
             (?: (?:{_COMMON}) (?![\w@-]) | [a-z]{{2,24}} (?=[/?]\S) )
           | (?<![\w.]) \d{{1,3}} (?:\.\d{{1,3}}){{3}} (?=[/:]\S)
         ) [^\s<>"]*""",
    re.IGNORECASE | re.VERBOSE,
)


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

    def same(self, other: "Destination") -> bool:
        if self.kind != other.kind or self.parts is None or other.parts is None:
            return False
        if self.kind == "url":  # people leave the scheme out; a typed https is not weakened
            return self.parts[1:] == other.parts[1:] and (self.parts[0], other.parts[0]) != ("http", "https")
        return self.parts == other.parts

    def stands_in(self, text: str) -> bool:
        if self.parts is None:
            return False
        if self.kind == "url":
            typed = [
                *links(text),
                *(parse("url", word.strip(".,;:!?()<>\"'«»")) for word in text.split() if "." in word),
            ]
            return any(map(self.same, typed))
        return stands_in(self.text, text)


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


def links(text: str) -> Iterator[Destination]:
    """Whatever a mail or chat program might turn into a link."""
    for found in _LINK.finditer(text):
        for link in re.split(r"\]\(", found[0]):  # [label](target)
            link = link.rstrip(".,;:!?)]}'*_`»")
            yield parse("email", link[7:]) if link.lower().startswith("mailto:") else parse("url", link)


def destinations(to: dict[str, str], args: Args) -> Iterator[tuple[str, Destination]]:
    """Each argument that names a destination or holds a link, with that value."""
    for name, value in args.items():
        if name in to:
            items = value if isinstance(value, list) else [value]
            yield from ((name, parse(to[name], item)) for item in items if item not in (None, ""))
        else:
            yield from ((name, link) for leaf in leaves(value) if isinstance(leaf, str) for link in links(leaf))
