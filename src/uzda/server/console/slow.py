"""Keeps work that reads a whole store off the event loop, on which the agents run."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Hashable
from concurrent.futures import Future
from typing import Any

from uzda.types import Json

_under_way: dict[Hashable, "asyncio.Future[Json]"] = {}
_places = threading.Semaphore(2)


async def aside(key: Hashable, work: Callable[[], Coroutine[Any, Any, Json]]) -> Json:
    """Callers with one `key` share one result, so reloading a page piles nothing up."""

    def carry_out() -> None:
        try:
            with _places:
                outcome.set_result(asyncio.run(work()))
        except Exception as error:
            outcome.set_exception(error)

    if key not in _under_way:
        outcome = Future[Json]()
        _under_way[key] = asyncio.wrap_future(outcome)
        _under_way[key].add_done_callback(lambda _: _under_way.pop(key))
        threading.Thread(target=carry_out, daemon=True).start()  # a pool's thread would hold up the exit
    return await asyncio.shield(_under_way[key])
