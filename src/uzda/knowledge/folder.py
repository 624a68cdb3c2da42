"""The files that `knowledge.paths` stands for, and what the contract says of each: who may read it, and metadata."""

import os
import time
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import TypeVar

from uzda.contract.part import is_pattern
from uzda.contract.retrieval import Knowledge
from uzda.contract.yaml_file import Place
from uzda.data import clean
from uzda.knowledge.formats import SUFFIXES
from uzda.types import UsageError

T = TypeVar("T")
_UNSETTLED = 0.05
"""A file changed this many seconds ago could change again without its times showing it."""


@dataclass
class Listing:
    stamps: dict[str, str] = field(default_factory=dict)
    """For each document, text that changes whenever the file does."""
    skipped: dict[str, str] = field(default_factory=dict)


class Folder:
    def __init__(self, base: Path, settings: Knowledge) -> None:
        self.base, self.settings = base, settings
        self.roots = [self.name(path) for path in settings.paths]

    def name(self, path: str) -> str:
        """`path` as documents are named: from the contract's folder if it is within that."""
        whole = Path(os.path.normpath(self.base / os.path.expanduser(path.replace("\\", "/"))))
        if whole.is_relative_to(self.base) or not Path(path).expanduser().is_absolute():
            return os.path.relpath(whole, self.base)
        return str(whole)

    def faults(self) -> Iterator[tuple[Place, str]]:
        """A slip in an access list would leave its documents open, so one that names nothing is an error."""
        for i, root in enumerate(self.roots):
            if not (self.base / root).exists():
                hint = " Name folders and files, not patterns." if is_pattern(root) else ""
                yield ("paths", i), f"There is no folder or file {self.base / root}.{hint}"
        for key in ("access", "metadata"):
            for pattern in getattr(self.settings, key):
                parts = PurePosixPath(name := self.name(pattern)).parts
                fixed = name if (self.base / name).exists() else os.path.join(".", *takewhile(_literal, parts))
                if not (path := self.base / fixed).exists():
                    yield (key, pattern), f"There is no {path}. Like all paths, this starts at the contract's folder."
                elif not any(covers(root, it := self.name(fixed)) or covers(it, root) for root in self.roots):
                    yield (key, pattern), f"{fixed} is not within `paths`."

    def stated(self, rules: Mapping[str, T]) -> list[tuple[str, T]]:
        return [(self.name(pattern), value) for pattern, value in rules.items()]

    def list(self) -> Listing:
        listing = Listing()
        for root in self.roots:
            try:
                if (path := self.base / root).is_dir():
                    self._walk(root, listing)
                else:
                    _note(root, path.stat(), listing)
            except OSError as error:  # a disk that is not mounted, say, which must not empty the index
                raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
        return listing

    def _walk(self, root: str, listing: Listing) -> None:
        ahead = [root]
        for folder in ahead:
            try:
                entries = list(os.scandir(self.base / folder))
            except OSError as error:
                if folder == root:
                    raise
                listing.skipped[folder] = f"The folder cannot be read: {error.strerror}."
                continue
            for entry in entries:
                name = entry.name if folder == "." else f"{folder}/{entry.name}"
                if entry.name.startswith((".", "~$")) or entry.name == "__pycache__":
                    continue
                if not name.isprintable() and (clean(name) != name or "\n" in name):
                    listing.skipped[clean(name)] = "Its name is not one line of UTF-8. Rename it."
                elif entry.is_symlink():
                    listing.skipped[name] = "It is a link, which could lead past an access list. Add it to `paths`."
                elif entry.is_dir():
                    ahead.append(name)
                elif entry.is_file():
                    try:
                        _note(name, entry.stat(), listing)
                    except OSError as error:
                        listing.skipped[name] = f"It cannot be read: {error.strerror}."


def _note(name: str, stat: os.stat_result, listing: Listing) -> None:
    if not name.lower().endswith(SUFFIXES):
        listing.skipped[name] = "This kind of file is not read."
    elif abs((now := time.time()) - stat.st_ctime) < _UNSETTLED:
        listing.stamps[name] = str(now)
    else:
        listing.stamps[name] = f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"


def _literal(part: str) -> bool:
    return not is_pattern(part)


def covers(pattern: str, name: str) -> bool:
    """A folder covers all below it, `*` crosses folders, and neither letter case nor an accent's encoding counts."""
    pattern, name = (unicodedata.normalize("NFC", it).casefold() for it in (pattern, name))
    if pattern in (".", name) or name.startswith(f"{pattern}/"):
        return True
    pattern = pattern.replace("**/", "*")
    return is_pattern(pattern) and (fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}/*"))
