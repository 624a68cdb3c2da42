"""The ways in which work is broken off, and running branches so that none is cut short by another's."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from uzda.types import Json, Status, ToolError

if TYPE_CHECKING:
    from uzda.models.base import Message
    from uzda.run.run import Run
    from uzda.run.terms import Terms

T = TypeVar("T")


class Stop(BaseException):
    """It is no `Exception`, so that the handlers of a pattern or a user's workflow let it through."""


class Halt(Stop):
    """Ends the work on a run for now. One that sleeps says `until` when."""

    def __init__(self, status: Status, why: str | None = None, until: float | None = None) -> None:
        self.status, self.why, self.until = status, why, until


class OverLimit(Halt):
    """A limit of `terms`. If those are a sub-agent's, only its task ends."""

    def __init__(self, terms: "Terms", why: str) -> None:
        super().__init__("stopped", why)
        self.terms = terms


class Blocked(Halt):
    """A guard has ended the turn. The conversation can go on."""

    def __init__(self, guard: str, why: str) -> None:
        super().__init__("stopped", why)
        self.guard = guard


class Broken(Stop):
    """An error that is not in the journal, such as a model's, on its way past a workflow's handlers."""

    def __init__(self, error: Exception) -> None:
        self.error = error


class HandedOff(Stop):
    """With `reads`, the agent that takes over may only read."""

    def __init__(self, agent: str, why: str, reads: bool) -> None:
        self.agent, self.why, self.reads = agent, why, reads


class TurnOver(Stop):
    """A reflex of `terms` has answered."""

    def __init__(self, terms: "Terms", answer: Json, heard: "Message | None") -> None:
        self.terms, self.answer, self.heard = terms, answer, heard


class Failure(Exception):
    """A piece of work did not succeed. The text is safe to show a model; `detail` is for operators."""

    def __init__(self, text: str, detail: str | None = None, kind: str = "failed") -> None:
        super().__init__(text)
        self.detail, self.kind = detail, kind


async def together(run: "Run", branches: Sequence[Callable[[], Awaitable[T]]]) -> list[T]:
    """Starts them in order, `limits.parallel` at a time. All end or park before the weightiest stop is passed on."""
    results: list[Any] = [None] * len(branches)
    stops: dict[int, BaseException] = {}
    ahead = enumerate(branches)

    async def work() -> None:
        for number, branch in ahead:
            try:
                results[number] = await branch()
            except (Stop, Exception) as stop:
                stops[number] = stop
                if _weight(stop, doubt=False)[0] < 3:
                    deque(ahead, 0)  # the turn is over, so no more are started

    workers = [asyncio.create_task(work()) for _ in range(min(len(branches), run.terms.limits.parallel))]
    for end in await asyncio.gather(*workers, return_exceptions=True):
        if end:
            raise end
    if stops:
        doubt = any(request.kind == "doubt" for request in run.ledger.open_requests())
        raise stops[min(stops, key=lambda number: (*_weight(stops[number], doubt), number))]
    return results


def _weight(stop: BaseException, doubt: bool) -> tuple[int, float]:
    """A failure is handled only once no sibling is parked, and a doubt is never left behind."""
    if not isinstance(stop, Halt):
        return 2 if isinstance(stop, HandedOff | TurnOver) else 6 if isinstance(stop, Failure | ToolError) else 5, 0
    if stop.status == "waiting":
        return 0 if doubt else 4, stop.until or float("inf")
    return 3 if stop.status == "stopped" else 1, 0
