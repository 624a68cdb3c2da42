"""The HTTP that model adapters share: pooled connections, server-sent events, retries and plain errors."""

import asyncio
import logging
import random
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import TypeVar
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from uzda.data import BAD_JSON, as_text, decode
from uzda.types import Json, ModelError, UsageError

T = TypeVar("T")
TRIES = 4
MAX_PAUSE = 60
MAX_REPLY = 64_000_000
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=10, sock_read=120)
_sessions: dict[asyncio.AbstractEventLoop, tuple[aiohttp.ClientSession, object]] = {}


class Trouble(ModelError):
    """One failed try. `status` is None when it was no HTTP error, such as a stream that broke."""

    def __init__(self, text: str, status: int | None = None, retry_after: float = 0, misdirected: bool = False) -> None:
        super().__init__(text)
        self.status, self.retry_after, self.misdirected = status, retry_after, misdirected

    @property
    def passing(self) -> bool:
        return self.status is None or self.status in (408, 409, 429) or self.status >= 500


async def _session() -> aiohttp.ClientSession:
    loop = asyncio.get_running_loop()
    if loop not in _sessions:
        session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), timeout=_TIMEOUT, cookie_jar=aiohttp.DummyCookieJar()
        )

        async def until_shutdown() -> AsyncGenerator[None, None]:
            try:
                yield  # a loop closes its async generators as it ends, so users have nothing to close
            finally:
                del _sessions[loop]
                await session.close()

        _sessions[loop] = session, (keeper := until_shutdown())
        await anext(keeper)
    return _sessions[loop][0]


class Endpoint:
    def __init__(self, url: str, headers: dict[str, str], secret: str, settings: tuple[str, str]) -> None:
        """`settings` names where the URL and the key are set."""
        try:
            self.url = URL(url)
        except ValueError:
            self.url = URL()
        if self.url.scheme not in ("http", "https") or not self.url.host:
            raise UsageError(f"{settings[0]} is not a URL such as https://host:8000/v1.")
        self.headers = headers | {"Content-Type": "application/json"}
        self.secret, self.settings = secret, settings
        self.proxy = None if proxy_bypass(self.url.host) else getproxies().get(self.url.scheme)

    async def post(self, body: bytes, take: Callable[[bytes], None]) -> None:
        """Passes the data of each server-sent event to `take`, or the whole body if the server does not stream."""
        try:
            async with (await _session()).post(
                self.url, data=body, headers=self.headers, proxy=self.proxy, allow_redirects=False
            ) as response:
                if response.status != 200:
                    pause = response.headers.get("Retry-After", "")
                    text = describe(await response.content.read(4000))
                    raise Trouble(text, response.status, float(pause) if pause.replace(".", "", 1).isdecimal() else 0)
                if response.content_type == "text/html":
                    raise Trouble("it sent a web page", 200, misdirected=True)
                streams, size, rest = response.content_type != "application/json", 0, bytearray()
                async for chunk in response.content.iter_any():
                    if (size := size + len(chunk)) > MAX_REPLY:
                        raise Trouble(f"its reply is over the limit of {MAX_REPLY:,} bytes", 200)
                    rest += chunk
                    if streams and b"\n" in chunk:
                        *lines, rest = rest.split(b"\n")
                        for line in lines:
                            if line.startswith(b"data:"):
                                take(bytes(line[5:]))
                if not streams or rest.startswith(b"data:"):
                    take(bytes(rest.removeprefix(b"data:")))
        except aiohttp.ClientSSLError as error:
            raise Trouble(f"its certificate was not accepted ({type(error).__name__})", 0) from None
        except aiohttp.ClientConnectorError:
            raise Trouble("it cannot be reached", misdirected=True) from None
        except TimeoutError:
            raise Trouble("it stopped responding") from None
        except aiohttp.ClientError as error:
            raise Trouble(f"the connection broke ({type(error).__name__})") from None

    async def retrying(self, attempt: Callable[[], Awaitable[T]]) -> T:
        tries = 0
        while True:
            try:
                return await attempt()
            except Trouble as trouble:
                tries += 1
                if not trouble.passing or tries == TRIES or trouble.retry_after > MAX_PAUSE:
                    raise self._give_up(trouble) from None
                pause = trouble.retry_after or 2**tries * random.uniform(0.15, 0.25)
                if pause > 3:
                    logging.getLogger("uzda").info("The model server is busy. Trying again in %g s.", pause)
                await asyncio.sleep(pause)

    def _give_up(self, trouble: Trouble) -> ModelError:
        text = str(trouble).replace(self.secret, "***") if self.secret else str(trouble)
        status = f"HTTP {trouble.status}, " if (trouble.status or 0) > 200 else ""
        where = self.url.with_user(None).with_query(None)
        setting = self.settings[trouble.status in (401, 403)]
        hint = f" Check {setting}." if trouble.status in (401, 403, 404, 405) or trouble.misdirected else ""
        return ModelError(f"The model at {where} failed: {status}{text[:400].rstrip('.')}.{hint}")


def describe(body: Json) -> str:
    """A provider's error, as one line."""
    if isinstance(body, bytes):
        try:
            body = decode(body)
        except BAD_JSON:
            body = body.decode(errors="replace")
    for key in ("error", "message"):
        if isinstance(body, dict) and body.get(key):
            body = body[key]
    return " ".join(as_text(body).split()) or "no reason given"
