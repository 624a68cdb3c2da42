"""A tool that calls tools. It has no effect of its own, so after a wait or a crash it simply runs again."""

import asyncio
from collections.abc import Awaitable, Callable
from hashlib import sha256
from typing import Any

from uzda.data import identity, plain
from uzda.journal.events import Checked, Settled
from uzda.run.reports import BEGAN
from uzda.run.run import Run
from uzda.run.stops import Failure
from uzda.tools.hook import Hook, Tools
from uzda.types import Args, Json, ToolError

MAX_DEPTH = 3
MAX_CALLS = 1000


def has_begun(run: Run, step: str) -> bool:
    return f"{step}/1/is" in run.ledger.steps or f"{step}{BEGAN}" in run.ledger.steps


class Nested:
    """Its calls pass the gate one at a time, each named by its number, which a replay must match."""

    def __init__(self, run: Run, step: str, through_gate: Callable[[str, str, Args], Awaitable[Settled]]) -> None:
        self.run, self.step, self.through_gate = run, step, through_gate
        self.made = 0
        self.turn = asyncio.Lock()
        self.over: BaseException | None = None
        """Why no more calls can be made. It holds even if the tool swallows it."""

    async def invoke(self, hook: Hook, values: dict[str, Any], timeout: float) -> Json:
        self.run.in_last_turn()
        tools = Tools(self._call, asyncio.get_running_loop())
        ended = Failure("The tool has ended.")
        try:
            return await self.run.invoke(self.step, hook, values | dict.fromkeys(hook.delegates, tools), timeout)
        finally:
            self.over = self.over or ended
            async with self.turn:  # a call that has begun is seen through
                if self.over is not ended:
                    raise self.over

    async def _call(self, name: str, args: Args) -> Json:
        self.made += 1
        settled = await asyncio.shield(self._settle(self.made, name, plain(args)))
        if isinstance(settled, BaseException):
            raise settled
        if settled.outcome not in ("done", "decided"):
            raise ToolError(f"{name}: {settled.note}")
        return plain(settled.result)

    async def _settle(self, number: int, name: str, args: Args) -> Settled | BaseException:
        step, digest = f"{self.step}/{number}", sha256(identity([name, args]).encode()).hexdigest()[:12]
        async with self.turn:
            try:
                if self.over:
                    return self.over
                if number > MAX_CALLS:
                    raise Failure(f"It stopped after {MAX_CALLS} calls, which is the most that one tool may make.")
                if (await self.run.note(f"{step}/is", Checked("args", digest))).value != digest:
                    raise Failure(
                        "When it was run again it made other calls, so it was stopped. Its earlier ones stand."
                    )
                return await self.through_gate(step, name, args)
            except asyncio.CancelledError:
                raise
            except BaseException as error:  # a halt too
                self.over = error
                return error
