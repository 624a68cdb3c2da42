"""What the runtime checks between steps, in the loop and in a graph alike: answers, hand-overs and progress."""

from collections.abc import Sequence

from uzda.contract.shapes import Shape
from uzda.data import BAD_JSON, encode, explain, unfenced
from uzda.journal.events import Checked
from uzda.models.base import Message
from uzda.patterns.built_in import Answer, Told, advised
from uzda.run.aid import Aid
from uzda.run.context import Context
from uzda.run.history import History
from uzda.run.people import hand_over
from uzda.run.run import Run
from uzda.run.screening import screen
from uzda.run.stops import Failure, Halt
from uzda.types import Json, ToolCall


async def check_answer(
    run: Run, step: str, answer: Json, shapes: Sequence[Shape], aids: Sequence[Aid] = (), *, final: bool
) -> Answer:
    """The answer as `shapes` read it, and why it is not acceptable, if so. A `final` one must meet `done_when`."""

    def check(context: Context) -> Checked:
        value = answer
        try:
            for shape in shapes:
                value = shape.fit(_parse(value) if isinstance(value, str) else value)
        except ValueError as error:
            return Checked("answer", error=f"The answer does not fit its format: {explain(error)}.")
        if isinstance(value, str) and not value.strip():
            return Checked("answer", error="The answer is empty.")
        for aid in aids:
            if objection := aid.objection(run, value, final=final):
                return Checked("answer", error=objection)
        context.names["output"] = value
        for rule, layer in run.terms.done_when if final else ():
            detail = None
            try:
                if context.holds(rule.check, layer):
                    continue
            except Exception as error:
                detail = str(error)
            why = context.explain(rule.why, layer, f"This does not hold: {rule.check.text}")
            return Checked("answer", error=why or "The work is not done.", detail=detail)
        return Checked("answer", None if value == answer else value)

    checked = await run.check(step, check)
    value = answer if checked.value is None else checked.value
    if checked.error is not None or not (final and run.guarded):
        return Answer(value, checked.error)
    try:  # a sub-agent's answer goes to its caller, whose guards take it for a result
        passed = await screen(run, step, "answer", value, own=run.quiet)
        for shape in shapes if passed is not value else ():
            shape.fit(passed)
        return Answer(passed, None)
    except Failure as failure:
        return Answer(value, str(failure))
    except ValueError:
        return Answer(value, "It holds what may not be shown, and does not fit its format without that.")


def _parse(text: str) -> Json:
    """Models often write the object as text, in a code fence or not, when they should call `finish`."""
    try:
        return unfenced(text)
    except BAD_JSON:
        raise ValueError("it must be given through the `finish` tool") from None


async def enforce_handover(run: Run, step: str) -> str | None:
    """Hands over if a rule says so, once a turn for each rule, and returns the person's answer."""
    rules = [
        (f"{run.agent} {i}" if run.agent else i, rule.when, rule.why, layer)
        for i, (rule, layer) in enumerate(run.terms.handover)
        if rule.when
    ]
    if not rules:
        return None
    waits = (run.ledger.requests[it.id].step for it in run.ledger.open_requests())
    if f"{step}/watch" not in run.ledger.steps and any(it.endswith("/handover") for it in waits):
        raise Halt("waiting")  # a rule has called for a person in another branch

    def check(context: Context) -> Checked:
        whys, detail = {}, None
        for number, when, why, layer in rules:
            try:
                if number in run.ledger.turn.handed_over or not context.holds(when, layer):
                    continue
            except Exception as error:  # a rule that cannot be checked has not said that all is well
                detail = f"`{when.text}` could not be checked: {error}"
            whys[number] = context.explain(why, layer)
        context.marks = None  # the reason goes to a person, not to the model
        return Checked(
            "handover", {"rules": list(whys), "why": " ".join(whys.values())} if whys else None, None, detail
        )

    checked = await run.check(f"{step}/watch", check)
    return hand_over(run, f"{step}/handover", checked.value["why"]) if checked.value else None


class Progress:
    """Notices replies that bring nothing new: only calls made before, with the results that they had before."""

    def __init__(self) -> None:
        self.seen: set[int] = set()
        self.stale = 0
        self.told = False

    def note(self, calls: Sequence[ToolCall], results: Sequence[Told]) -> None:
        known = len(self.seen)
        self.seen.update(hash((it.name, encode(it.args), told.text)) for it, told in zip(calls, results, strict=True))
        self.stale = 0 if len(self.seen) > known or any(told.heard for told in results) else self.stale + 1

    async def check(self, run: Run, step: str, history: History) -> None:
        """The model is told the first time. The next, a person is."""
        name = f"{step}/repeats"
        if name not in run.ledger.steps:
            if self.stale < run.terms.limits.repeats or step in run.ledger.steps:
                return
            run.proceed(to_model=True)
        await run.note(name, Checked("repeats", self.stale))
        if self.told:
            advice = hand_over(run, f"{name}/person", "The agent repeats the same calls, and gets the same results.")
            history.hear(Message("user", advised(advice)))
        else:
            history.add(
                Message("user", "You are repeating calls and learning nothing new. Try another way, or answer.")
            )
        self.stale, self.told = 0, True
