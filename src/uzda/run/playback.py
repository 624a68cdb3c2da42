"""A run offline: today's code, contract and gate, with yesterday's replies, results and people."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from heapq import heappop, heappush
from math import inf
from typing import Any, TypeVar

from uzda.contract.model import Models
from uzda.journal.events import Checked, Event, Judged, Lookup, Replied
from uzda.journal.journal import Journal
from uzda.journal.ledger import Ledger
from uzda.models.base import Model, Prompt
from uzda.run.context import Context, Missing
from uzda.run.run import Run
from uzda.run.stops import Halt, OverLimit
from uzda.run.terms import Terms
from uzda.tools.hook import Hook
from uzda.tools.threads import Attempt
from uzda.types import Json, Reply, ToolError

T = TypeVar("T")
_SETTLING = 8  # turns of the event loop in which a branch gets from one step to the next


class Nowhere(Model):
    """Stands in for the store, the models and the program's `deps`."""

    async def append(self, batch: object) -> None: ...

    async def check(self, claims: object) -> None: ...

    async def mail(self, run: str) -> list[Event]:
        return []

    async def hold(self, name: str, **_: object) -> Callable[[], None]:
        return lambda: None

    def fence(self, run: str) -> None: ...

    def may_have_mail(self, run: str) -> bool:
        return False

    async def reply(self, prompt: Prompt, emit: object) -> Reply:
        raise NotImplementedError

    async def record(self, *whose: object) -> None: ...

    def model(self, *which: object) -> Model:
        return self

    def deps(self, agent: str) -> None: ...


class Playback(Run):
    def __init__(self, journal: Journal, terms: Terms, past: Ledger) -> None:
        super().__init__(journal, terms, Nowhere())
        self.past = past
        self._judged: defaultdict[str, list[Judged]] = defaultdict(list)
        for it in past.events:
            if isinstance(it, Judged):
                self._judged[it.step].append(it)
        self._tries: Counter[str] = Counter(it.step for it in journal.ledger.events if isinstance(it, Judged))
        self._queue: list[tuple[int, int]] = []

    async def _in_turn(self, old: Event | None) -> None:
        """Branches go on in the order in which they once did: this one, when all rest and it is the earliest."""
        heappush(self._queue, place := (old.seq if old else 0, id(asyncio.current_task())))
        still = 0
        while still < _SETTLING:
            count = len(self.ledger.events)
            await asyncio.sleep(0)
            still = still + 1 if self._queue[0] == place and count == len(self.ledger.events) else 0
        heappop(self._queue)

    async def evaluate(self, work: Callable[[Context], T], step: str, *, judging: bool = False) -> T:
        if not judging or step not in self._judged:
            return await super().evaluate(work, step, judging=judging)
        await self._in_turn(self._judged[step][min(self._tries[step], len(self._judged[step]) - 1)])
        try:
            return await super().evaluate(work, step, judging=True)
        finally:
            self._tries[step] += 1

    def now(self, step: str) -> float:
        event = self.past.steps.get(step) or (call.judged if (call := self.past.calls.get(step)) else None)
        return (event or self.past.said[self.turn - 1]).at

    async def sleep(self, until: float) -> None:
        if self.past.ended and self.past.ended.until and until >= self.past.ended.until:
            raise Halt("waiting", until=inf)

    async def note(self, step: str, checked: Checked) -> Checked:
        if isinstance(old := self.past.steps.get(step), Checked) and checked.about in ("sleep", "room"):
            checked.value = old.value
        return await super().note(step, checked)

    async def ask_model(self, step: str, prompt: Prompt, using: Models, quiet: bool) -> Reply:
        if not isinstance(old := self.past.steps.get(step), Replied):
            raise OverLimit(self.terms, "It would ask the model for a reply that the stored run does not have.")
        await self._in_turn(old)
        return old.reply

    async def look_up(self, step: str, missing: Missing, made: int) -> Lookup:
        old = self.past.steps.get(step)
        here: Sequence[Checked | Judged] = [old] if isinstance(old, Checked) else self._judged.get(step, [])
        for lookup in (lookup for it in [*here[self._tries[step] :], *reversed(here)] for lookup in it.lookups):
            if (lookup.tool, lookup.args) == (missing.tool, missing.arguments):
                return lookup
        raise Halt("stopped", f"It would look up {missing.tool}, which the stored run did not.")

    def start(self, step: str, hook: Hook, values: dict[str, Any], on_end: Callable[[], None] | None = None) -> Attempt:
        if hook.delegates or step == "guard":  # it has no effect of its own, and its calls come back here
            return super().start(step, hook, values, on_end)
        mine, theirs = self.ledger.calls.get(step), self.past.calls.get(step)
        old = theirs.settled if theirs and mine and (mine.tool, mine.args) == (theirs.tool, theirs.args) else None
        tool, worked = self.terms.tools.get(mine.tool) if mine else None, self.past.steps.get(step)

        async def recorded() -> Json:
            if tool and hook is not tool.hook:
                return True if hook is tool.verifier and old and old.outcome == "done" else None
            await self._in_turn(worked or old)
            if isinstance(worked, Checked) and worked.error is None:
                return worked.value
            if old and old.outcome == "done":
                return old.result
            if old and old.outcome == "unresolved":
                raise TimeoutError
            raise ToolError(worked.error if isinstance(worked, Checked) else old.note if old else "It would be called.")

        return Attempt(recorded, {}, on_end)
