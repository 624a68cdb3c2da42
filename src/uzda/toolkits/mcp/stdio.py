"""A server as a child process.

The SDK's own transport adds to the environment, reads a line of any length, prints a traceback for each line of
noise, and leaves the children of a server that exits by itself.
"""

import asyncio
import contextlib
import logging
import math
import os
import signal
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import Any, Self, cast

import anyio
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from uzda.toolkits import mended
from uzda.toolkits.mcp.content import MAX_MESSAGE, TOO_LARGE

GRACE = 1
# Its input ends when this process does, even by a signal that runs no clean-up.
_WATCHDOG = f'read _; kill -s TERM -- "-$0" && sleep {GRACE} && kill -s KILL -- "-$0"'
log = logging.getLogger("uzda.mcp")


class Child(asyncio.SubprocessProtocol):
    """Turns lines into the SDK's messages and back. It is also the stream that the SDK writes to."""

    def __init__(self, hide: Callable[[str], str], on_end: Callable[[], None]) -> None:
        self.noise = ""
        """The latest output that was not a message."""
        self.stderr = b""
        self._hide, self._on_end = hide, on_end
        self._line = bytearray()
        self._exited = asyncio.Event()
        self._inbox, self._messages = anyio.create_memory_object_stream[SessionMessage | Exception](math.inf)

    @contextlib.asynccontextmanager
    async def run(self, command: list[str], env: dict[str, str], folder: Path) -> AsyncIterator[Any]:
        env = {"PATH": os.environ.get("PATH", os.defpath)} | env
        with self._inbox, self._messages:
            process, _ = await asyncio.get_running_loop().subprocess_exec(
                lambda: self, *command, env=env, cwd=folder, start_new_session=True
            )
            self._stdin = cast(asyncio.WriteTransport, process.get_pipe_transport(0))
            group, watchdog = process.get_pid(), None
            try:
                watch = ["/bin/sh", "-c", _WATCHDOG, str(group)]
                watchdog = Popen(watch, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, env={}, start_new_session=True)
                yield self._messages, self
            finally:
                self._stdin.close()
                for number in (signal.SIGTERM, signal.SIGKILL):
                    await self._wait()
                    with contextlib.suppress(ProcessLookupError, PermissionError):
                        os.killpg(group, number)
                if watchdog:
                    watchdog.kill()
                    watchdog.communicate()
                await self._wait()
                process.close()

    async def _wait(self) -> None:
        with anyio.move_on_after(GRACE, shield=True):
            await self._exited.wait()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self.stderr = (self.stderr + data)[-8192:]
            return
        *ends, rest = data.split(b"\n")
        for end in ends:
            self._take(self._line + end)
            self._line.clear()
        self._line += rest
        if len(self._line) > MAX_MESSAGE:
            self._line.clear()
            self.noise = TOO_LARGE
            self._end()

    def _take(self, line: bytearray) -> None:
        text = mended(bytes(line)).decode(errors="replace")
        try:
            self._inbox.send_nowait(SessionMessage(jsonrpc_message_adapter.validate_json(text, by_name=False)))
        except (anyio.ClosedResourceError, anyio.BrokenResourceError):
            pass  # the connection is closing, and nobody waits
        except ValueError:
            if text.strip() and self.noise != TOO_LARGE:
                self.noise = f"Its output held noise: {self._hide(text)[:200]!r}"
                log.info("An MCP server's line was skipped. %s", self.noise)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self._end()

    def process_exited(self) -> None:
        # Its children may hold the pipe open, so its end cannot be awaited. The pause lets a last reply be read.
        self._exited.set()
        asyncio.get_running_loop().call_later(0.1, self._end)

    def _end(self) -> None:
        self._inbox.close()
        self._on_end()

    async def send(self, item: SessionMessage) -> None:
        if self._stdin.is_closing():
            raise anyio.BrokenResourceError
        self._stdin.write(item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")

    async def aclose(self) -> None:
        self._stdin.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
