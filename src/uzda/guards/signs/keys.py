"""Credentials in text. A span is the secret alone, so that what is around it still reads after masking."""

import re
from collections.abc import Iterator

from uzda.guards.signs.sign import Sign, merged

# A prefix and what follows it: `re` finds a literal start much faster than one of many alternatives.
_TOKENS = {
    "sk-": r"(?=[\w-]{0,60}[A-Z\d])(?:(?:proj|ant|or|svcacct|admin)-[\w-]{32,}|[A-Za-z\d]{32,})",  # OpenAI, Anthropic
    "sk_": r"(?:live|test)_[A-Za-z\d]{16,}",  # Stripe
    "rk_live_": r"[A-Za-z\d]{16,}",
    "whsec_": r"[A-Za-z\d]{24,}",
    "gh": r"[pousr]_[A-Za-z\d]{36,}",
    "github_pat_": r"\w{40,}",
    "glpat-": r"[\w-]{20,}",
    "xox": r"[abeprs]-\d[A-Za-z\d-]{15,}",  # Slack
    "A": r"[KS]IA[A-Z\d]{16}\b|Iza[\w-]{35,}|QVN[\w-]{35,}",  # AWS, Google, Yandex Cloud
    "y": r"a29\.[\w-]{30,}|[0-3]_[\w-]{50,}",  # OAuth at Google and Yandex
    "hf_": r"[A-Za-z\d]{34,}",
    "gsk_": r"[A-Za-z\d]{40,}",  # Groq
    "npm_": r"[A-Za-z\d]{36,}",
    "pypi-": r"AgE[\w-]{50,}",
    "SG.": r"[\w-]{22}\.[\w-]{43}",  # SendGrid
    "vk1.a.": r"[\w-]{60,}",
    "eyJ": r"[\w-]{8,}+\.[\w-]{3,}+\.[\w-]*",  # JWT
}
_FORMATS = (
    ("PRIVATE KEY", r"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
     r"(?:[^-]|-(?!----))*+(?:-----END [A-Z ]{1,40}-----)?", "a private key"),
    ("://", r"://[^\s/:@\"]{0,100}+:(?P<it>[^\s/\"]{1,200})@(?=[\w\[])", "a password in a URL"),
    (":AA", r"(?<!\d)\d{8,10}:AA[\w-]{33,}", "an access token"),  # Telegram
    ("Bearer ", r"Bearer (?=[^\s\d]{0,40}\d)(?P<it>[\w.~+/-]{16,}=*)", "an access token"),
    (": Basic ", r"(?i:authorization): Basic (?P<it>[A-Za-z\d+/]{8,}=*)", "an access token"),
)  # fmt: skip
_NAMES = "password passwd passphrase pwd secret token key пароль токен ключ"
_KEY_KINDS = ("api", "access", "secret", "private")
_ASSIGNED = (
    r"(?:(?: (?:for|от|для|к)(?: [\w.@-]{1,30}){1,2})?(?:\\?[\"']|\*\*)?"
    r" {0,8}(?:=>|:=|[:=])(?:\*\*(?= ))?|(?P<prose> is:?| [—–-]))"
    r"[ \t]{0,8}(?:\\?[\"'`«](?P<quoted>[^\"'`»\n]{3,200}?)\\?[\"'`»]|(?P<bare>(?:(?!\\[n\"]|&\w+=)[^\s\"'`]){4,200}))"
)
_STAND_IN = (  # masks, variables, template fields and code
    r"(?i)[*•x.…_-]+|\$\{.*|(?-i:\$[A-Z_]+)|\{.*\}|<.*>|<[^\W\d]+|\[.*|%\(?\w+\)?s?"
    r"|none|null|true|false|[a-z_.]+[(\[].*"
)
_LOWER = bytes(range(256)).decode("cp1251", "replace").lower().encode("cp1251", "replace")


def _formats(text: str, raw: bytes) -> Iterator[Sign]:
    for prefix, rest in _TOKENS.items():
        if prefix.encode() in raw:
            start = re.escape(prefix)
            for match in re.finditer(rf"(?a){start}(?:(?<![\w-]{start})|(?<=\\[nt]{start}))(?:{rest})", text):
                yield Sign(*match.span(), "an access token", True)
    for needle, pattern, why in _FORMATS:
        if needle.encode() in raw:
            for match in re.finditer(pattern, text):
                group = match.lastgroup or 0
                if not re.fullmatch(_STAND_IN, match[group]):
                    yield Sign(*match.span(group), why, True)


def _assignments(text: str, lower: bytes) -> Iterator[Sign]:
    assigned = re.compile(_ASSIGNED)
    for name in _NAMES.split():
        needle, at, password = name.encode("cp1251"), 0, name.startswith(("pass", "пароль"))
        while (found := lower.find(needle, at)) >= 0:
            at = found + len(needle)
            if not (match := assigned.match(text, at)):
                continue
            quoted, at = match["quoted"], match.end()
            value = quoted or match["bare"].rstrip(".,;)")
            if len(value) < 3 or value.startswith(("http://", "https://")) or re.fullmatch(_STAND_IN, value):
                continue
            wordy = bool(re.fullmatch(r"(?:[^\W\d]|[./ -])+[:!?]?", value))
            if password:  # "password: required" may be either
                sure, maybe = not wordy or bool(quoted), not match["prose"]
            else:  # "key" and "token" name much that is no secret
                qualified = name == "secret" or any(
                    kind in text[max(found - 8, 0) : found].lower() for kind in _KEY_KINDS
                )
                random = not wordy and len(value) >= 12 and " " not in value
                sure, maybe = random and qualified, random and name != "key"
            if sure or maybe:
                start = match.start("quoted" if quoted else "bare")
                yield Sign(start, start + len(value), "a password" if password else "an assigned secret", sure)


def credentials(text: str) -> list[Sign]:
    """Keys, tokens and passwords, known by their format or by the name that they are given."""
    raw = text.encode("cp1251", "replace")  # a byte for each character, and quick to search and to lower
    return merged([*_formats(text, raw), *_assignments(text, raw.translate(_LOWER))])
