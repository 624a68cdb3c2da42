"""Plan, search, read, compare, write."""

import re
from typing import Annotated

from evidence import Finding, Source, closest, figures, supported
from pydantic import BaseModel, Field
from report import Section, render
from sources import search

from uzda import Steps

NOTHING = "None of these answers it."


class Plan(BaseModel):
    questions: list[Annotated[str, Field(min_length=3, max_length=200)]] = Field(min_length=1, max_length=3)


async def research(steps: Steps) -> str:
    plan = await steps.think(
        "List the separate questions that the user asks, each complete in itself. Add none of your own.", output=Plan
    )
    questions = [*dict.fromkeys(plan.questions)]
    found, gaps = await search(steps, questions)
    sections = [await answer(steps, question, sources) for question, sources in zip(questions, found, strict=True)]
    if not any(it.findings for it in sections):
        return " ".join(["I found no source that answers this.", *gaps])
    path = await steps.call("save_report", title=steps.text, sections=sections, gaps=gaps)
    return f"{render(steps.text, sections, gaps)}\nSaved as {path}"


async def answer(steps: Steps, question: str, sources: list[Source]) -> Section:
    findings = [finding for source in sources if (finding := await read(steps, question, source))]
    if not findings:
        return Section(question=question, answer="No source answers this.")
    if await conflict(steps, question, findings):
        return await settle(steps, question, findings)
    return Section(question=question, answer=await word(steps, question, findings), findings=findings)


async def read(steps: Steps, question: str, source: Source) -> Finding | None:
    """The model can only pick among the source's own sentences, so a quote is always word for word."""
    if not (sentences := closest(source.text, question)):
        return None
    picked = await steps.think(
        f"Which sentence answers this question? {question}",
        data={"sentences": "\n".join(sentences)},
        output={"quote": [*sentences, NOTHING]},
        alone=True,
    )
    return None if picked["quote"] == NOTHING else Finding(source=source.name, quote=picked["quote"])


async def word(steps: Steps, question: str, findings: list[Finding]) -> str:
    quotes = "\n".join(it.quote for it in findings)
    claim = await steps.think(f"Answer in one short sentence: {question}", data={"sources": quotes}, alone=True)
    return str(claim) if supported(claim, quotes) else findings[0].quote


async def conflict(steps: Steps, question: str, findings: list[Finding]) -> bool:
    """Code compares figures, so no model can talk a difference away. It is asked if a quote has more, or none."""
    if len(findings) < 2:
        return False
    stated = [figures(it.quote) - figures(question) for it in findings]
    if any(not (one <= other or other <= one) for one in stated for other in stated):
        return True
    if all(it and it == stated[0] for it in stated):
        return False
    verdict = await steps.think(
        f"Do these statements give the same answer to this question? {question}",
        data={"statements": "\n".join(it.quote for it in findings)},
        output={"same": ["yes", "no"]},
        alone=True,
    )
    return bool(verdict["same"] == "no")


async def settle(steps: Steps, question: str, findings: list[Finding]) -> Section:
    choices = {str(number): it for number, it in enumerate(findings, 1)}
    listed = "\n".join(f"{number}. {it.source}: {it.quote}" for number, it in choices.items())
    words = await steps.hand_over(
        f"Sources conflict: {question}\n{listed}\n"
        "Answer with the numbers of those to rely on. Anything else reports the matter as open, with your words."
    )
    numbers = [*dict.fromkeys(re.split(r"[,\s]+", words.strip(" .")))]
    if not all(it in choices for it in numbers):
        return Section(question=question, answer=f"The sources disagree. {words}".strip(), findings=findings)
    kept = [choices[it] for it in numbers]
    aside = [it for it in findings if it not in kept]
    return Section(question=question, answer=await word(steps, question, kept), findings=kept, set_aside=aside)
