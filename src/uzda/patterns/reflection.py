"""A draft, a review, and another draft, for a bounded number of rounds."""

from typing import Any

from uzda.contract.patterns import Reflect
from uzda.data import as_text, plain
from uzda.patterns.steps import Steps
from uzda.patterns.voting import refer

_REVIEW = {
    "faults": {"type": "string", "description": "What is wrong or missing, if anything."},
    "confidence": {"type": "integer", "minimum": 0, "maximum": 100, "description": "Per cent that it is right."},
}


async def reflect(steps: Steps, task: str, *, output: Any = None, **settings: Any) -> Any:
    """The first draft that its reviewer accepts. If there is none, a person decides."""
    how = Reflect.of(settings)
    draft = await steps.think(task, output=output, name="draft")
    for number in range(1, how.rounds + 1):
        accepted, faults, edited = await _review(steps, how, task, draft)
        if edited is not None and (output is None or output is str):
            return as_text(edited)
        if edited is not None:
            return await steps.think("Give exactly this answer.", output=output, data={"answer": edited}, name="copy")
        if accepted:
            return draft
        if number < how.rounds:  # so that what is given in the end has always been reviewed
            data = {"your draft": draft, "its review": faults}
            draft = await steps.think(f"{task}\nMend what the review finds.", output=output, data=data, name="draft")
    why = f"No draft was accepted in {how.rounds} reviews. The task: {task[:1000]}\nThe last review: {faults}"
    return await refer(steps, why, [draft], output) if how.handover else draft


async def _review(steps: Steps, how: Reflect, task: str, draft: Any) -> tuple[bool, str, Any]:
    """Whether the draft is accepted, its faults, and what a person has changed it to."""
    if how.person:
        why = f"Approve this answer, edit it, or reject it with a reason. {how.criteria}".strip()
        said = await steps.confirm("draft", {"answer": draft}, why=why, by=how.person)
        edited = said.args["answer"] if said.approved and said.args["answer"] != plain(draft) else None
        return said.approved, said.why or "It was not accepted.", edited
    prompt = f"Review the draft as an answer to this task: {task}\n{how.criteria}".strip()
    review = await steps.think(prompt, output=_REVIEW, data={"draft": draft}, using=how.by, name="review")
    await steps.note(f"Confidence: {review['confidence']}%.")
    return review["confidence"] >= how.confidence * 100, review["faults"], None
