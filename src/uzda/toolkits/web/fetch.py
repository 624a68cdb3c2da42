"""One GET within limits of address, size and time."""

import asyncio
import re
from dataclasses import dataclass
from ipaddress import ip_network

import aiohttp
from yarl import URL

from uzda.sessions import pooled, read_up_to
from uzda.toolkits import just_under
from uzda.toolkits.web.addresses import Guard, Refused, permitted
from uzda.toolkits.web.settings import HOST_NAME, Settings
from uzda.types import ToolError

MAX_REDIRECTS = 5
_HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; uzda)", "Accept-Encoding": "gzip, deflate"}
_TEXT = re.compile(r"text/.*|application/(.*\+)?(xml|json)|")


@dataclass(frozen=True)
class Page:
    url: str
    kind: str
    """The media type, or nothing if the server names none."""
    charset: str | None
    body: bytes


class Fetcher:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.names = {it.lower() for it in settings.private if HOST_NAME.fullmatch(it)}
        self.guard = Guard(tuple(ip_network(it) for it in settings.private if not HOST_NAME.fullmatch(it)))

    async def get(self, address: str | URL, timeout: float, *, own: bool = False) -> Page:
        """An address that is the contract's `own` may be private. Where it redirects to may not.

        Errors are in our own words, as those of aiohttp quote the address, which may hold a password.
        """
        try:
            async with asyncio.timeout(just_under(timeout)):
                return await self._follow(URL(address), own)
        except TimeoutError:
            problem = f"The server did not finish within {timeout:g} seconds."
        except aiohttp.ClientSSLError:
            problem = "The server's certificate was not accepted."
        except aiohttp.ClientConnectorError as error:
            refused = isinstance(error.os_error, Refused)
            problem = "This leads to an address that is not public." if refused else "The server cannot be reached."
        except ValueError:
            problem = "This is not a valid address, or it redirects to one that is not."
        except aiohttp.ClientError:
            problem = "The connection broke, or the reply was malformed."
        raise ToolError(problem)

    def keeps_private(self, source: str, target: str) -> bool:
        """Whether `private` still counts after a redirect between these hosts. A stranger cannot send us inside."""
        listed = source in self.names or (permitted(source, self.guard.private) and not permitted(source))
        return listed or source == target

    async def _follow(self, url: URL, own: bool) -> Page:
        names, guard = self.names, self.guard
        for _ in range(MAX_REDIRECTS + 1):
            if url.scheme not in ("http", "https") or (not own and "@" in url.raw_authority):
                raise ToolError("Only http and https addresses without a user name can be read.")
            session = await (pooled() if own or url.host in names else pooled(socket_factory=guard))
            async with session.get(url, headers=_HEADERS, allow_redirects=False) as response:
                if response.status not in (301, 302, 303, 307, 308) or "Location" not in response.headers:
                    return await self._read(response)
                target = url.join(URL(response.headers["Location"]))
                if not self.keeps_private(url.host or "", target.host or ""):
                    names, guard = set(), Guard(())
                url, own = target, own and target.origin() == url.origin()
        raise ToolError(f"It redirects more than {MAX_REDIRECTS} times.")

    async def _read(self, response: aiohttp.ClientResponse) -> Page:
        kind = response.content_type if "Content-Type" in response.headers else ""
        if response.status >= 300:
            raise ToolError(f"The server answered with status {response.status}.")
        if not _TEXT.fullmatch(kind):
            raise ToolError("This is a binary file, not text.")
        if (body := await read_up_to(self.settings.max_bytes, response)) is None:
            raise ToolError(f"It is over the limit of {self.settings.max_bytes:,} bytes.")
        return Page(str(response.url), kind, response.charset, body)
