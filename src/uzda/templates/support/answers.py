"""Answers a question from the help pages and the customer's history, and keeps their rating."""

import re
from typing import Any

from uzda import Steps

LANGUAGES = {"en": "English", "ru": "Russian"}


async def answer(steps: Steps, question: str, customer: dict[str, Any], language: str) -> str | None:
    """The model picks its source from a list and code writes the citation, so none is made up or left out."""
    passages = {it["source"]: it["text"] for it in await steps.call("search_knowledge", query=question)}
    facts = {"[your account]": {key: customer[key] for key in ("plan", "orders", "history")}, **passages}
    found = await steps.think(
        f"Answer in {LANGUAGES[language]}, in one or two sentences, from the data alone. "
        f'Then name the source, or "none" if the data does not have the answer. The question: {question}',
        data=facts,
        output={"reply": "string", "source": [*facts, "none"]},
    )
    if found["source"] == "none" or numbers(found["reply"]) - numbers(str(facts[found["source"]])):
        return None
    return f"{found['reply']}\n\n`{found['source']}`"


async def rate(steps: Steps, score: int) -> None:
    await steps.rate(score)


def numbers(text: str) -> set[str]:
    return {it.lstrip("0") for it in re.findall(r"\d+", text)} - {""}
