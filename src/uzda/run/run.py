"""The steps that every pattern is made of. A step that is in the journal returns what was recorded."""

import asyncio
import logging
import time
import traceback
from collections.abc import Callable
from typing import Any, Protocol, Self, TypeVar

from msgspec.structs import replace

from uzda.contract.model import Models
from uzda.data import clean, plain
from uzda.journal.events import Answered, Asked, Checked, Delta, Lookup, Replied, Resumed
from uzda.journal.journal import Journal
from uzda.journal.ledger import Spent
from uzda.models.base import Message, Model, Prompt
from uzda.models.prices import priced
from uzda.run.context import Context, Lookups, Missing
from uzda.run.meter import Meter
from uzda.run.stops import Failure, Halt, OverLimit
from uzda.run.terms import Terms
from uzda.tools.hook import Call, Hook
from uzda.tools.threads import Attempt
from uzda.types import Args, Ceiling, Json, Reply, Request, RequestKind, ToolError

T = TypeVar("T")
MAX_LOOKUPS = 200
NAP = 2
"""A sleep of up to this many seconds is not worth parking for."""
log = logging.getLogger("uzda")


class Cast(Protocol):
    """What the program supplies for each agent of a run. The run's own agent is ""."""

    def model(self, agent: str, using: Models, priced: bool) -> Model: ...

    def deps(self, agent: str) -> Any: ...


class Run:
    """A run as one scope of it sees it. Branches and sub-agents are copies, which share its journal and its locks."""

    def __init__(self, journal: Journal, terms: Terms, cast: Cast) -> None:
        self.journal, self.ledger, self.terms, self.cast = journal, journal.ledger, terms, cast
        self.top = self
        self.agent = ""
        """The name of the agent at work, unless it is the run's own."""
        self.speaker = ""
        """Likewise, of the one that the conversation has been handed to."""
        self.meters: tuple[Meter, ...] = (Meter(terms),)
        """One for each agent from the run's own down to this one."""
        self.ceiling: Ceiling = self.ledger.started.ceiling
        self.nesting = 0
        self.quiet = False
        """Its replies are not for the user, and are not streamed."""
        self.turn = 0
        """The turn that the code has reached. It lags behind the ledger while earlier turns are replayed."""
        self.names: dict[str, Json] = {}
        self.dialogue: list[Message] = []
        """What the user and the agent have said to each other."""
        self.heard: tuple[str, Json] = "", None
        """The user's latest words and inputs at this point of the code, which on a replay the ledger is ahead of."""
        self.reacting = False
        self.closing = False
        """The turn is over. The runtime's own last calls are made even if a limit ended it."""
        self.writing = asyncio.Lock()
        self._models: dict[tuple[str, int], tuple[Model, Models]] = {}
        self._deadlines: set[asyncio.Timeout] = set()

    # Scopes

    def scope(self, **names: Json) -> Self:
        it = object.__new__(type(self))
        vars(it).update(vars(self), names=self.names | names, dialogue=self.dialogue.copy(), quiet=True)
        return it

    def enter(self, agent: str, since: float = 0) -> Self:
        """A scope under another agent's contract, with a clean context."""
        it, team = self.scope(), self.top.terms.team
        it.agent = "" if team[agent] is self.top.terms else agent
        it.terms, it.names, it.dialogue = team[agent].under(self.terms) if it.agent else team[agent], {}, []
        if shape := it.terms.contract.inputs:
            it.names["inputs"] = shape.defaults | (self.heard[1] or {})
        it.meters += (Meter(it.terms, Spent(), since),)
        return it

    @property
    def text(self) -> str:
        """The user's latest message or, for a sub-agent, its task."""
        return str(self.names.get("text", self.ledger.messages[-1].text))

    @property
    def inputs(self) -> Json:
        return plain(self.names.get("inputs", self.ledger.inputs or {}))

    def now(self, step: str) -> float:
        return time.time()

    async def sleep(self, until: float) -> None:
        if (left := until - time.time()) > NAP:
            raise Halt("waiting", until=until)
        if left > 0:
            await self.journal.commit()
            await asyncio.sleep(left)

    # Limits

    def proceed(self, *, to_model: bool = False) -> None:
        """Halts the run unless it may take a new step."""
        self.in_last_turn()
        self.heed()
        for meter in self.meters if to_model or not self.closing else ():
            meter.check(self.ledger, to_model)

    def seconds_left(self) -> float:
        return max(min(meter.seconds_left(self.ledger) for meter in self.meters), 0)

    def in_last_turn(self) -> None:
        if self.turn < len(self.ledger.said):
            raise Halt("stopped")  # a turn is over once the next has begun

    def heed(self) -> None:
        """Halts a run that has been called off. Its undo is turn 0, and goes on."""
        if self.ledger.cancelled and self.turn:
            raise Halt("cancelled", f"Cancelled by {self.ledger.cancelled.by or 'the owner'}.")
        if self.ledger.turn.given_up and self.turn and not self.closing:
            raise Halt("cancelled", self.ledger.turn.given_up)

    async def listen(self) -> None:
        """Runs beside the work, so that a cancellation does not wait for a slow model."""
        while not self.ledger.cancelled:
            await asyncio.sleep(0.5)
            await self.journal.collect()
        for deadline in self._deadlines:
            if not deadline.expired():
                deadline.reschedule(0)

    # The model

    def model(self, using: Models = ()) -> Model:
        if (key := (self.agent, id(using))) not in self._models:
            self._models[key] = self.cast.model(self.agent, using, self._priced), using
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
        now, above = (
            self.now(step),
            [meter.terms for meter in self.meters[:-1]],
        )  # the time once, or a look-up that takes the time would never be found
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

    def start(self, step: str, hook: Hook, values: dict[str, Any], on_end: Callable[[], None] | None = None) -> Attempt:
        ledger, started = self.ledger, self.ledger.started
        given = started.user, self.inputs, self.cast.deps(self.agent), ledger.roles, started.team
        call = Call(self.journal.key(step), ledger.run, *given, bool(ledger.exposed), bool(ledger.secret))
        for name in hook.facts:
            values = values | {name: next(it.facts for it in self.terms.tools.values() if it.hook is hook)}
        return Attempt(hook.function, hook.bind(values, call), on_end)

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
    log.debug("A tool failed", exc_info=error)
    frames = [it for it in traceback.extract_tb(error.__traceback__) if not it.filename.endswith("tools/threads.py")]
    return clean("".join(traceback.format_list(frames) + traceback.format_exception_only(error)).rstrip())
