"""One connection to a server, from its handshake to its end. It lives on the background loop."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from mcp import Client, MCPError, types

from uzda.masking import Mask
from uzda.toolkits import cut
from uzda.toolkits.http import MAX_ERROR
from uzda.toolkits.mcp import background, pins, remote
from uzda.toolkits.mcp.settings import Settings
from uzda.toolkits.mcp.stdio import Child
from uzda.types import Json

MAX_PAGES = 1000
MAX_ITEMS = 10_000
# With no handler at all, Python prints the SDK's tracebacks on the terminal.
for _name in ("mcp", "client"):  # its session logs under the second
    logging.getLogger(_name).addHandler(logging.NullHandler())


class Reported(Exception):
    """An answer that is an error. Its text can be shown."""


async def pages(fetch: Callable[..., Awaitable[Any]], field: str) -> list[Any]:
    """Every item of a paged list. A server that lacks the method has none."""
    items: list[Any] = []
    seen: set[str] = set()
    cursor = None
    while len(seen) < MAX_PAGES and len(items) <= MAX_ITEMS:
        try:
            page = await fetch(cursor=cursor)
        except MCPError as error:
            if error.code == types.METHOD_NOT_FOUND and not seen:
                return []
            raise
        items += getattr(page, field)
        if not (cursor := page.next_cursor):
            return items
        if cursor in seen:
            raise Reported(f"Its list of {field} repeats a cursor, so it would never end.")
        seen.add(cursor)
    raise Reported(f"Its list of {field} goes on past {MAX_PAGES} pages or {MAX_ITEMS} items.")


class Link:
    client: Client

    def __init__(self, settings: Settings, folder: Path, mask: Mask) -> None:
        self._settings, self._folder, self._mask = settings, folder, mask
        self.ready = asyncio.Event()
        """Set once it is open, or has failed to open."""
        self.ending = asyncio.Event()
        self.error: BaseException | None = None
        self.child = Child(mask, self.ending.set) if settings.command else None
        self.tools: list[Json] = []
        self.pins: pins.Pins = {}
        self.stale = False
        """Its tools may have changed, or it may have hung: list them again before the next call."""
        self.calls = 0
        self.task = asyncio.create_task(self._hold())
        background.open_links[self.task] = self.ending
        self.task.add_done_callback(background.open_links.pop)

    async def _hold(self) -> None:
        """The SDK's contexts must be left by the task that entered them."""
        settings = self._settings
        if self.child:
            transport = self.child.run(settings.command or [], settings.env, self._folder)
        else:
            transport = remote.connect(settings.url or "", settings.headers)
        # A result that fails the server's own output schema is still the result of a call that was made.
        self.client = Client(transport, cache=None, validate_tool_results=False, message_handler=self._notified)
        try:
            async with contextlib.AsyncExitStack() as stack:
                async with asyncio.timeout(settings.startup):
                    await stack.enter_async_context(self.client)
                    await self.list_tools()
                self.ready.set()
                await self.ending.wait()
        except Exception as error:
            self.error = error
        finally:
            self.ending.set()
            self.ready.set()

    async def _notified(self, message: object) -> None:
        self.stale |= isinstance(message, types.ToolListChangedNotification)

    async def list_tools(self) -> None:
        listed = await pages(self.client.list_tools, "tools")
        self.tools = [[it.name, *self._mask([it.description or "", it.input_schema])] for it in listed]
        self.pins = {it[0]: pins.digest(it) for it in self.tools}
        self.stale = False

    def explain(self, error: BaseException) -> str:
        """Short words for `error`. Those of the libraries may quote an address, a path or a whole reply."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        noise = self.child.noise if self.child else ""
        if isinstance(error.__cause__, remote.Refused | remote.Unreadable):
            text = str(error.__cause__)
        elif isinstance(error, TimeoutError):
            text = f"It did not answer in time. {noise}"
        elif isinstance(error, OSError):
            text = f"It cannot be started: {error.strerror}."
        elif remote.never_ran(error.__cause__):
            text = "It cannot be reached."
        elif isinstance(error, MCPError) and error.code == types.CONNECTION_CLOSED:
            text = f"The connection ended without an answer. {noise}"
        elif isinstance(error, Reported) or (isinstance(error, MCPError) and error.code != types.PARSE_ERROR):
            text = str(error) or "It reported an error."
        else:
            text = f"Its answer cannot be read ({type(error).__name__})."
        return str(cut(self._mask(text.strip()), MAX_ERROR))
