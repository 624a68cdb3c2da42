"""Runs a function, sync or async, without blocking the event loop."""

import asyncio
import contextlib
import contextvars
import inspect
import os
import threading
from collections.abc import Callable, Mapping
from queue import SimpleQueue
from typing import Any

current: contextvars.ContextVar[Any] = contextvars.ContextVar("steps", default=None)
"""The `Steps` of the workflow whose code is running. A tool that it calls is not a part of that code."""
memo: contextvars.ContextVar[Mapping[Any, Any] | None] = contextvars.ContextVar("memo", default=None)
"""Within a tool: what its run has worked out, such as its pseudonyms."""
_MAX_IDLE = 32
_idle: list[SimpleQueue[Callable[[], None]]] = []
_tasks: set[asyncio.Task[None]] = set()  # the loop itself holds tasks only weakly
os.register_at_fork(after_in_child=_idle.clear)


def _serve(jobs: SimpleQueue[Callable[[], None]]) -> None:
    while True:
        jobs.get()()
        if len(_idle) >= _MAX_IDLE:
            return
        _idle.append(jobs)


class Attempt:
    """One execution of a function. It may outlive whoever waits for it.

    The threads are daemons, unlike an executor's: a tool that hangs must not keep the process from exiting.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        kwargs: dict[str, Any],
        on_end: Callable[[], None] | None = None,
        shared: Mapping[Any, Any] | None = None,
    ):
        self._loop = asyncio.get_running_loop()
        self._on_end = on_end
        self._waiter: asyncio.Future[None] | None = None
        self._task: asyncio.Task[None] | None = None
        self.ended = False
        self.value: Any = None
        self.error: BaseException | None = None
        context = contextvars.copy_context()
        context.run(current.set, None)
        context.run(memo.set, shared)
        if inspect.iscoroutinefunction(function):
            self._task = self._loop.create_task(self._await(lambda: function(**kwargs)), context=context)
            _tasks.add(self._task)
            self._task.add_done_callback(_tasks.discard)
            return
        try:
            jobs = _idle.pop()
        except IndexError:
            jobs = SimpleQueue()
            threading.Thread(target=_serve, args=(jobs,), name="uzda-tool", daemon=True).start()
        jobs.put(lambda: self._call(lambda: context.run(function, **kwargs)))

    def _call(self, function: Callable[[], Any]) -> None:
        try:
            self.value = function()
        except BaseException as error:  # SystemExit too: a tool must not end the runtime
            self.error = error
        with contextlib.suppress(RuntimeError):  # the loop has closed, so nobody waits
            if inspect.isawaitable(self.value):  # an async function behind a sync decorator
                asyncio.run_coroutine_threadsafe(self._await(lambda: self.value), self._loop)
            else:
                self._end()
                self._loop.call_soon_threadsafe(self._wake)

    async def _await(self, function: Callable[[], Any]) -> None:
        try:
            self.value = await function()
        except BaseException as error:
            self.error = error
            if isinstance(error, KeyboardInterrupt | GeneratorExit):
                raise
        finally:
            self._end()
            self._wake()

    def _end(self) -> None:
        if self._on_end:
            self._on_end()
        self.ended = True

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    async def wait(self, seconds: float) -> bool:
        """Whether it ended within `seconds`."""
        if not self.ended:
            self._waiter = self._loop.create_future()
            timer = self._loop.call_later(seconds, self._wake)
            try:
                await self._waiter
            finally:
                timer.cancel()
        return self.ended

    def abandon(self) -> None:
        """Cancels an async function. That proves nothing: a thread or a request that it started may go on."""
        if self._task and not self.ended:
            self._task.cancel()
