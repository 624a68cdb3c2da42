"""A file's bytes as text: the model sees plain newlines, and the file keeps its BOM and line endings."""

from collections.abc import Iterator
from difflib import unified_diff
from io import StringIO

from uzda.toolkits.workspace.scan import decode
from uzda.types import ToolError

PAGE = 50_000


def _plain(text: str) -> str:
    return text.replace("\r\n", "\n")


def _lines(text: str) -> list[str]:
    return StringIO(text, newline="\n").readlines()  # `splitlines` would also break at form feeds and the like


class Text:
    def __init__(self, data: bytes | None) -> None:
        if data is None:
            raise ToolError("There is no such file.")
        try:
            self.raw, self._bom, self._encoding = decode(data)
        except ValueError:
            raise ToolError("That file is binary, or its text is not UTF-8.") from None

    def page(self, start: int, count: int) -> str:
        lines = _lines(_plain(self.raw))
        if start > max(len(lines), 1):
            raise ToolError(f"The file has only {len(lines)} lines.")
        shown = "".join(lines[start - 1 : start - 1 + count])
        if len(shown) > PAGE and not (shown := shown[: shown.rfind("\n", 0, PAGE) + 1]):
            return f"{lines[start - 1][:PAGE]}\n[Line {start} of {len(lines)} is cut here.]"
        end = start - 1 + len(_lines(shown))
        return shown if end == len(lines) else f"{shown}[Lines {start} to {end} of {len(lines)}.]"

    def rewritten(self, content: str) -> bytes:
        return self._encode(self._styled(content.removeprefix("\ufeff") if self._bom else content))

    def edited(self, old: str, new: str) -> bytes:
        plain, old = _plain(self.raw), _plain(old)
        if (start := plain.find(old)) < 0:
            raise ToolError("`old` is not in the file. It must match exactly, spaces included.")
        if plain.find(old, start + 1) >= 0:
            raise ToolError("`old` occurs more than once. Add the lines around it.")
        lines = _lines(self.raw)
        start, end = (
            at + sum(line.endswith("\r\n") for line in lines[: plain.count("\n", 0, at)])
            for at in (start, start + len(old))
        )
        return self._encode(self.raw[:start] + self._styled(new) + self.raw[end:])

    def _styled(self, text: str) -> str:
        """With the line ending that most of the file has, if it has any."""
        if not (endings := self.raw.count("\n")):
            return text
        return _plain(text).replace("\n", "\r\n" if 2 * self.raw.count("\r\n") > endings else "\n")

    def _encode(self, text: str) -> bytes:
        try:
            if "\0" not in text:
                return self._bom + text.encode(self._encoding)
        except UnicodeError:
            pass
        raise ToolError("Only text can be written.")


def diff(path: str, old: bytes | None, new: bytes) -> str:
    before, after = (_lines(_plain(Text(data).raw)) for data in (old or b"", new))
    lines: Iterator[str] = unified_diff(before, after, "/dev/null" if old is None else f"a/{path}", f"b/{path}")
    shown = "".join(it if it.endswith("\n") else f"{it}\n\\ No newline at end of file\n" for it in lines)
    return shown or ("A new, empty file." if old is None else "The text stays the same.")
