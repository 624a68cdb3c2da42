"""Changes to files, each noted in the store before it is made, so that it can be verified and taken back."""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from msgspec import Struct, msgpack

from uzda.run.retention import note_name
from uzda.toolkits.workspace.bounds import Bounds
from uzda.toolkits.workspace.scan import FOLDER
from uzda.toolkits.workspace.text import diff
from uzda.toolkits.workspace.tree import Spot, reach, refusing
from uzda.tools.hook import Call
from uzda.types import ToolError

Change = Callable[[bytes | None], bytes]
"""Makes the new content from the old, which is None where there is no file."""


class _Note(Struct):
    old: bytes | None
    new: str | None
    """A digest."""
    folders: int
    """How many folders of the path were there before."""


def _digest(data: bytes | None) -> str | None:
    return None if data is None else sha256(data).hexdigest()


@dataclass
class Changes:
    bounds: Bounds
    limit: int

    def preview(self, path: str, change: Change) -> str:
        with reach(self.bounds, path, writing=True) as spot:
            return diff(path, *self._plan(spot, change))

    def make(self, path: str, change: Change, call: Call) -> str:
        if path.endswith("/"):
            raise ToolError("That names a folder. Folders are made with the files in them.")
        with self._alone() as notes, reach(self.bounds, path, writing=True) as spot:
            old, new = self._plan(spot, change)
            file = self._file(call)
            with refusing(), open(part := file.with_suffix(".part"), "wb") as stream:
                stream.write(msgpack.encode(_Note(old, _digest(new), len(spot.folders))))
                stream.flush()
                os.fsync(stream.fileno())
                part.replace(file)
                os.fsync(notes)
            spot.put(new, f".uzda-{file.name}")
            file.with_suffix(".made").touch()
        return "Created." if old is None else "Saved."

    def verify(self, path: str, call: Call) -> bool | None:
        """Where someone has changed the file since, only the mark that `make` leaves at its end can tell."""
        if not (note := self._note(call)):
            return False
        with self._alone(), reach(self.bounds, path) as spot:
            now = spot.read(self.limit)
        if _digest(now) == note.new:
            return True
        return False if now == note.old else self._file(call).with_suffix(".made").exists() or None

    def undo(self, path: str, call: Call) -> None:
        if not (note := self._note(call)):
            raise ToolError("The old content is no longer kept.")
        with self._alone(), reach(self.bounds, path, writing=True) as spot:
            if (now := spot.read(self.limit)) != note.old:
                if _digest(now) != note.new:
                    raise ToolError("The file has changed since, and that change would be lost.")
                spot.put(note.old, f".uzda-{self._file(call).name}")
            spot.prune(note.folders)

    def _plan(self, spot: Spot, change: Change) -> tuple[bytes | None, bytes]:
        old = spot.read(self.limit)
        if spot.found and not spot.found.st_mode & 0o200:  # a rename would not mind that
            raise ToolError("That file is read-only.")
        if len(new := change(old)) > self.limit:
            raise ToolError(f"The file would be larger than {self.limit >> 20} MB.")
        return old, new

    def _file(self, call: Call) -> Path:
        return self.bounds.site.data() / note_name(call.key)

    def _note(self, call: Call) -> _Note | None:
        file = self._file(call)
        return msgpack.decode(file.read_bytes(), type=_Note) if file.exists() else None

    @contextmanager
    def _alone(self) -> Iterator[int]:
        """One change at a time among the threads and processes of a store, or two edits of a file would lose one."""
        notes = os.open(self.bounds.site.data(), FOLDER)
        try:
            fcntl.flock(notes, fcntl.LOCK_EX)
            yield notes
        finally:
            fcntl.flock(notes, fcntl.LOCK_UN)  # closing is not enough if someone has forked meanwhile
            os.close(notes)
