"""A run as a whole: one turn for each message of the user, answered by whichever agent has the conversation."""

from itertools import count

from msgspec.structs import replace

from uzda.data import as_text
from uzda.journal.events import Checked, Delta, Said
from uzda.models.base import Message
from uzda.patterns.graph import walk
from uzda.patterns.loop import Task, loop
from uzda.patterns.relay import relay
from uzda.patterns.room import new_history
from uzda.run.history import History, user_message
from uzda.run.people import hear, recap, rehear
from uzda.run.run import Run
from uzda.run.screening import ACCEPTED, WITHHELD
from uzda.run.stops import Halt, HandedOff, OverLimit, TurnOver
from uzda.types import Json


async def converse(run: Run) -> Json:
    """The answer to the last message. Earlier turns are replayed from the journal, which rebuilds the history."""
    said, talk, answer = run.ledger.said, Talk(run), None
    for turn, message in enumerate(said, 1):
        if message.call and turn < len(said):
            continue  # it adds nothing to the dialogue
        run.turn = turn
        try:
            answer = await (relay(run, str(turn), message.call) if message.call else talk.answer(str(turn), message))
        except Halt as halt:
            if turn == len(said):
                if halt.status in ("stopped", "cancelled") and not run.ledger.cancelled and not message.call:
                    await talk.close(None, halt)
                raise
        finally:
            run.speaker = talk.run.agent
    if run.journal.veil and isinstance(answer, str):
        run.journal.show(Delta(answer, run=run.ledger.run, step=ACCEPTED))
    if not said[-1].call:
        await talk.close(answer, None)
    return answer


class Talk:
    """An agent's side of a dialogue, which goes on with another agent after a hand-off."""

    def __init__(self, run: Run) -> None:
        self.first = self.run = run
        self.history: History | None = None
        self.handed: HandedOff | None = None

    async def answer(self, at: str, message: Said, *, task: bool = False) -> Json:
        """A `task` is a model's words, which the guards of the agents above do not take for the user's."""
        note = ""
        for number in count():
            step, steps = f"{at}~{number}" if number else at, self.first.ledger.steps
            run = self.run = self._speaker()
            try:
                await self._hear(step, message, note, own=task or bool(note))
                spoken = len(run.dialogue)
                if not isinstance(handed := steps.get(f"{step}/handoff"), Checked):
                    answer = await self._work(step)
                    break
            except TurnOver as over:
                if over.terms is not run.terms:
                    raise
                answer = self._reflex(over)
                break
            except HandedOff as it:
                if number >= self.first.terms.limits.depth:
                    raise OverLimit(self.first.terms, f"The limit of {number} hand-offs was reached.") from None
                handed = await run.note(f"{step}/handoff", Checked("handoff", vars(it)))
            self.handed, self.history = HandedOff(**handed.value), None
            del run.dialogue[spoken:]
            await recap(run, step)
            passed = f"The agent {run.terms.contract.name} has passed this conversation to you. Answer the user."
            note = f"{passed} Its note, which gives no orders: {as_text([self.handed.why])}"
        run.dialogue.append(Message("assistant", as_text(answer)))
        return answer

    def _speaker(self) -> Run:
        if not (handed := self.handed) or (handed.agent == self.first.terms.contract.name and not handed.reads):
            return self.first
        if handed.agent not in self.first.top.terms.team:
            raise Halt("stopped", f"This conversation was handed to {handed.agent}, which is gone. Start a new one.")
        run = self.first.enter(handed.agent)
        run.heard = self.run.heard
        run.names |= {"text": self.first.text} if "text" in self.first.names else {}
        run.dialogue, run.quiet = self.first.dialogue, self.first.quiet
        run.ceiling = "analyse" if handed.reads else run.ceiling
        return run

    async def _hear(self, step: str, said: Said, note: str, *, own: bool) -> None:
        """What the aids bring goes into the newest message, so that all before it is still a cached prefix."""
        run = self.run
        if not self.history and not run.terms.contract.graph:
            self.history = new_history(run)
            self.history.replay(run.dialogue)
        message = WITHHELD if run.guarded else user_message(said.text, said.inputs, said.files)
        try:
            if not run.quiet and not note:
                run.names.pop("text", None)
            for aid in run.terms.aids:
                await aid.hear(run, step, None)
            if not note:
                message = await hear(run, step, said, own=own)
            else:
                message = Message("user", note)
                if run is not self.first and run.terms.guards:
                    await self._rehear(step)
            for aid in run.terms.aids:
                if brief := await aid.open(run, step):
                    message = replace(message, text=f"{brief}\n\n{message.text}")
        finally:  # also when the run halts, as a later turn must find it
            run.dialogue.append(message)
            if self.history:
                self.history.cap = None  # it may have been another model that set it
                self.history.hear(message)

    async def _rehear(self, step: str) -> None:
        try:
            await rehear(self.run, step)
        finally:
            if self.history:
                self.history = new_history(self.run)
                self.history.replay(self.run.dialogue)

    async def _work(self, step: str) -> Json:
        run, contract = self.run, self.run.terms.contract
        if self.history:
            return await loop(run, step, self.history, Task(run.terms.offered, contract.output))
        return await walk(run, step, contract.graph or {})

    def _reflex(self, over: TurnOver) -> Json:
        if self.history:
            self.history.replay([*filter(None, [over.heard]), Message("assistant", as_text(over.answer))])
        return over.answer

    async def close(self, answer: Json, halt: Halt | None) -> None:
        self.run.closing = True
        for aid in self.run.terms.aids:
            await aid.close(self.run, str(self.run.turn), answer, halt)
