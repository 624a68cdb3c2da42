"""Making an effect happen at most once: attempts, `verify`, and what to do when nobody knows if it happened."""

import asyncio
import time
from dataclasses import dataclass
from typing import Any, Self

from uzda.data import as_text, clean, plain
from uzda.journal.events import Disproved, Doubted, Marks, Outcome, Settled
from uzda.journal.states import CallState
from uzda.run.context import tool_marks
from uzda.run.run import Run, log, trace
from uzda.run.stops import Failure
from uzda.tools.threads import Attempt
from uzda.tools.tool import Tool
from uzda.types import Json, StoreError, ToolError

REPEATS = 2


@dataclass
class Deed:
    """One call on its way to a `Settled` event. `tool` is None if it is unknown, or gone since the call began."""

    run: Run
    step: str
    name: str
    tool: Tool[Any, Any] | None
    state: CallState
    marks: Marks | None
    late: Attempt | None = None
    """An attempt that timed out in this process, and may still bring a result."""

    @classmethod
    def of(cls, run: Run, step: str, name: str, tool: Tool[Any, Any] | None) -> Self:
        return cls(run, step, name, tool, run.ledger.calls[step], tool_marks(run.terms, name) if tool else None)

    @property
    def origin(self) -> str:
        """The step whose key the tool is given."""
        return self.step

    @property
    def in_doubt(self) -> bool:
        return self.state.doubts > 0 and not (self.tool and self.tool.reads)

    def settle(
        self,
        outcome: Outcome,
        result: Json = None,
        *,
        note: str = "",
        detail: str | None = None,
        marks: Marks | None = None,
    ) -> None:
        if outcome not in ("done", "failed") and self.in_doubt:
            outcome = "unresolved"
            note = f"It is not known whether this call took effect. Do not count on either. {note}".strip()
        echo = self.tool is not None and self.tool.echoes
        self.run.journal.record(Settled(self.name, outcome, result, note, detail, marks, echo, step=self.step))

    async def cleared(self) -> bool:
        """Deals with a pending answer or doubt. True if the call may now be judged and attempted."""
        if request := self.state.request:
            answer = self.run.answer(request)
            if answer.verdict == "answered":
                self._confirm("A person confirmed that this call took effect.")
            elif answer.verdict == "expired":
                self.settle("rejected", note="Nobody approved it in time.")
            elif answer.verdict == "rejected":
                what = "A repeat" if self.in_doubt else "It"
                self.settle("rejected", note=f"{what} was rejected{f': {answer.text}' if answer.text else '.'}")
            return answer.verdict == "approved"
        if not self.in_doubt:
            return True
        if not self.state.doubted:
            self._doubt("The work was interrupted during the call.")
        if self.tool and self.tool.facts.idempotent and len(self.state.intents) <= REPEATS:
            return True
        await self._resolve()
        return False

    async def refuse(self, why: str, marks: Marks | None = None) -> None:
        if self.in_doubt and not self.state.request:  # the repeat is refused, but the first attempt may have worked
            await self._resolve()
        else:
            self.settle("refused", note=why, marks=marks)

    async def preview(self, values: dict[str, Any]) -> str | None:
        """What the call would change, for the approver, if the tool can say."""
        if not self.tool or not self.tool.previewer:
            return None
        try:
            return as_text(await self.run.invoke(self.step, self.tool.previewer, values, self.tool.facts.timeout))
        except (ToolError, Failure) as error:
            return f"There is no preview: {error}"

    async def attempt(self, values: dict[str, Any]) -> None:
        """Executes and verifies. The intent is already on disk."""
        assert self.tool
        # The lock outlasts a time-out and this owner, so whoever comes next can tell that the thread lives on.
        store, run = self.run.journal.store, self.run.ledger.run
        release = await store.hold(self._lock(len(self.state.intents)), attempt_of=run)
        try:
            store.fence(run)  # the process may have been frozen since, and someone else have gone on
        except StoreError:
            if release:
                release()
            raise
        attempt = self.run.start(self.origin, self.tool.hook, values, release)
        try:
            ended = await attempt.wait(self.tool.facts.timeout)
        finally:
            self.run.cacher.cache = {}  # a new one, so that a read now under way cannot fill it with the past
        if ended:
            await self._conclude(attempt)
        else:
            self.late = attempt
            self._doubt(f"It did not end within {self.tool.facts.timeout:g} seconds.")
        await self.run.journal.commit()

    async def _conclude(self, attempt: Attempt) -> None:
        assert self.tool
        error = attempt.error
        if isinstance(error, ToolError) and self.state.doubts == 1:
            self.settle("failed", note=clean(str(error)), marks=self.marks or Marks())
        elif error:  # even a ToolError says nothing of the attempts before it
            self._doubt(f"It raised {type(error).__name__}.", detail=trace(error))
        elif await self._confirmed():
            self.settle("done", plain(attempt.value), marks=self.marks)
        else:
            self._doubt(
                "It returned a result that `verify` did not confirm.", claimed=True, result=plain(attempt.value)
            )

    async def _confirmed(self) -> bool:
        return not (self.tool and self.tool.verifier) or bool(await self.verify())

    def _doubt(self, why: str, **more: Any) -> None:
        self.run.journal.record(Doubted(why, step=self.step, **more))

    def _confirm(self, note: str) -> None:
        if (doubted := self.state.doubted) and doubted.claimed:
            self.settle("done", doubted.result, marks=self.marks)
        else:
            self.settle("done", note=note)

    async def verify(self) -> bool | None:
        """None if there is no `verify`, or it gave no clear answer."""
        if not (tool := self.tool) or not tool.verifier:
            return None
        try:
            values, _ = tool.arguments.validate(self.state.given or {})
            found = await self.run.invoke(self.origin, tool.verifier, values, tool.facts.timeout)
        except (ToolError, Failure, ValueError):
            return None
        return found if isinstance(found, bool) else None

    async def _resolve(self) -> None:
        """Lets `verify` decide, and asks a person where it cannot."""
        await self.run.journal.commit()
        found, reason = await self.verify(), "It has no `verify`."
        if found is False:
            log.info("Waiting until %s can no longer take effect, so that a no from `verify` counts.", self.name)
            ended = await self.quiet()
            if self.late and self.late.ended and not self.late.error:
                late, self.late = self.late, None
                return await self._conclude(late)
            found = await self.verify()
            if found is False and ended and self._disprove():
                return None
            reason = "`verify` finds no effect" + (
                ", after a repeat." if ended else ", but the attempt may still be running."
            )
        if found:
            return self._confirm("The call gave no result, but a check confirmed that it took effect.")
        if found is None and self.tool and self.tool.verifier:
            reason = "`verify` gave no clear answer."
        roles = [by for by in (self.state.judged.by if self.state.judged else ()) if by != "user"]
        if self.late:  # only now: while `verify` could decide, its end had to mean that nothing more would happen
            self.late.abandon()
        assert self.state.doubted
        why = f"It is not known whether {self.name} took effect. {self.state.doubted.why} {reason}"
        self.run.request(self.step, "doubt", roles[0] if roles else None, why, self.name, self.state.args)
        return None

    def _disprove(self) -> bool:
        """Acts on a final no from `verify`, unless the one repeat has been used."""
        claimed = bool(self.state.doubted and self.state.doubted.claimed)
        if not claimed and len(self.state.intents) > 1:
            return False
        self.run.journal.record(Disproved(step=self.step))
        if claimed:
            self.settle("failed", note="The tool reported success, but a check showed that nothing happened.")
        return True

    async def quiet(self) -> bool:
        """Waits, for one `timeout` at most, until no attempt can still take effect. False if one can."""
        assert self.tool
        timeout, store = self.tool.facts.timeout, self.run.journal.store
        ripe, give_up = self.state.intents[-1].at + timeout, time.time() + timeout
        running = set(range(1, len(self.state.intents) + 1))
        while True:
            for number in list(running):
                if release := await store.hold(self._lock(number)):
                    release()
                    running.remove(number)
            if not running and time.time() >= ripe:
                return True
            if time.time() >= give_up:
                return False
            self.run.heed()
            await asyncio.sleep(min(0.05, timeout / 10))

    def _lock(self, attempt: int) -> str:
        return f"{self.run.journal.key(self.step)}#{attempt}"
