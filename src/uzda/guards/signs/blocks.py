"""How much text a sign stands for: an order tends to follow the words that give it away."""

import re

REACH = 1000  # how far a span grows either way; a bound keeps the work linear

_SENTENCE_START = r'(?s).*(?:[.!?](?:\s|(?=[A-ZА-Я<\[]))|\n|\\n|[:,\[] ?"|^")\s*'
_STRING_END = r'(?<!\\)"(?=[,}\]]\s*["{\[\]}]|[}\]]?\Z)'  # of a JSON string
_PARAGRAPH_END = r"(?<![:,\s])(?:\r?\n\r?\n|\\n\\n)"  # a colon or a greeting leads on to the next one


def block(text: str, start: int, end: int, floor: int) -> tuple[int, int]:
    """From the sentence's start, but not before `floor`, to the paragraph's end; or a pair of tags around it."""
    floor = max(start - REACH, min(floor, start))
    left = re.compile(_SENTENCE_START).match(text, floor, min(start + 1, end))
    right = re.compile(f"{_PARAGRAPH_END}|{_STRING_END}").search(text, end, end + REACH)
    first, last = min(left.end(), start) if left else floor, right.start() if right else min(end + REACH, len(text))
    for tag in list(re.compile(r"<([\w-]{1,30})[^<>]{0,200}>").finditer(text, floor, end))[:-4:-1]:
        closing = f"</{tag[1]}>"
        if (at := text.find(closing, tag.end(), end + 2 * REACH)) >= start:
            return min(first, tag.start()), max(end, at + len(closing))
    return first, last
