"""HTTP sessions that belong to one event loop and close with it."""

import asyncio
import resource
from collections.abc import AsyncGenerator
from typing import Any

import aiohttp

_sessions: dict[object, tuple[aiohttp.ClientSession, object]] = {}


async def pooled(**connector: Any) -> aiohttp.ClientSession:
    """The running loop's session for these options of `TCPConnector`. Other options never share its connections."""
    key = asyncio.get_running_loop(), frozenset(connector.items())
    if key not in _sessions:
        files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)  # past it, requests should queue rather than fail
        session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=max(files * 3 // 4, 0), **connector),
            timeout=aiohttp.ClientTimeout(sock_connect=10),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

        async def until_shutdown() -> AsyncGenerator[None, None]:
            try:
                yield  # a loop closes its async generators as it ends, so users have nothing to close
            finally:
                del _sessions[key]
                await session.close()

        _sessions[key] = session, (keeper := until_shutdown())
        await anext(keeper)
    return _sessions[key][0]


async def read_up_to(limit: int, response: aiohttp.ClientResponse) -> bytes | None:
    """The body, or None as soon as it has unpacked to more than `limit` bytes."""
    body = bytearray()
    while chunk := await response.content.readany():
        body += chunk
        if len(body) > limit:
            return None
    return bytes(body)
