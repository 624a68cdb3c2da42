"""A server behind streamable HTTP: the SDK's transport, with a bound on what it reads."""

import contextlib
from collections.abc import AsyncIterator
from typing import Any

import httpx2
from mcp.client.streamable_http import streamable_http_client

from uzda.toolkits import mended
from uzda.toolkits.mcp.content import MAX_MESSAGE, TOO_LARGE


class Refused(httpx2.RequestError):
    """The server did not accept the credentials."""


class Unreadable(httpx2.RequestError):
    """The reply breaks a limit."""


@contextlib.asynccontextmanager
async def connect(url: str, headers: dict[str, str]) -> AsyncIterator[Any]:
    timeout = httpx2.Timeout(10, read=None, pool=None)  # each call has a deadline of its own
    headers = headers | {"Accept-Encoding": "identity"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=timeout, event_hooks={"response": [_inspect]}) as http,
        streamable_http_client(url, http_client=http, max_sse_event_size=None, keep_open_on_network_error=True) as it,
    ):
        yield it


def never_ran(cause: BaseException | None) -> bool:
    """Whether this proves that a call was not taken. A failed GET does not: it resumes a call that was."""
    before = Refused | httpx2.ConnectError | httpx2.ConnectTimeout
    return isinstance(cause, before) and cause.request.method == "POST"


async def _inspect(response: httpx2.Response) -> None:
    if response.status_code in (401, 403):
        raise Refused(f"It refused the credentials (HTTP {response.status_code}).", request=response.request)
    if response.headers.get("Content-Encoding", "identity") != "identity":  # its real size could be anything
        raise Unreadable("Its reply is compressed, which was not asked for.")
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _Bounded(response.stream)


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size, line = 0, bytearray()
        async for chunk in self._stream:
            if (size := size + len(chunk)) > MAX_MESSAGE:
                raise Unreadable(TOO_LARGE)
            end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1  # whole lines, as a chunk may end inside an escape
            if end:
                yield mended(bytes(line) + chunk[:end])
                line.clear()
            line += chunk[end:]
        yield mended(bytes(line))

    async def aclose(self) -> None:
        await self._stream.aclose()
