"""Prints text that may come from anyone, so that it cannot move the cursor or pass for our own lines."""

import os
import re
import sys
from typing import TextIO

from uzda.data import encode
from uzda.types import Args, Json

_HIDDEN = r"\x7f-\x9f\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\U000e0000-\U000e007f"
_UNSAFE = re.compile(rf"[\x00-\x08\x0b-\x1f{_HIDDEN}]")
_COLOURS = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34, "cyan": 36}


def safe(text: str) -> str:
    """Control characters become their JSON escapes, so JSON stays valid and means the same."""
    return _UNSAFE.sub(lambda found: _escaped(found[0]), text.replace("\r\n", "\n"))


def _escaped(character: str) -> str:
    return "".join(f"\\u{it}" for it in character.encode("utf-16-be").hex(" ", 2).split())


def brief(value: Json, width: int | None = 160) -> str:
    text = encode(value).decode()
    return text if width is None or len(text) <= width else f"{text[:width]}… ({len(text):,} characters)"


def signature(tool: str, args: Args, width: int | None = 160) -> str:
    return f"{tool}({', '.join(f'{name}={brief(value, width)}' for name, value in args.items())})"


def write(*parts: str | tuple[str, str], to: TextIO | None = None, indent: int = 0, end: str = "\n") -> None:
    """Each part is text, or text and a colour. With `indent`, further lines of a part are set off by a bar."""
    to = to or sys.stderr
    coloured = to.isatty() and not os.environ.get("NO_COLOR")
    line = " " * indent
    for part in parts:
        text, colour = (part, "") if isinstance(part, str) else part
        text = safe(text).replace("\n", f"\n{' ' * indent}│ ") if indent else safe(text)
        line += f"\x1b[{_COLOURS[colour]}m{text}\x1b[0m" if colour and coloured else text
    print(line, end=end, file=to, flush=not end)
