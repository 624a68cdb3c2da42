"""Reads YAML into plain data, and remembers the line of every value.

Only `true`, `false`, `null` and decimal numbers are more than text, so `no`, `12:30` and `007` stay as typed.
"""

import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import TypeAlias

import yaml

from uzda.types import ContractError, Json

Place: TypeAlias = tuple[str | int, ...]
"""The keys and indexes that lead to a value."""

MAX_BYTES = 1_000_000
MAX_DEPTH = 40
MAX_VALUES = 200_000  # counting what aliases repeat
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_NUMBER = re.compile(r"[-+]?(0|[1-9]\d{0,99})(_\d{3})*(\.\d+)?([eE][-+]?\d{1,3})?")


def read_bytes(path: Path, most: int = MAX_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(most + 1)
    except OSError as error:
        raise ContractError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > most:
        raise ContractError(f"{path} is larger than the limit of {most:,} bytes.")
    return content


def read_yaml(path: Path, scale: int = 1) -> tuple[Json, dict[Place, int]]:
    """The file's one document, and the line of each place in it. `scale` multiplies the limits on size."""
    reader = _Reader(path, scale)
    try:
        return reader.document(), reader.lines
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "Indent with spaces, and put text that holds `: `, `#`, `[`, `{` or `*` in quotes."
        near = b"\n".join(reader.content.splitlines()[max(line - 2, 0) : line])
        if "\u00a0".encode() in near:
            hint = "There is a no-break space here. Type an ordinary one."
        elif b"```" in near:
            hint = "Take out the ``` lines."
        raise ContractError(f"{path}:{line}: This is not valid YAML: {error.problem}. {hint}") from None
    except yaml.YAMLError as error:
        line = reader.content.count(b"\n", 0, getattr(error, "position", 0)) + 1
        raise ContractError(f"{path}:{line}: This is not UTF-8 text. Save the file as UTF-8.") from None


def scalar(text: str) -> Json:
    if number := _NUMBER.fullmatch(text):
        return Decimal(text) if number[3] or number[4] else int(text)
    return _WORDS.get(text.lower(), text)


class _Reader:
    def __init__(self, path: Path, scale: int) -> None:
        self.path, self.content, self.most = path, read_bytes(path, MAX_BYTES * scale), MAX_VALUES * scale
        self.events: Iterator[yaml.Event] = yaml.parse(self.content, Loader=yaml.CSafeLoader)
        self.lines: dict[Place, int] = {}
        self.anchors: dict[str | None, tuple[Json, int]] = {}
        self.values = 0

    def error(self, event: yaml.Event, message: str) -> ContractError:
        return ContractError(f"{self.path}:{_line(event)}: {message}")

    def document(self) -> Json:
        starts = (event for event in self.events if isinstance(event, yaml.NodeEvent))
        first = next(starts, None)
        data = self.value(first, ()) if first else None
        for other in starts:
            if getattr(other, "value", None) != "":
                raise self.error(other, "A second YAML document starts here. A contract is one document.")
        return data

    def until(self, end: type[yaml.Event]) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self.events), end):
            yield event

    def value(self, event: yaml.Event, place: Place) -> Json:
        self.lines.setdefault(place, _line(event))
        before, value = self.values, None
        self.values += 1
        if len(place) > MAX_DEPTH or self.values > self.most:
            raise self.error(event, f"The file is over the limit of {MAX_DEPTH} levels or {self.most:,} values.")
        if getattr(event, "tag", None):
            raise self.error(event, "YAML reads `!` as a tag. Put the text in quotes, or write `not`.")
        match event:
            case yaml.AliasEvent():
                if event.anchor not in self.anchors:
                    raise self.error(event, "YAML reads `*` as an alias, and there is none so named. Use quotes.")
                value, size = self.anchors[event.anchor]
                self.values += size
                return value
            case yaml.ScalarEvent():
                value = event.value if event.style else scalar(event.value)
            case yaml.SequenceStartEvent():
                value = [self.value(item, (*place, i)) for i, item in enumerate(self.until(yaml.SequenceEndEvent))]
            case _:
                value = self.mapping(place)
        self.anchors[getattr(event, "anchor", None)] = value, self.values - before
        return value

    def mapping(self, place: Place) -> Json:
        mapping: dict[str, Json] = {}
        for key in self.until(yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise self.error(key, "A key must be text. Put it in quotes if it starts with `*`, `[` or `{`.")
            inner = (*place, key.value)
            if key.value in mapping:
                raise self.error(key, f"The key '{key.value}' is repeated; it is also on line {self.lines[inner]}.")
            self.lines[inner] = _line(key)
            mapping[key.value] = self.value(next(self.events), inner)
        return mapping


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1
