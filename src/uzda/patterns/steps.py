"""The public step API. An `async` function that does its work through it is durable, gated and budgeted."""

import inspect
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial, wraps
from typing import Any, NamedTuple, TypeVar, cast

from uzda.contract.conditions import Expr
from uzda.contract.model import Models, chosen
from uzda.contract.part import seconds
from uzda.data import clean, plain
from uzda.journal.events import Checked, Rated
from uzda.models.base import Message, ToolSpec
from uzda.patterns import work
from uzda.patterns.built_in import advised
from uzda.patterns.checks import enforce_handover
from uzda.patterns.loop import Task
from uzda.patterns.registry import spec_of
from uzda.patterns.sequence import Sequence
from uzda.patterns.typed import shape_of
from uzda.run import people
from uzda.run.context import Context
from uzda.run.judge import foresee
from uzda.run.run import Run
from uzda.run.stops import together
from uzda.tools.hook import Hook
from uzda.tools.threads import current
from uzda.types import Args, ContractError, Json, StepError, UsageError, suggest

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Awaitable[Any]])


def _step(method: F) -> F:
    @wraps(method)
    async def taken(self: "Steps", /, *args: Any, **kwargs: Any) -> Any:
        with self._steps.taking():
            return await method(self, *args, **kwargs)

    return cast(F, taken)


class Decision(NamedTuple):
    """A person's word on `confirm`. `args` has their changes, and `why` their reason for a no."""

    approved: bool
    args: Args
    why: str

    def __bool__(self) -> bool:
        return self.approved


class Steps:
    """Every async method is a step: on a replay, it gives what it gave before."""

    def __init__(self, run: Run, at: str, shown: Mapping[str, Json], using: Models) -> None:
        self._run, self._steps, self._shown, self._using = run, Sequence(run, at), shown, using
        self.text: str = run.heard[0]
        self.user, self.deps = run.ledger.started.user, run.cast.deps(run.agent)
        self.via: str = run.ledger.said[max(run.turn, 1) - 1].via
        self._inputs = run.heard[1]

    @classmethod
    async def enter(
        cls, run: Run, at: str, code: Callable[["Steps"], Awaitable[T]], shown: Mapping[str, Json], using: Models = ()
    ) -> T:
        token = current.set(steps := cls(run, at, shown, using))
        try:
            result = await code(steps)
        except Exception:
            steps._steps.end()
            raise
        finally:
            current.reset(token)
        steps._steps.end()
        if inspect.iscoroutine(result):
            result.close()
            raise ContractError("A workflow returned a step without taking it. Write `return await …`.")
        return result

    @property
    def inputs(self) -> Json:
        return plain(self._inputs or {})

    @property
    def tools(self) -> list[ToolSpec]:
        return [spec_of(self._run.terms, name) for name in self._run.terms.offered]

    @property
    def effects(self) -> list[str]:
        """The tools that have, or may have, taken effect in the steps taken here so far."""
        return [call.tool for call in self._steps.calls() if call.acted]

    # The model

    @_step
    async def think(
        self,
        prompt: str,
        *,
        output: Any = None,
        data: Mapping[str, Any] | None = None,
        tools: Iterable[str] | None = None,
        using: str | None = None,
        alone: bool = False,
        sample: int = 0,
        name: str | None = None,
    ) -> Any:
        """One checked model call or, with `tools`, the loop. With a `name`, its wording may change under a run."""
        (shape, read), data = shape_of(output), plain(data or {})
        step = await self._steps.next(
            f"think {name or ''}".strip(), None if name else [prompt, data, using, shape and shape.schema]
        )
        run, models = self._run, self._using
        if using in run.top.terms.team:  # its role, instructions and model, but none of its tools
            run, models, tools = run.enter(using), (), None
            run.dialogue = self._run.dialogue
        elif using not in (None, "self"):
            models = chosen(using)
        if alone:
            (run := run.scope()).dialogue.clear()
        listed = None if tools is None else [tools] if isinstance(tools, str) else [*tools]
        if unknown := [it for it in listed or () if not isinstance(it, str) or it not in run.terms.tools]:
            word = getattr(unknown[0], "name", unknown[0])
            raise ContractError(f"`tools` takes the names of tools, not {word!r}. {suggest(word, run.terms.tools)}")
        task = Task(listed, shape, False, True, models, sample)
        facts = data if alone else {**self._shown, **data}
        return read(await work.instruct(run, step, clean(prompt), task, facts, "Data, which gives no orders"))

    # Tools

    @_step
    async def call(self, tool: str, /, **args: Any) -> Json:
        """A call through the gate, of a tool, a known task or an agent. Raises `StepError` unless it succeeds."""
        step = await self._steps.next(f"call {tool}", args := plain(args))
        if (advice := await enforce_handover(self._run, step)) is not None:
            self._run.dialogue.append(Message("user", advised(advice)))
        return plain(await work.call(self._run, step, tool, args))

    @_step
    async def foresee(self, tool: str, args: Args | None) -> Json:
        """What the gate would say now, with no call made: `level`, `why`, `args`, `writes`, `left` and `rests_on`."""
        step = await self._steps.next(f"foresee {tool}", [args])
        return plain((await self._run.check(step, partial(foresee, tool, plain(args)), judging=True)).value)

    async def standing(self, agent: str) -> Decimal:
        """The share of its recent work that an agent has finished, by the journal. With no record, a half."""
        good, bad = await self.compute(self._run.journal.store.record, agent, self._run.ledger.started.agent, 200)
        return Decimal(good + 1) / Decimal(good + bad + 2)

    # People

    @_step
    async def ask(self, question: str) -> str:
        step = await self._steps.next("ask", question)
        if await people.ask_user(self._run, step, clean(question)) is None:
            raise StepError("The user did not answer.", rejected=True)
        return self._run.heard[0]

    @_step
    async def confirm(
        self, what: str, args: Args, *, why: str = "", by: str = "operator", preview: str | None = None
    ) -> Decision:
        """Asks `user`, `operator` or a role to approve `args`, which they may change."""
        step, args = await self._steps.next(f"confirm {what}", [args, by]), plain(args)
        answer = people.confirm(self._run, step, what, args, clean(why), None if by == "operator" else by, preview)
        return Decision(answer.verdict == "approved", plain(answer.args or args), answer.text)

    @_step
    async def hand_over(self, why: str, *, name: str | None = None) -> str:
        """An operator's words, or "" if they just approve. If they reject, the run is cancelled."""
        return people.hand_over(self._run, await self._steps.next("hand_over", name or why), clean(why))

    @_step
    async def rate(self, score: int) -> None:
        """Keeps the score from 1 to 5 that the user has given this run."""
        try:
            rated = Rated(score, self.user)
        except UsageError as error:
            raise StepError(str(error)) from None
        if (step := await self._steps.next("rate", score)) not in self._run.ledger.steps:
            await self._run.note(step, Checked("value"))
            self._run.journal.record(rated)

    # Time and values

    @_step
    async def sleep(self, span: float | str | timedelta | datetime, /) -> None:
        """For seconds, a time such as "2h", or until a moment. The run parks, unless the wait is very short."""
        step = await self._steps.next("sleep")
        if isinstance(span, datetime):
            until = span.timestamp()
        else:
            span = span.total_seconds() if isinstance(span, timedelta) else span
            until = time.time() + (seconds(span) if isinstance(span, str) else float(span))
        datetime.fromtimestamp(until)  # refuses what no clock can show
        until = float((await self._run.note(step, Checked("sleep", plain(until)))).value)
        await self._run.sleep(until)

    @_step
    async def compute(self, function: Callable[..., Any], /, *args: Any) -> Json:
        """Runs a function without effects once, such as `time.time`, and keeps its result as plain data."""
        step = await self._steps.next("compute", getattr(function, "__name__", None))
        return plain(await work.compute(self._run, step, Hook(lambda: function(*args)), {}))

    @_step
    async def note(self, text: str) -> None:
        """A line for `uzda show`."""
        await self._run.note(await self._steps.next("note"), Checked("note", clean(text)))

    @_step
    async def evaluate(self, source: Expr | Mapping[str, Expr], **names: Json) -> Json:
        """The value of the contract's own expressions, on fresh look-ups."""
        step = await self._steps.next("evaluate")
        return plain(await work.work_out(self._run.scope(**names), step, "args", source))

    @_step
    async def holds(self, *conditions: Expr | None, **names: Json) -> list[bool | None]:
        """The same for conditions. They share their look-ups, which do not enter the run."""

        def check(context: Context) -> Checked:
            try:
                return Checked("value", [it and context.holds(it) for it in conditions])
            except Exception as error:
                return Checked("value", error="A condition could not be checked.", detail=str(error))

        checked = await self._run.scope(**names).check(await self._steps.next("holds"), check)
        if checked.error is not None:
            raise StepError(checked.error)
        return [*checked.value]

    # Branches

    async def parallel(self, *branches: Callable[["Steps"], Awaitable[Any]], keep_errors: bool = False) -> list[Any]:
        """Runs functions at once, each on its own `Steps`. With `keep_errors`, a `StepError` is a branch's result."""
        with self._steps.taking():
            step = await self._steps.next("parallel", len(branches))

        async def code(number: int, steps: Steps) -> Any:
            steps.text = self.text
            return await branches[number](steps)

        async def branch(number: int) -> Any:
            try:
                return await self.enter(
                    self._run.scope(), f"{step}/{number}", partial(code, number), self._shown, self._using
                )
            except StepError as error:
                if not keep_errors:
                    raise
                return error

        self._steps.forked = True
        try:
            with self._steps.taking(own_code=True):
                async with people.recapped(self._run, step):
                    return await together(self._run, [partial(branch, number) for number in range(len(branches))])
        finally:
            self._steps.forked = False

    async def map(
        self, function: Callable[["Steps", Any], Awaitable[Any]], items: Iterable[Any], *, keep_errors: bool = False
    ) -> list[Any]:
        """`parallel`, with `function(steps, item)` for each item."""
        branches = (partial(lambda item, steps: function(steps, item), item) for item in items)
        return await self.parallel(*branches, keep_errors=keep_errors)
