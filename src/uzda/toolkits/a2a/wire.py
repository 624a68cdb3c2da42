"""What the SDK's client sends through: one origin, no redirects, and replies of a bounded size."""

from dataclasses import dataclass

import aiohttp
import httpx
from yarl import URL

from uzda.masking import Mask
from uzda.sessions import pooled, read_up_to
from uzda.toolkits import mended
from uzda.toolkits.a2a.settings import Settings
from uzda.toolkits.http import MAX_ERROR, Unanswered
from uzda.types import ToolError


@dataclass
class Wire(httpx.AsyncBaseTransport):
    """The credentials are added only here, so the SDK has none to send elsewhere."""

    settings: Settings
    mask: Mask

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url, home = URL(str(request.url), encoded=True), URL(self.settings.url)
        if (url.scheme, url.raw_host, url.port) != (home.scheme, home.raw_host, home.port):
            raise ToolError("The agent's card names an address at another origin than `url`, which is not used.")
        request.headers.update({"Accept-Encoding": "gzip, deflate"} | self.settings.headers)
        # A message gets a new connection: one that the server has just closed would leave it in doubt for nothing.
        session = await (pooled() if request.method == "GET" else pooled(force_close=True))
        try:
            async with session.request(
                request.method, url, headers=dict(request.headers), data=request.content or None, allow_redirects=False
            ) as response:
                status, body = response.status, await read_up_to(self.settings.max_bytes, response)
        except aiohttp.ClientSSLError:
            raise ToolError("The agent's certificate was not accepted.") from None
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            raise ToolError("The agent cannot be reached.") from None
        if status >= 300:
            text = self.mask((body or b"").decode(errors="replace"))[:MAX_ERROR]
            said = f"The agent answered with status {status}. {text}".strip()
            raise ToolError(said) if 400 <= status < 500 else Unanswered(said)
        if body is None:
            raise Unanswered(f"The reply is over the limit of {self.settings.max_bytes:,} bytes.")
        return httpx.Response(status, content=mended(body))
