"""The clinic's list of medicines, and which of them interact."""

import re
from itertools import combinations
from pathlib import Path

from pydantic import BaseModel

from uzda import ToolError, read_table, tool

DATA = Path(__file__).with_name("data")
WORD = re.compile(r"[\w-]+")
COMMON = (  # words that change no request about reminders
    r"hi|hello|please|thanks|thank you|and|can|could|you|i|want|me|my|to|of|for|about|take|daily|remind(?:ers?|ing)"
    r"|здравствуйте|пожалуйста|спасибо|и|мне|про|об?|пить|выпить|принять|принимать"
)


class Medicine(BaseModel):
    name: str
    also: str = ""


class Interaction(BaseModel):
    first: str
    second: str


def named_in(text: str) -> list[str]:
    """Names are matched by their start, as Russian changes their endings."""
    return [
        it.name.lower()
        for it in read_table(DATA / "medicines.csv", Medicine)
        if any(re.search(rf"\b{re.escape(name)}", text, re.IGNORECASE) for name in [it.name, *WORD.findall(it.also)])
    ]


def says_only(text: str, plain: str) -> bool:
    """Whether the text has nothing but listed medicines, common words and those of the pattern `plain`."""
    rest = re.sub(rf"\b(?:{plain}|{COMMON})\b", " ", text.lower())
    return all(named_in(word) for word in re.findall(r"\w+", rest))


@tool(effect="read", trusted=True)
def check_interactions(names: list[str]) -> list[Interaction]:
    """The pairs among these medicines that are listed as interacting."""
    pairs = [{it.first.lower(), it.second.lower()} for it in read_table(DATA / "interactions.csv", Interaction)]
    if not (listed := set[str]().union(*pairs)):
        raise ToolError("interactions.csv has no rows.")
    if unknown := listed - {*named_in(" ".join(listed))}:  # a slip of the pen would silently drop a warning
        raise ToolError(f"interactions.csv names {', '.join(sorted(unknown))}, which medicines.csv does not.")
    return [Interaction(first=a, second=b) for a, b in combinations(sorted({*names}), 2) if {a, b} in pairs]
