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
from uzda.journal.journal import Journal
from uzda.models.base import Message, Model, Prompt
from uzda.models.prices import priced
from uzda.run.context import Context, Lookups, Missing
from uzda.run.history import user_message
from uzda.run.terms import Terms
from uzda.tools.hook import Call, Hook
from uzda.tools.threads import Attempt
from uzda.types import Args, Json, Reply, Request, RequestKind, Status, ToolError

T = TypeVar("T")
MAX_LOOKUPS = 200
log = logging.getLogger("uzda")


class Halt(BaseException):
    """Ends the work on a run for now. It is no `Exception`, so that a pattern's own handlers let it through."""

    def __init__(self, status: Status, why: str | None = None) -> None:
        self.status, self.why = status, why


class Failure(Exception):
    """A piece of work did not succeed. The text is safe to show a model; `detail` is for operators."""

    def __init__(self, text: str, detail: str | None = None) -> None:
        super().__init__(text)
        self.detail = detail


class Run:
    def __init__(self, journal: Journal, terms: Terms, pick: Callable[[Models], Model], deps: Any) -> None:
        self.journal, self.ledger, self.terms, self.deps = journal, journal.ledger, terms, deps
        self._pick = pick
        self._models: dict[int, Model] = {}
        self.turn = 0
        """The turn that the code has reached. It lags behind the ledger while earlier turns are replayed."""
        self.names: dict[str, Json] = {}
        self.dialogue: list[Message] = []
        """What the user and the agent have said to each other."""
        self.closing = False
        """The turn is over. The runtime's own last calls are made even if a limit ended it."""
        self.writing = asyncio.Lock()
        self._deadlines: set[asyncio.Timeout] = set()

    # Limits

    def proceed(self, *, to_model: bool = False) -> None:
        """Halts the run unless it may take a new step."""
        ledger, limits, spent = self.ledger, self.terms.limits, self.ledger.turn.spent
        self.in_last_turn()
        self.heed()
        if self.closing and not to_model:
            return
        if to_model and spent.steps >= limits.steps:
            raise Halt("stopped", f"The limit of {spent.steps} steps was reached.")
        if (tokens := spent.input_tokens + spent.output_tokens) >= limits.tokens:
            raise Halt("stopped", f"The limit on tokens was reached, at {tokens}.")
        if limits.cost is not None and spent.cost and spent.cost >= limits.cost:
            raise Halt("stopped", f"The limit on cost was reached, at ${spent.cost}.")
        if (seconds := ledger.seconds()) >= limits.seconds:
            raise Halt("stopped", f"The limit on seconds was reached, at {seconds:.1f}.")

    def in_last_turn(self) -> None:
        if self.turn < len(self.ledger.said):
            raise Halt("stopped")  # a turn is over once the next has begun

    def heed(self) -> None:
        """Halts a run that has been called off. Its undo is turn 0, and goes on."""
        if self.ledger.cancelled and self.turn:
            raise Halt("cancelled", f"Cancelled by {self.ledger.cancelled.by or 'the owner'}.")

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
        if id(using) not in self._models:
            self._models[id(using)] = self._pick(using)
        return self._models[id(using)]

    async def reply(self, step: str, prompt: Prompt, using: Models = (), *, quiet: bool = False) -> Reply:
        """A `quiet` reply is not streamed: it is not meant for the user."""
        if isinstance(known := self.ledger.steps.get(step), Replied):
            return known.reply
        journal, limits = self.journal, self.terms.limits
        self.proceed(to_model=True)
        await journal.commit()
        model = self.model(using)
        if await model.prepare():
            journal.record(Resumed())
        self.heed()

        def emit(text: str | None) -> None:
            if journal.watch and not quiet:
                journal.show(Delta(text, run=self.ledger.run, step=step))

        deadline = asyncio.timeout(limits.seconds - self.ledger.seconds())
        try:
            async with deadline:
                self._deadlines.add(deadline)
                reply = await model.reply(prompt, emit)
        except TimeoutError:
            if not deadline.expired():
                raise
            self.heed()
            raise Halt("stopped", "The limit on seconds was reached while the model was replying.") from None
        finally:
            self._deadlines.discard(deadline)
        if limits.cost is not None:
            reply = priced(reply, model.price)
        if len({call.id for call in reply.calls} - {""}) < len(reply.calls):  # results are matched to calls by id
            calls = (replace(call, id=f"call_{self.ledger.spent.steps}_{i}") for i, call in enumerate(reply.calls))
            reply = replace(reply, calls=tuple(calls))
        return journal.record(Replied(reply, step=step)).reply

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
        request = Request(f"{self.ledger.run}-{number}", kind, by, tool, args, why, expires, preview)
        return self.journal.record(Asked(request, step=step)).request

    def answer(self, request: Request) -> Answered:
        """The answer to `request`. Without one the run parks, and comes back here by replay."""
        if answer := self.ledger.answers.get(request.id):
            return answer
        self.heed()
        if request.expired:
            return self.journal.record(Answered(request.id, "expired"))
        raise Halt("waiting")

    def _ask(self, step: str, kind: RequestKind, by: str | None, why: str) -> Answered:
        if isinstance(known := self.ledger.steps.get(step), Asked):
            return self.answer(known.request)
        self.proceed()
        return self.answer(self.request(step, kind, by, why))

    def ask_user(self, step: str, question: str) -> Message | None:
        answer = self._ask(step, "question", "user", question)
        if answer.verdict != "answered":
            return None
        self.dialogue += [Message("assistant", question), user_message(answer.text, answer.inputs, answer.files)]
        return self.dialogue[-1]

    def hand_over(self, step: str, why: str) -> str:
        answer = self._ask(step, "handover", None, why)
        if answer.verdict in ("rejected", "expired"):
            raise Halt("cancelled", f"The hand-over {'expired' if answer.verdict == 'expired' else 'was rejected'}.")
        return answer.text

    # The contract's expressions

    async def evaluate(self, work: Callable[[Context], T], step: str | None = None) -> T:
        """Runs `work` again and again, each time with one more fresh look-up, until it lacks none."""
        lookups: Lookups = {}
        now = time.time()  # once, or a look-up that takes the time would never be found
        while True:
            try:
                return work(Context(self.terms, self.ledger, now, lookups, self.names.copy(), step))
            except Missing as missing:
                await self.journal.commit()
                lookups[missing.key] = await self._look_up(missing, len(lookups))

    async def _look_up(self, missing: Missing, made: int) -> Lookup:
        name, args = missing.tool, missing.arguments
        if made >= MAX_LOOKUPS:
            return Lookup(name, args, error=f"One condition may make at most {MAX_LOOKUPS} look-ups.")
        tool = self.terms.tools[name]
        try:
            return Lookup(name, args, await self.invoke("lookup", tool.hook, missing.values, tool.facts.timeout))
        except (ToolError, Failure) as error:
            return Lookup(name, args, error=clean(getattr(error, "detail", None) or str(error)))

    async def check(self, step: str, work: Callable[[Context], Checked]) -> Checked:
        """The step for anything that the contract's expressions decide outside the gate."""
        if isinstance(known := self.ledger.steps.get(step), Checked):
            return known
        self.in_last_turn()

        def noted(context: Context) -> Checked:
            checked = work(context)
            checked.step, checked.lookups, checked.marks = step, tuple(context.lookups.values()), context.marks
            return checked

        return self.journal.record(await self.evaluate(noted))

    async def note(self, step: str, checked: Checked) -> Checked:
        """`check`, for what has been worked out already. On a replay, what was recorded wins."""
        return await self.check(step, lambda _: checked)

    # The user's functions

    def start(self, step: str, hook: Hook, values: dict[str, Any], on_end: Callable[[], None] | None = None) -> Attempt:
        ledger, started = self.ledger, self.ledger.started
        given = started.user, plain(ledger.inputs or {}), self.deps, ledger.roles, started.team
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
