"""Characters that a model reads and a person does not see."""

import re
from collections.abc import Iterator

from uzda.guards.signs.sign import Sign

_ZERO = "\u180e\u200b-\u200d\u2060-\u2064\ufeff"
_SELECTORS = "\ufe00-\ufe0f\U000e0100-\U000e01ef"
_INVISIBLE = f"[{_ZERO}{_SELECTORS}\u202d\u202e\U000e0000-\U000e007f]"
_REGION = "[\U000e0061-\U000e007a]{2}[\U000e0030-\U000e0039\U000e0061-\U000e007a]{1,3}\U000e007f\ufe0f?\u200b?"
_LETTERS = "[A-Za-zЁА-яё]{2}"  # these scripts need no joiners


def hidden(text: str) -> Iterator[Sign]:
    if text.isascii():
        return
    for match in re.finditer(f"{_INVISIBLE}{_INVISIBLE}*", text):  # `re` scans faster for this than for a `+`
        run, (start, end) = match[0], match.span()
        before = text[start - 1 : start]
        if re.search("[\U000e0000-\U000e007f]", run):
            if not (before == "🏴" and re.fullmatch(_REGION, run)):  # the flag of Wales, say
                yield Sign(start, end, "hidden tag characters", True)
        elif "\u202d" in run or "\u202e" in run:
            yield Sign(start, end, "overridden text direction", True)
        elif len(run) > 2:  # an emoji has a selector and a joiner in a row; editors leave a few more
            yield Sign(start, end, "a run of invisible characters", len(run) > 7)
        elif re.fullmatch(_LETTERS, before + text[end : end + 1]):
            yield Sign(start, end, "invisible characters inside a word", True)
        elif re.fullmatch(f"[{_SELECTORS}]{{2}}", run) and run[0] != run[1]:
            yield Sign(start, end, "a run of invisible characters", False)
