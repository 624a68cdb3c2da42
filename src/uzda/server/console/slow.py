"""Keeps work that reads a whole store off the event loop, on which the agents run."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Hashable
from typing import Any

from uzda.models.cache import on_daemon
from uzda.types import Json

_under_way: dict[Hashable, "asyncio.Future[Json]"] = {}
_places = threading.Semaphore(2)


async def aside(key: Hashable, work: Callable[[], Coroutine[Any, Any, Json]]) -> Json:
    """Callers with one `key` share one result, so reloading a page piles nothing up."""

    def carry_out() -> Json:
        with _places:
            return asyncio.run(work())

    if key not in _under_way:
        _under_way[key] = asyncio.wrap_future(on_daemon(carry_out))
        _under_way[key].add_done_callback(lambda _: _under_way.pop(key))
    return await asyncio.shield(_under_way[key])
