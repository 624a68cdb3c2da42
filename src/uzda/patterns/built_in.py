"""The tools that the loop itself gives a model. They touch nothing outside the run, so they need no gate."""

from collections.abc import Collection
from typing import NamedTuple

from uzda.data import as_text
from uzda.models.base import Message, ToolSpec
from uzda.patterns import registry
from uzda.run.history import READ_RESULT, History
from uzda.run.people import ask_user, hand_over
from uzda.run.run import Run
from uzda.run.stops import Failure
from uzda.run.terms import Terms
from uzda.types import Json, ToolCall

NAMES = ("finish", "ask_user", "hand_over", "keep_notes", READ_RESULT.name, registry.FIND.name, registry.USE.name)
MAX_NOTES = 4000
_ITEM = {"item": {"type": "string"}, "done": {"type": "boolean"}}


class Answer(NamedTuple):
    """A proposed answer, and why it is sent back, if it is."""

    value: Json
    error: str | None

    def verdict(self) -> str:
        return "Accepted." if self.error is None else f"Not accepted: {self.error}"


class Told(NamedTuple):
    """The result of a call. One with a `handle` can be paged and set aside; `heard` is what a person said in it."""

    text: str
    handle: str | None = None
    offset: int = 0
    heard: Message | None = None
    answer: Answer | None = None

    @property
    def last(self) -> bool:
        """Whether the calls after this one are dropped: the work is done, or they predate a person's words."""
        return self.heard is not None or (self.answer is not None and self.answer.error is None)


def _object(**fields: Json) -> Json:
    return {"type": "object", "properties": fields, "required": list(fields)}


def specs(terms: Terms) -> list[ToolSpec]:
    cases = "".join(f"\n- {rule.why.text}" for rule, _ in terms.handover if not rule.when)
    when = f" Always do so in these cases:{cases}" if cases else ""
    text = {"type": "string"}
    offered = [
        ToolSpec("ask_user", "Ask the user for something that only they know.", _object(question=text)),
        ToolSpec("hand_over", f"Hand the case to a person when you cannot settle it.{when}", _object(why=text)),
    ]
    if terms.contract.notes:
        about = "Replace your checklist and notes. Old results are set aside as you work, but these always stay."
        checklist = {"type": "array", "items": _object(**_ITEM)}
        offered.append(ToolSpec("keep_notes", about, _object(checklist=checklist, notes=text)))
    return offered


def advised(advice: str) -> str:
    return f"A person on our side has looked at this and says: {advice or 'Carry on.'}"


async def use(run: Run, step: str, history: History, call: ToolCall, among: Collection[str]) -> Told:
    if call.name == registry.FIND.name:
        return Told(registry.find(run.terms, among, str(call.args.get("query"))), step)
    if call.name == READ_RESULT.name:
        return Told(*history.look_back(call.args))
    if call.name == "keep_notes":
        if len(notes := as_text(call.args)) > MAX_NOTES:
            return Told(f"Error: not kept, as that is over {MAX_NOTES} characters. Be briefer.")
        history.notes = notes
        return Told("Kept.")
    words = next((value for value in call.args.values() if isinstance(value, str) and value.strip()), "")
    if call.name == "hand_over":
        advice = advised(hand_over(run, step, words or "The agent gave no reason."))
        return Told(advice, heard=Message("user", advice))
    if not words:
        return Told("Error: the question is missing.")
    try:
        answer = await ask_user(run, step, words) or Message("user", "The user did not answer.")
    except Failure as failure:
        return Told(f"Error: that was not asked. {failure}")
    return Told(answer.text, heard=Message("user", f"(To the question: {words})\n{answer.text}", files=answer.files))
