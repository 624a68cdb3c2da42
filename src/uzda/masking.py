"""Keeps credentials out of what is said back, stored, logged or shown to a model."""

import html
import json
import os
import re
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from urllib.parse import quote, quote_plus

from uzda.data import as_text, clean
from uzda.types import Json

_SECRET = re.compile(
    r"(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|(?<![A-Z])PASS|_PWD|CREDENTIAL)S?\d*"
    r"(?:_(?!(?:FILE|PATH|DIR|ID|NAME|UR[LI]|ENV)S?(?:_|$))|$)",
    re.I,
)
_SURELY = re.compile("API|ACCESS|PRIVATE|TOKEN|SECRET|PASS|PWD|CREDENTIAL|UZDA", re.I)
_IN_URL = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")


class Mask:
    """Turns the value of a variable into `${NAME}`, and that of a header or a parameter in `sent` into `[hidden]`.

    Hiding a value under `shortest` characters, such as `2`, would garble every result.
    """

    def __init__(self, variables: Mapping[str, str], sent: Iterable[tuple[str, str]] = (), *, shortest: int) -> None:
        given = [(*it, "[hidden]") for it in sent] + [(*it, f"${{{it[0]}}}") for it in sorted(variables.items())]
        labels = {
            form: label
            for name, value, label in given
            for part in _parts(name, value.strip(), shortest)
            if len(part) >= shortest
            for form in _forms(part)
        }
        self.forms = dict(sorted(labels.items(), key=lambda it: -len(it[0])))
        self._bytes = [form.encode() for form in self.forms]

    def __call__(self, value: Json) -> Json:
        """Takes decoded data, so that no way of escaping JSON gets a secret past."""
        whole = as_text(value) if self.forms else ""
        return self._hide(value) if any(form in whole for form in self.forms) else value

    def found_in(self, json: bytes) -> bool:
        return any(map(json.__contains__, self._bytes))

    def _hide(self, value: Json) -> Json:
        if isinstance(value, dict):
            return {self._hide(key): self._hide(it) for key, it in value.items()}
        if isinstance(value, list):
            return [self._hide(it) for it in value]
        if value is None or isinstance(value, bool):
            return value
        text = before = as_text(value)
        for form, label in self.forms.items():
            text = text.replace(form, label)
        return value if text == before else text


def environment(more: Iterable[str] = ()) -> Mask:
    """For the variables named in `more`, those whose names say that they are secret, and passwords in URLs."""
    return _of_environment(tuple(os.environb.items()), frozenset(more))


@lru_cache(8)
def _of_environment(_: object, more: frozenset[str]) -> Mask:
    found = {name: os.environ[name] for name in more if name in os.environ}
    plain = re.findall(r"\w+", os.environ.get("UZDA_PLAIN", ""))
    for name, value in os.environ.items():
        secret = it[1] if (it := _IN_URL.search(value)) else value if _SECRET.search(name) else ""
        if name not in plain and not _is_honest_text(name, secret):
            found.setdefault(name, secret)
    return Mask({name: it for name, it in found.items() if clean(it) == it}, shortest=4 if more else 8)


def _is_honest_text(name: str, value: str) -> bool:
    """To hide a path, a small number, a plain word or the column in `SORT_KEY` would garble results."""
    if top := re.fullmatch(r"(/[A-Za-z\d+]*)[A-Za-z\d+/=]*", value):  # Base64 may begin as a path does
        return len(value) < 30 or (top[1] != "/" and os.path.isdir(top[1]))
    column = "" if _SURELY.search(name) or "://" in os.environ[name] else "|[a-z][A-Za-z_.]{,23}"
    return bool(re.fullmatch(rf"[/~].*|[a-z]{{,15}}|[A-Z]{{,15}}|\d{{,11}}|.{{,7}}{column}", value))


def _parts(name: str, value: str, shortest: int) -> Iterator[str]:
    """The value, and whatever in it would do on its own: a token, a cookie, a password."""
    scheme, _, token = value.partition(" ")
    yield from (value, token.strip())
    if name.lower() in ("cookie", "authorization"):
        yield from re.findall(r'="?([^\s;,"]+)', value)
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user, _, password = b64decode(token).decode().partition(":")
            yield from (password, user if len(password) < shortest else "")  # some APIs take the key as the user


def _forms(secret: str) -> Iterator[str]:
    """Each is also given as JSON would write it, which is how a whole result is searched."""
    quoted = quote(secret, safe="")
    lower = re.sub("%..", lambda it: it[0].lower(), quoted)
    based = b64encode(secret.encode()).decode().rstrip("=")
    escaped = html.escape(secret), json.dumps(secret)[1:-1], secret.replace("/", "\\/")
    for form in (secret, quoted, lower, quote(secret), quote_plus(secret), based, *escaped):
        yield from (form, json.dumps(form, ensure_ascii=False)[1:-1])
