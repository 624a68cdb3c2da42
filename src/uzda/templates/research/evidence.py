"""What code can tell of a source's text: which sentences bear on a question, and which figures they state."""

import re
from decimal import Decimal
from typing import NamedTuple

from pydantic import BaseModel


class Source(NamedTuple):
    name: str
    text: str


class Finding(BaseModel):
    source: str
    quote: str


def stems(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"\w{4,}", text.casefold())}


def closest(text: str, question: str, most: int = 4) -> list[str]:
    """The sentences with the most words of the question. One shared word is taken for chance."""
    prose = re.sub(r"^#.*", "", text, flags=re.MULTILINE)
    sentences = (" ".join(it.split()) for it in re.split(r"(?<=[.!?])\s+(?![\sa-zа-я])|\n\s*\n", prose))
    wanted = stems(question)
    shared = {it: len(stems(it) & wanted) for it in sentences if 0 < len(it) <= 500}
    ranked = sorted(shared, key=shared.__getitem__, reverse=True)
    return [it for it in ranked[:most] if shared[it] >= min(2, len(wanted))]


def figures(text: str) -> set[Decimal]:
    """A comma before just three digits groups thousands, unless it follows a lone zero. Any other marks decimals."""
    text = re.sub(r"(?<=\d)(?<!\b0)[, \u00a0\u202f](?=\d{3}\b)", "", text.replace("−", "-"))
    return {Decimal(it.replace(",", ".")) for it in re.findall(r"(?:(?<!\w)-)?\d+(?:[.,]\d+)?", text)}


def supported(claim: str, quotes: str) -> bool:
    """A claim has no figure that its quotes lack, and no link or citation of its own."""
    return figures(claim) <= figures(quotes) and not re.search(r"://|(?i:\bwww\.)|[\[<\n]", claim)
