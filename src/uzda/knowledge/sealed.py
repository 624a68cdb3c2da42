"""A shelf of an encrypted store. It works in memory, and its file is one sealed block, so no word or vector is bare."""

import fcntl
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from uzda.journal.migrations import migrate
from uzda.journal.sealing import Seal, write
from uzda.knowledge.shelf import Shelf
from uzda.types import StoreError

T = TypeVar("T")


class SealedShelf(Shelf):
    def __init__(self, path: Path, formats: Sequence[str], seal: Seal) -> None:
        super().__init__(None, formats)
        self.path, self._file, self._formats, self._seal = path, path, formats, seal
        self._stamp: tuple[int, ...] = ()
        self._empty = self.db.serialize()
        self._saved, self._at_once = 0, True

    def alone(self, work: Callable[[], T], *, writes: bool = False) -> T:
        with self._using, self._locked():
            if (stamp := self._stamp_now()) != self._stamp:
                self.db.deserialize(self._seal.read(self._file) or self._empty)
                migrate(self.db, self._formats, self.path)
                self._stamp, self._saved, self.memo, self._vectors = stamp, self.db.total_changes, {}, None
            result = super().alone(work, writes=writes)
            if self._at_once and self.db.total_changes != self._saved:
                self._stamp = ()  # if this fails, what is in memory counts for nothing
                write(self._file, self.db.serialize(), self._seal)
                self._stamp, self._saved = self._stamp_now(), self.db.total_changes
            return result

    @contextmanager
    def in_bulk(self) -> Iterator[None]:
        self._at_once = False
        try:
            yield
        finally:
            self._at_once = True

    def _stamp_now(self) -> tuple[int, ...]:
        return (stat := self._file.stat()).st_ino, stat.st_mtime_ns, stat.st_size

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            folder = os.open(self._file.parent, os.O_RDONLY)
            try:
                fcntl.flock(folder, fcntl.LOCK_EX)
                yield
            finally:
                os.close(folder)
        except OSError as error:
            raise StoreError(f"Cannot use {self.path}: {error.strerror}.") from error
