"""Finds skills in folders, and reads a skill's text files without leaving its folder."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from uzda.data import clean
from uzda.toolkits.skills.front_matter import Fault, parse

MAX_BYTES = 256_000
MAX_DESCRIPTION = 1024
MAX_DEPTH = 4


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    folder: Path
    main: str
    """SKILL.md, in the letter case that it has here."""

    @classmethod
    def at(cls, path: Path) -> Self:
        folder = path.parent.resolve()
        name, description, _ = parse(read(folder, path.name))
        return cls(clean(name or folder.name[:64]), clean(description[:MAX_DESCRIPTION]), folder, path.name)

    def body(self) -> str:
        return parse(read(self.folder, self.main))[2]

    def files(self) -> Iterator[str]:
        for folder, folders, names in os.walk(self.folder):
            folders[:] = sorted(filter(_shown, folders))
            for name in sorted(filter(_shown, names)):
                if (file := str(Path(folder, name).relative_to(self.folder))) != self.main:
                    yield file


def find(folder: Path, depth: int = MAX_DEPTH) -> Iterator[Path]:
    """Each SKILL.md under `folder`. Links are followed, as that is how skills are often installed."""
    names = sorted(filter(_shown, os.listdir(folder)))
    if main := next((name for name in names if name.lower() == "skill.md"), None):
        yield folder / main
    elif depth:
        for name in names:
            if (folder / name).is_dir():
                yield from find(folder / name, depth - 1)


def read(folder: Path, name: str) -> str:
    try:
        # Unless strict, realpath gives up at a loop of links, and leaves the links after it unresolved.
        path = Path(os.path.realpath(folder / name, strict=True))
        if not (all(map(_shown, path.relative_to(folder).parts)) and path.is_file()):
            raise FileNotFoundError
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except (OSError, ValueError):  # one answer, so that it tells nothing of what is outside
        raise Fault("There is no such file inside the skill's folder, or it cannot be read.") from None
    if len(content) > MAX_BYTES:
        raise Fault(f"The file is over the limit of {MAX_BYTES:,} bytes.")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise Fault("This is not UTF-8 text.", error.object.count(b"\n", 0, error.start) + 1) from None
    if "\0" in text:
        raise Fault("This is not UTF-8 text.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _shown(name: str) -> bool:
    """A skill is often a clone, whose .git and .env are no part of it."""
    return not name.startswith(".") and name not in ("node_modules", "__pycache__", "__MACOSX")
