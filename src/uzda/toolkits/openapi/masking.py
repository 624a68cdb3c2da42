"""Keeps credentials out of what a server says back."""

import html
import json
import re
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import quote, quote_plus

from uzda.data import as_text
from uzda.toolkits.openapi.settings import Settings
from uzda.types import Json

HIDDEN = "[hidden]"
SHORTEST = 4  # hiding a value such as `2` would garble every result
_PUBLIC = ("accept", "accept-language", "content-type", "user-agent")


class Mask:
    def __init__(self, settings: Settings) -> None:
        public = {name.lower() for name in (*_PUBLIC, *settings.public)}
        given = [it for it in (*settings.headers.items(), *settings.query.items()) if it[0].lower() not in public]
        secrets = {part for name, value in given for part in _parts(name, value) if len(part) >= SHORTEST}
        self.forms = sorted({form for it in secrets for form in _forms(it)}, key=len, reverse=True)

    def __call__(self, value: Json) -> Json:
        """Takes decoded data, so that no way of escaping JSON gets a secret past."""
        whole = as_text(value) if self.forms else ""
        return self._hide(value) if any(form in whole for form in self.forms) else value

    def _hide(self, value: Json) -> Json:
        if isinstance(value, dict):
            return {self._hide(key): self._hide(it) for key, it in value.items()}
        if isinstance(value, list):
            return [self._hide(it) for it in value]
        text = before = as_text(value)
        for form in self.forms:
            text = text.replace(form, HIDDEN)
        return value if text == before else text


def _parts(name: str, value: str) -> Iterator[str]:
    """The value, and whatever in it would do on its own: a token, a cookie, a password."""
    scheme, _, token = value.partition(" ")
    yield from (value, token.strip())
    if name.lower() in ("cookie", "authorization"):
        yield from re.findall(r'="?([^\s;,"]+)', value)
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user, _, password = b64decode(token).decode().partition(":")
            yield from (password, user if len(password) < SHORTEST else "")  # some APIs take the key as the user


def _forms(secret: str) -> Iterator[str]:
    """Each is also given as JSON would write it, which is how a whole result is searched."""
    quoted = quote(secret, safe="")
    lower = re.sub("%..", lambda it: it[0].lower(), quoted)
    based = b64encode(secret.encode()).decode().rstrip("=")
    escaped = html.escape(secret), json.dumps(secret)[1:-1], secret.replace("/", "\\/")
    for form in (secret, quoted, lower, quote(secret), quote_plus(secret), based, *escaped):
        yield from (form, json.dumps(form, ensure_ascii=False)[1:-1])
