"""A draft, a review, and another draft, for a bounded number of rounds."""

from typing import Any

from uzda.contract.patterns import Reflect
from uzda.data import explain, plain
from uzda.patterns.steps import Steps
from uzda.patterns.typed import read_as
from uzda.patterns.voting import refer
from uzda.types import StepError

_REVIEW = {
    "faults": {"type": "string", "description": "What is wrong or missing, if anything."},
    "confidence": {"type": "integer", "minimum": 0, "maximum": 100, "description": "Per cent that it is right."},
}


async def reflect(steps: Steps, task: str, *, output: Any = None, **settings: Any) -> Any:
    """The first draft that its reviewer accepts. If there is none, a person decides."""
    how = Reflect.of(settings)
    draft = await steps.think(task, output=output, name="draft")
    for number in range(1, how.rounds + 1):
        accepted, faults, draft = await (_by_a_person if how.person else _by_a_model)(steps, how, task, draft, output)
        if accepted:
            return draft
        if number < how.rounds:  # so that what is given in the end has always been reviewed
            data = {"your draft": draft, "its review": faults}
            draft = await steps.think(f"{task}\nMend what the review finds.", output=output, data=data, name="draft")
    if how.person:
        raise StepError(f"No draft was approved. {faults}", rejected=True)
    why = f"No draft was accepted in {how.rounds} reviews. The task: {task[:1000]}\nThe last review: {faults}"
    return await refer(steps, why, [draft], output) if how.handover else draft


async def _by_a_model(steps: Steps, how: Reflect, task: str, draft: Any, output: Any) -> tuple[bool, str, Any]:
    """Whether the draft is accepted, its faults, and the draft as it now stands."""
    prompt = f"Review the draft as an answer to this task: {task}\n{how.criteria}".strip()
    review = await steps.think(prompt, output=_REVIEW, data={"draft": draft}, using=how.by, name="review")
    await steps.note(f"Confidence: {review['confidence']}%.")
    return review["confidence"] >= how.confidence * 100, review["faults"], draft


async def _by_a_person(steps: Steps, how: Reflect, task: str, draft: Any, output: Any) -> tuple[bool, str, Any]:
    why = f"Approve this answer, edit it, or reject it with a reason. {how.criteria}".strip()
    while said := await steps.confirm("draft", {"answer": draft}, why=why, by=how.person or ""):
        try:
            edited = said.args["answer"]
            return True, "", draft if edited == plain(draft) else read_as(output, edited)
        except ValueError as error:
            why = f"That answer does not fit its format, so decide again: {explain(error)}."
    return False, said.why or "It was not accepted.", draft
