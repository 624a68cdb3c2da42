"""The steps that every pattern is made of. A step that is in the journal returns what was recorded."""

import asyncio
import logging
import time
import traceback
from collections.abc import Callable
from typing import Any, TypeVar

from msgspec.structs import replace

from uzda.contract.model import Models
from uzda.data import clean, plain
from uzda.journal.events import Answered, Asked, Checked, Delta, Lookup, Replied, Resumed
from uzda.masking import environment
from uzda.models.base import Model, Prompt
from uzda.models.prices import priced
from uzda.run.context import Context, Lookups, Missing
from uzda.run.scope import Scope
from uzda.run.stops import Failure, Halt, OverLimit
from uzda.tools.hook import Call, Hook
from uzda.tools.threads import Attempt
from uzda.types import Args, Json, Reply, Request, RequestKind, ToolError

T = TypeVar("T")
MAX_LOOKUPS = 200
log = logging.getLogger("uzda")


class Run(Scope):
    # The model

    def model(self, using: Models = ()) -> Model:
        if (key := (id(using), *(id(it.terms) for it in self.meters))) not in self._models:
            model = self.cast.model(self.agent, using, self._priced)
            for guards in self._guards():
                model = guards.shield(self, model)
            self._models[key] = model, using
        return self._models[key][0]

    @property
    def _priced(self) -> bool:
        return any(meter.terms.limits.cost is not None for meter in self.meters)

    async def reply(self, step: str, prompt: Prompt, using: Models = (), *, quiet: bool = False) -> Reply:
        """A `quiet` reply is not streamed: it is not meant for the user."""
        if not isinstance(replied := self.ledger.steps.get(step), Replied):
            self.proceed(to_model=True)
            for meter in self.meters:
                meter.replying += 1
            try:
                replied = self.journal.record(Replied(await self.ask_model(step, prompt, using, quiet), step=step))
            finally:
                for meter in self.meters:
                    meter.replying -= 1
        for meter in self.meters:
            if meter.spent:
                meter.spent.add(replied.reply.usage)
        return replied.reply

    async def ask_model(self, step: str, prompt: Prompt, using: Models, quiet: bool) -> Reply:
        journal = self.journal
        await journal.commit()
        model = self.model(using)
        if await model.prepare():
            journal.record(Resumed())
        self.heed()

        def emit(text: str | None) -> None:
            if journal.watch and not quiet and not self.quiet:
                journal.show(Delta(text, run=self.ledger.run, step=step))

        deadline = asyncio.timeout(self.seconds_left())
        try:
            async with deadline:
                self._deadlines.add(deadline)
                reply = await model.reply(prompt, emit)
        except TimeoutError:
            if not deadline.expired():
                raise
            self.heed()
            tightest = min(self.meters, key=lambda meter: meter.seconds_left(self.ledger))
            raise OverLimit(tightest.terms, "The limit on seconds was reached while the model was replying.") from None
        finally:
            self._deadlines.discard(deadline)
        if self._priced:
            reply = priced(reply, model.price)
        if len({call.id for call in reply.calls} - {""}) < len(reply.calls):  # results are matched to calls by id
            calls = (replace(call, id=f"call_{self.ledger.spent.steps}_{i}") for i, call in enumerate(reply.calls))
            reply = replace(reply, calls=tuple(calls))
        return reply

    # People

    def request(
        self,
        step: str,
        kind: RequestKind,
        by: str | None,
        why: str,
        tool: str | None = None,
        args: Args | None = None,
        preview: str | None = None,
    ) -> Request:
        number = len(self.ledger.requests) + 1
        expires = None if kind == "doubt" else time.time() + self.terms.limits.wait
        request = Request(
            f"{self.ledger.run}-{number}", kind, by, tool, args, why, expires, preview, self.agent or None
        )
        return self.journal.record(Asked(request, step=step)).request

    def answer(self, request: Request) -> Answered:
        """The answer to `request`. Without one the run parks, and comes back here by replay."""
        if answer := self.ledger.answers.get(request.id):
            return answer
        self.heed()
        if request.expired:
            return self.journal.record(Answered(request.id, "expired"))
        raise Halt("waiting")

    # The contract's expressions

    async def evaluate(self, work: Callable[[Context], T], step: str, *, judging: bool = False) -> T:
        """Runs `work` again and again, each time with one more fresh look-up, until it lacks none."""
        lookups: Lookups = {}
        now = self.now(step)  # once, or a look-up that takes the time would never be found
        above = [meter.terms for meter in self.meters[:-1]]
        while True:
            try:
                context = Context(self.terms, self.ledger, now, lookups, self.names.copy())
                if judging:  # to a rule, `text` is the user's own words, and never a task that a model wrote
                    context.names.pop("text", None)
                    context.step, context.ceiling, context.above = step, self.ceiling, above
                return work(context)
            except Missing as missing:
                await self.journal.commit()
                lookups[missing.key] = await self.look_up(step, missing, len(lookups))

    async def look_up(self, step: str, missing: Missing, made: int) -> Lookup:
        name, args = missing.tool, missing.arguments
        if made >= MAX_LOOKUPS:
            return Lookup(name, args, error=f"One condition may make at most {MAX_LOOKUPS} look-ups.")
        tool = self.terms.tools[name]
        try:
            return Lookup(name, args, await self.invoke("lookup", tool.hook, missing.values, tool.facts.timeout))
        except (ToolError, Failure) as error:
            return Lookup(name, args, error=clean(getattr(error, "detail", None) or str(error)))

    async def check(self, step: str, work: Callable[[Context], Checked], *, judging: bool = False) -> Checked:
        """The step for anything that the contract's expressions decide outside the gate."""
        if isinstance(known := self.ledger.steps.get(step), Checked):
            return known
        self.in_last_turn()

        def noted(context: Context) -> Checked:
            checked = work(context)
            checked.step, checked.lookups, checked.marks = step, tuple(context.lookups.values()), context.marks
            return checked

        return self.journal.record(await self.evaluate(noted, step, judging=judging))

    async def note(self, step: str, checked: Checked) -> Checked:
        """`check`, for what has been worked out already. On a replay, what was recorded wins."""
        if isinstance(known := self.ledger.steps.get(step), Checked):
            return known
        self.in_last_turn()
        checked.step = step
        return self.journal.record(checked)

    # The user's functions

    @property
    def cacher(self) -> Any:
        """What holds the `cache` of results that this run shares with others."""
        return self.top.terms

    def start(self, step: str, hook: Hook, values: dict[str, Any], on_end: Callable[[], None] | None = None) -> Attempt:
        ledger, started = self.ledger, self.ledger.started
        given = started.user, self.inputs, self.cast.deps(self.agent), ledger.roles, started.team
        call = Call(self.journal.key(step), ledger.run, *given, bool(ledger.exposed), bool(ledger.secret))
        for name in hook.facts:
            values = values | {name: next(it.facts for it in self.terms.tools.values() if it.hook is hook)}
        return Attempt(hook.function, hook.bind(values, call), on_end, ledger.memo)

    async def invoke(self, step: str, hook: Hook, values: dict[str, Any], timeout: float, what: str = "tool") -> Json:
        """Runs a function that has no effect. Raises its `ToolError`, or a `Failure`."""
        attempt = self.start(step, hook, values)
        try:
            if not await attempt.wait(timeout):
                raise Failure(f"The {what} did not answer within {timeout:g} seconds.")
        finally:
            attempt.abandon()
        if isinstance(attempt.error, ToolError):
            raise attempt.error
        if attempt.error:
            raise Failure(f"The {what} failed.", trace(attempt.error))
        return plain(attempt.value)


def trace(error: BaseException) -> str:
    """The traceback of a user's function, for the journal and the log."""
    frames = [it for it in traceback.extract_tb(error.__traceback__) if not it.filename.endswith("tools/threads.py")]
    text = clean("".join(traceback.format_list(frames) + traceback.format_exception_only(error)).rstrip())
    if log.isEnabledFor(logging.DEBUG):
        log.debug("A tool failed:\n%s", environment()(text))
    return text
