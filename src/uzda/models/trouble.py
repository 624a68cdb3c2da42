"""One failed try at a provider: what it said, and what kind of failure that is."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz

from uzda.data import BAD_JSON, as_text, decode
from uzda.types import Json, ModelError

_OVERFLOW = (
    r"context[ _](length|size)[ _](has been )?exceeded|maximum (context|prompt|model) length|prompt (is )?too long"
    r"|(exceeds?|than) (the )?(model's )?(available |max )?context|input token count.* exceeds"
    r"|input tokens (must be no more than|exceed)|reduce the length of the messages"
)
_STALE = r"(invalid|corrupted) (thought )?`?signature|signature is not valid|invalid_encrypted_content"


class Trouble(ModelError):
    """`status` is None when it was no HTTP error, such as a stream that broke. `check` names a setting to look at."""

    def __init__(self, said: Json, status: int | None = None, retry_after: float = 0, check: str = "") -> None:
        if isinstance(said, bytes):
            try:
                said = decode(said)
            except BAD_JSON:
                said = said.decode(errors="replace")
        super().__init__(_one_line(said))
        self.whole, self.status, self.retry_after, self.check = as_text(said), status, retry_after, check

    @property
    def overflow(self) -> bool:
        return self.status == 413 or (self.status != 429 and bool(re.search(_OVERFLOW, self.whole, re.IGNORECASE)))

    @property
    def stale_reasoning(self) -> bool:
        """Sealed reasoning may hold only for the account that got it, or for the history as it then was."""
        return self.status == 400 and bool(re.search(_STALE, self.whole, re.IGNORECASE))

    @property
    def passing(self) -> bool:
        return (self.status is None or self.status in (408, 409, 429) or self.status >= 500) and not self.overflow


def in_stream(error: Json) -> Trouble:
    """An error that came after the status 200. It counts as passing, unless it says what it is."""
    kinds = {"invalid_request_error": 400, "invalid_prompt": 400, "rate_limit_error": 429, "rate_limit_exceeded": 429}
    for code in (error.get("code"), error.get("type")) if isinstance(error, dict) else ():
        if isinstance(code, int) and 400 <= code < 600:
            return Trouble(error, code)
        if isinstance(code, str) and code in kinds:
            return Trouble(error, kinds[code])
    return Trouble(error)


def retry_after(headers: Mapping[str, str]) -> float:
    """The seconds that a server asks us to wait, or 0."""
    for name, unit in (("retry-after-ms", 0.001), ("Retry-After", 1)):
        with suppress(KeyError, ValueError):
            return max(0, float(headers[name]) * unit)
    with suppress(ValueError, OverflowError):
        if until := parsedate_tz(headers.get("Retry-After", "")):
            now = parsedate_tz(headers.get("Date", ""))  # by the server's clock, as ours may differ
            return max(0, mktime_tz(until) - (mktime_tz(now) if now else time.time()))
    return 0


def _one_line(said: Json) -> str:
    if isinstance(said, list) and said:  # Gemini
        said = said[0]
    for key in ("error", "message"):
        if isinstance(said, dict) and said.get(key):
            said = said[key]
    return " ".join(as_text(said).split()) or "no reason given"
