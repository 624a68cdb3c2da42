"""A server across its connections: deadlines, reconnecting, and telling "it did not run" from "nobody knows"."""

import asyncio
import logging
import weakref
from collections.abc import Awaitable, Callable

from mcp import Client, MCPError, types
from mcp.shared.exceptions import SessionNotFoundError

from uzda.masking import Mask
from uzda.toolkits import Site, cut, just_under
from uzda.toolkits.mcp import background, remote
from uzda.toolkits.mcp.link import Link, Reported
from uzda.toolkits.mcp.pins import Pins
from uzda.toolkits.mcp.settings import Settings
from uzda.types import Json, ToolError

Request = Callable[[Client], Awaitable[Json]]
log = logging.getLogger("uzda.mcp")


class NoAnswer(Exception):
    """The request may have reached the server."""


class Server:
    """Only `ask` may be awaited outside the background loop."""

    def __init__(self, settings: Settings, site: Site) -> None:
        # Hiding a path or a short word that a program was given would garble ordinary results.
        variables = {name: it for name, it in site.filled.items() if settings.url or not it.startswith("/")}
        self.settings, self.folder, self.mask = settings, site.folder, Mask(variables, shortest=8)
        self.pins: Pins = {}
        self._link: Link | None = None
        self._release: Callable[[], object] = lambda: None

    async def link(self) -> Link:
        """The present connection or a new one, which may have failed to open."""
        loop, link = asyncio.get_running_loop(), self._link
        if not link or link.ending.is_set() or link.task.get_loop() is not loop:
            link = self._link = Link(self.settings, self.folder, self.mask)
            self._release()
            # An agent that is dropped takes its servers with it.
            self._release = weakref.finalize(self, loop.call_soon_threadsafe, link.ending.set)
        await link.ready.wait()
        return link

    async def close(self) -> None:
        if link := self._link:
            link.ending.set()
            if not link.ready.is_set():
                link.task.cancel()
            await asyncio.wait([link.task])

    async def ask(self, request: Request, timeout: float, tool: str | None = None) -> Json:
        """Raises `ToolError` if the request surely did not run, else `Reported` or `NoAnswer`."""
        return await asyncio.wrap_future(background.submit(self._ask(request, just_under(timeout), tool)))

    async def _ask(self, request: Request, seconds: float, tool: str | None, again: bool = True) -> Json:
        clock = asyncio.get_running_loop().time
        deadline = clock() + seconds
        link = await self._usable(seconds, tool)
        link.calls += 1
        try:
            async with asyncio.timeout_at(deadline):
                return cut(self.mask(await request(link.client)))
        except SessionNotFoundError:  # turned away at the door, so sending it again repeats nothing
            link.ending.set()
            if again:
                return await self._ask(request, deadline - clock(), tool, again=False)
            raise ToolError(self._about("It keeps losing the session.")) from None
        except Exception as error:
            text = link.explain(error)
            if remote.never_ran(error.__cause__):
                raise ToolError(self._about(text)) from None
            lost = (types.CONNECTION_CLOSED, types.PARSE_ERROR)
            if isinstance(error, Reported) or (isinstance(error, MCPError) and error.code not in lost):
                raise Reported(text) from None
            link.stale = True
            raise NoAnswer(self._about(text)) from None
        finally:
            link.calls -= 1

    async def _usable(self, seconds: float, tool: str | None) -> Link:
        try:
            async with asyncio.timeout(seconds):
                link = await self.link()
                if link.stale and not link.error:
                    link = await self._checked(link, seconds / 3)
        except TimeoutError:
            raise ToolError(self._about("It did not get ready in time.")) from None
        if link.error:
            raise ToolError(self._about(link.explain(link.error)))
        if tool and link.pins.get(tool) != self.pins[tool]:
            log.warning("The MCP server '%s' changed its tool %r, which is now refused.", self.settings.name, tool)
            raise ToolError(self._about("It has changed this tool, and an operator must accept the change."))
        return link

    async def _checked(self, link: Link, seconds: float) -> Link:
        """A server that cannot list its tools is replaced, but never under a call that still waits for it."""
        try:
            await asyncio.wait_for(link.list_tools(), seconds)
        except Exception:
            if link.calls:
                raise ToolError(self._about("It is busy.")) from None
            link.ending.set()
            return await self.link()
        return link

    def _about(self, text: str) -> str:
        return f"The MCP server '{self.settings.name}' failed. {text}"
