"""One streamed POST: pooled connections, TLS, proxies, and a watch for stalls."""

import asyncio
import resource
import ssl
from collections.abc import AsyncGenerator
from functools import cache
from typing import Protocol
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from uzda.data import BAD_JSON
from uzda.models.trouble import Trouble, retry_after
from uzda.types import UsageError

MAX_REPLY = 64_000_000
MAX_ERROR = 16_000
LINGER = 1
_sessions: dict[asyncio.AbstractEventLoop, tuple[aiohttp.ClientSession, object]] = {}


class Reader(Protocol):
    prefix: bytes
    """How the lines of a stream that hold an event begin."""
    over: bool
    """Whether the last event has come."""

    def take(self, data: bytes) -> object:
        """Reads an event, or the whole body if the server does not stream. False means that it was only a ping."""


async def _session() -> aiohttp.ClientSession:
    loop = asyncio.get_running_loop()
    if loop not in _sessions:
        files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)  # past it, requests should queue rather than fail
        session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=max(files * 3 // 4, 0)),
            timeout=aiohttp.ClientTimeout(sock_connect=10),
            cookie_jar=aiohttp.DummyCookieJar(),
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


@cache
def _trusting(ca_bundle: str) -> ssl.SSLContext:
    context = ssl.create_default_context()
    try:
        context.load_verify_locations(ca_bundle)
    except OSError:
        raise UsageError(f"Cannot read certificates from {ca_bundle}. It must be a PEM file.") from None
    return context


class _Watch:
    """Expires `deadline` when nothing has moved for `stall` seconds. Moving costs no timer, only a note of the time."""

    def __init__(self, deadline: asyncio.Timeout, stall: float) -> None:
        self.deadline, self.stall, self.loop = deadline, stall, asyncio.get_running_loop()
        self.moved = self.loop.time()
        self.look()

    def look(self) -> None:
        if (due := self.moved + self.stall) > self.loop.time():
            self.timer = self.loop.call_at(due, self.look)
        elif not self.deadline.expired():
            self.deadline.reschedule(0)


class Endpoint:
    def __init__(self, url: str, setting: str, ca_bundle: str | None, stall: float) -> None:
        """`setting` names where the URL is set."""
        try:
            self.url = URL(url)
        except ValueError:
            self.url = URL()
        if self.url.scheme not in ("http", "https") or not self.url.host:
            raise UsageError(f"{setting} is not a URL such as https://host:8000/v1.")
        self.setting, self.stall = setting, stall
        self.tls: ssl.SSLContext | bool = _trusting(ca_bundle) if ca_bundle else True
        proxy = None if proxy_bypass(f"{self.url.host}:{self.url.port}") else getproxies().get(self.url.scheme)
        self.proxy = f"http://{proxy}" if proxy and "://" not in proxy else proxy

    async def post(self, body: bytes, headers: dict[str, str], reader: Reader) -> None:
        session = await _session()
        try:
            async with asyncio.timeout(None) as deadline:
                watch = _Watch(deadline, self.stall)
                try:
                    async with session.post(
                        self.url, data=body, headers=headers, proxy=self.proxy, ssl=self.tls, allow_redirects=False
                    ) as response:
                        await self._check(response)
                        await _read(response, reader, watch)
                finally:
                    watch.timer.cancel()
        except (aiohttp.ClientError, TimeoutError) as error:
            if not reader.over:
                raise self._explain(error) from None

    async def _check(self, response: aiohttp.ClientResponse) -> None:
        if response.status != 200:
            said = b""
            while len(said) < MAX_ERROR and (more := await response.content.read(MAX_ERROR)):
                said += more
            check = self.setting if response.status in (404, 405) or response.status < 400 else ""
            raise Trouble(said, response.status, retry_after(response.headers), check)
        if response.content_type == "text/html":
            raise Trouble("it sent a web page", 200, check=self.setting)

    def _explain(self, error: Exception) -> Trouble:
        """In our own words, as those of aiohttp may quote a proxy's password."""
        match error:
            case aiohttp.ClientSSLError():
                return Trouble(f"its certificate was not accepted ({type(error).__name__})", 0, check="`ca_bundle`")
            case aiohttp.ClientHttpProxyError():
                return Trouble("the proxy refused", error.status, check="HTTPS_PROXY")
            case aiohttp.ClientProxyConnectionError():
                return Trouble("the proxy cannot be reached", check=f"{self.url.scheme.upper()}_PROXY")
            case aiohttp.ClientConnectorError() | aiohttp.ConnectionTimeoutError():
                return Trouble("it cannot be reached", check=self.setting)
            case TimeoutError():
                return Trouble(f"it stopped responding for {self.stall:g} s")
        return Trouble(f"the connection broke ({type(error).__name__})")


async def _read(response: aiohttp.ClientResponse, reader: Reader, watch: _Watch) -> None:
    """Lines are split as bytes and decoded whole, so a character may be cut between two reads."""
    streams, size = response.content_type != "application/json", 0
    unfinished: list[bytes] = []
    while chunk := await response.content.readany():
        if (size := size + len(chunk)) > MAX_REPLY:
            raise Trouble(f"its reply is over the limit of {MAX_REPLY:,} bytes", 200)
        unfinished.append(chunk)
        if streams and b"\n" in chunk:
            lines = b"".join(unfinished).split(b"\n")
            unfinished = [lines.pop()]
            if _feed(reader, lines, reader.prefix):
                watch.moved = watch.loop.time()
            if reader.over and not response.content.at_eof() and watch.deadline.when() is None:
                watch.deadline.reschedule(watch.loop.time() + LINGER)  # its end lets the connection be used again
    rest = b"".join(unfinished)
    if streams or rest.startswith((b"data:", b"event:")):  # some servers call their stream JSON
        _feed(reader, rest.split(b"\n"), reader.prefix)
    else:
        _feed(reader, [rest], b"")


def _feed(reader: Reader, lines: list[bytes], prefix: bytes) -> bool:
    moved, take, start = False, reader.take, len(prefix)
    for line in lines:
        if line and line.startswith(prefix):
            try:
                moved = take(line[start:]) is not False or moved
            except BAD_JSON as error:
                if (data := line[start:].strip()) == b"[DONE]":
                    reader.over = True
                elif data:
                    raise Trouble(f"its reply is not in the protocol that was expected ({error})") from None
    return moved
