"""The event loop on which every connection lives, so that it outlasts the loops of its callers."""

import asyncio
import atexit
import contextlib
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")

open_links: dict[asyncio.Task[None], asyncio.Event] = {}
"""The task that holds each connection, and the event that tells it to close."""
_loops: dict[int, asyncio.AbstractEventLoop] = {}  # by process, as a fork does not inherit the thread
_lock = threading.Lock()
os.register_at_fork(after_in_child=open_links.clear)


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    with _lock:
        if not (loop := _loops.get(os.getpid())):
            loop = _loops[os.getpid()] = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name="uzda-mcp", daemon=True).start()
    return asyncio.run_coroutine_threadsafe(work, loop)


@atexit.register
def _close_all() -> None:
    async def close() -> None:
        for ending in open_links.values():
            ending.set()
        await asyncio.gather(*open_links, return_exceptions=True)

    if open_links:
        with contextlib.suppress(TimeoutError):
            submit(close()).result(5)
