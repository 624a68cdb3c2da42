"""A shelf of an encrypted store. It works in memory, and is kept as one sealed block, so no word or vector is bare."""

import fcntl
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol, TypeVar

from uzda.journal.migrations import migrate
from uzda.journal.sealing import Seal, write
from uzda.knowledge.shelf import SqliteShelf
from uzda.types import StoreError

T = TypeVar("T")


class Box(Protocol):
    """The other methods belong inside `locked`."""

    def locked(self, work: Callable[[], T]) -> T: ...

    def stamp(self) -> object: ...

    def read(self) -> bytes: ...

    def write(self, data: bytes) -> None: ...


class SealedShelf(SqliteShelf):
    def __init__(self, name: str, box: Box, formats: Sequence[str], seal: Seal) -> None:
        super().__init__(None, formats)
        self.name, self._box, self._formats, self._seal = name, box, formats, seal
        self._stamp: object = None
        self._empty = self.db.serialize()
        self._saved, self._at_once = 0, True

    def alone(self, work: Callable[[], T], *, writes: bool = False) -> T:
        box = self._box

        def in_step() -> T:
            if (stamp := box.stamp()) != self._stamp:
                self.db.deserialize(self._seal.unwrap(box.read(), self.name) or self._empty)
                migrate(self.db, self._formats, self.name)
                self._stamp, self._saved, self.memo, self._vectors = stamp, self.db.total_changes, {}, None
            result = SqliteShelf.alone(self, work, writes=writes)
            if self._at_once and self.db.total_changes != self._saved:
                self._stamp = None  # if this fails, what is in memory counts for nothing
                box.write(self._seal.wrap(self.db.serialize(), self.name))
                self._stamp, self._saved = box.stamp(), self.db.total_changes
            return result

        with self._using:
            return box.locked(in_step)

    @contextmanager
    def in_bulk(self) -> Iterator[None]:
        self._at_once = False
        try:
            yield
        finally:
            self._at_once = True


class File:
    def __init__(self, path: Path) -> None:
        self._path, self.read = path, path.read_bytes

    def locked(self, work: Callable[[], T]) -> T:
        try:
            folder = os.open(self._path.parent, os.O_RDONLY)
            try:
                fcntl.flock(folder, fcntl.LOCK_EX)
                return work()
            finally:
                os.close(folder)
        except OSError as error:
            raise StoreError(f"Cannot use {self._path}: {error.strerror}.") from error

    def stamp(self) -> object:
        return (stat := self._path.stat()).st_ino, stat.st_mtime_ns, stat.st_size

    def write(self, data: bytes) -> None:
        write(self._path, data)
