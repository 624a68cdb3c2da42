"""How the steps of plain code get their names, and how a replay notices that the code is no longer the same."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import blake2b

from uzda.data import identity, plain
from uzda.journal.events import Checked
from uzda.journal.states import CallState
from uzda.run.run import Run
from uzda.run.stops import Broken, Failure, Halt
from uzda.types import Json, StepError


class Sequence:
    """Steps are numbered in the order in which one task takes them, so no name depends on timing."""

    def __init__(self, run: Run, at: str) -> None:
        self.run, self.at, self.count = run, at, 0
        self.task = asyncio.current_task()
        self.forked = False
        self.stopped: BaseException | None = None
        """Once the run parks, the code unwinds. Its `finally` blocks must take no step now, but when it is resumed."""

    async def next(self, what: str, detail: Json = None) -> str:
        """The next step's name. The journal must not have another step there: `what` and `detail` say which it is."""
        if self.stopped:
            raise self.stopped
        if asyncio.current_task() is not self.task or self.forked:
            raise Halt(
                "failed",
                f"The step `{what}` was taken from another task or branch. Run steps together with `steps.parallel` or "
                "`steps.map`, each branch on the `Steps` that it is given, and not with asyncio.",
            )
        self.count += 1
        step = f"{self.at}/{self.count}"
        digest = "" if detail is None else blake2b(identity(plain(detail)).encode(), digest_size=6).hexdigest()
        was = (await self.run.note(f"{step}/is", Checked("step", [what, digest]))).value
        if was != [what, digest]:
            raise _changed(step, was[0], f"`{what}`" if what != was[0] else "the same with other arguments")
        return step

    def end(self) -> None:
        if self.stopped:
            raise self.stopped
        step = f"{self.at}/{self.count + 1}"
        if isinstance(more := self.run.ledger.steps.get(f"{step}/is"), Checked):
            raise _changed(step, more.value[0], "gone")

    def calls(self, first: int = 1) -> list[CallState]:
        """Those made in the steps taken so far. On a replay, the ledger has later ones too."""
        return [
            it for number in range(first, self.count + 1) for it in self.run.ledger.made.under(f"{self.at}/{number}")
        ]

    @contextmanager
    def taking(self, *, own_code: bool = False) -> Iterator[None]:
        """Only what the journal holds may reach a workflow's handlers. Else a replay would take another path."""
        first = self.count + 1
        try:
            try:
                yield
            except Failure as failure:
                raise StepError(str(failure)) from None
        except StepError as error:
            calls = self.calls(first)
            error.rejected |= any(it.rejected for it in calls)
            error.acted |= any(it.acted for it in calls)
            raise
        except Exception as error:
            if own_code:
                raise
            self.stopped = Broken(error)
            raise self.stopped from None
        except BaseException as stop:
            self.stopped = stop
            raise


def _changed(step: str, was: str, now: str) -> Halt:
    return Halt(
        "failed",
        f"The workflow has changed since this run began: step {step} was `{was}`, and is now {now}. Put the old code "
        "back and resume, or cancel the run. If the code is the same, it reads a clock, chance or outside data: "
        "do that through `steps.compute` or a tool.",
    )
