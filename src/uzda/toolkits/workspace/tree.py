"""Reaches files under the root, one open folder at a time, so that no link is followed, whenever it appears."""

import errno
import os
import re
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import PurePosixPath

from uzda.toolkits.workspace.bounds import Bounds
from uzda.toolkits.workspace.scan import FILE, FOLDER
from uzda.types import ToolError


@contextmanager
def refusing() -> Iterator[None]:
    """For work that has changed nothing yet. The system's own message would name paths of this machine."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ELOOP, errno.ENOTDIR):
            raise ToolError("A part of that path is not a folder. Links are not followed.") from None
        raise ToolError(f"{error.strerror}.") from None


def split(path: str) -> list[str]:
    parts = PurePosixPath(path).parts
    if (
        path.startswith("/")
        or ".." in parts
        or re.search(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", path)
        or len(parts) > 50
    ):
        raise ToolError("Give a plain path inside the workspace, with no leading / and no `..`.")
    if any(part.casefold().rstrip(". ") == ".git" for part in parts):
        raise ToolError("`.git` is off limits.")
    return list(parts)


def _version(found: os.stat_result | None) -> object:
    return found and (found.st_ino, found.st_size, found.st_ctime_ns)


@dataclass
class Spot:
    """Where a path leads. `folders` are open, from the root down, as far as they exist."""

    parts: list[str]
    folders: list[int]
    found: os.stat_result | None
    closing: ExitStack

    def read(self, limit: int) -> bytes | None:
        """None if there is no such file. It is judged before it is opened, as even opening can block or drop locks."""
        if not (found := self.found):
            return None
        if not stat.S_ISREG(found.st_mode):
            raise ToolError("That is not a regular file. Links are not followed.")
        if found.st_nlink > 1:
            raise ToolError("That file has other hard links, which may be outside the workspace.")
        if found.st_size > limit:
            raise ToolError(f"That file is larger than {limit >> 20} MB.")
        with refusing(), open(os.open(self.parts[-1], FILE, dir_fd=self.folders[-1]), "rb") as file:
            if _version(os.fstat(file.fileno())) != _version(found):
                raise ToolError("The file changed just now. Try again.")
            return file.read(found.st_size)

    def put(self, data: bytes | None, draft: str) -> None:
        """Replaces the file in one step, through a file named `draft`. None removes it."""
        name, had = self.parts[-1], len(self.folders)
        with refusing(), ExitStack() as on_failure:
            on_failure.callback(self.prune, had)
            for part in self.parts[had - 1 : -1]:
                os.mkdir(part, dir_fd=self.folders[-1])
                os.fsync(self.folders[-1])
                self.enter(part)
            folder = self.folders[-1]
            if data is not None:
                on_failure.callback(self._discard, draft)
                self._stage(data, draft)
            if _version(self.look(name)) != _version(self.found):
                raise ToolError("The file changed just now. Try again.")
            if data is None:
                os.unlink(name, dir_fd=folder)
            else:
                os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
            on_failure.pop_all()
        os.fsync(folder)

    def _stage(self, data: bytes, draft: str) -> None:
        self._discard(draft)  # a crashed attempt may have left it
        flags, mode = os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if self.found else 0o666
        with open(os.open(draft, flags, mode, dir_fd=self.folders[-1]), "wb") as file:
            file.write(data)
            file.flush()
            if self.found:
                with suppress(OSError):  # only root can give a file away
                    os.fchown(file.fileno(), self.found.st_uid, self.found.st_gid)
                os.fchmod(file.fileno(), self.found.st_mode & 0o777)
            os.fsync(file.fileno())

    def _discard(self, draft: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(draft, dir_fd=self.folders[-1])

    def prune(self, keep: int) -> None:
        """Removes the folders after the first `keep`, if they are empty."""
        with suppress(OSError):
            for i in reversed(range(keep, len(self.folders))):
                os.rmdir(self.parts[i - 1], dir_fd=self.folders[i - 1])

    def enter(self, name: str) -> None:
        self.folders.append(os.open(name, FOLDER, dir_fd=self.folders[-1] if self.folders else None))
        self.closing.callback(os.close, self.folders[-1])

    def look(self, name: str) -> os.stat_result | None:
        try:
            return os.lstat(name, dir_fd=self.folders[-1])
        except FileNotFoundError:
            return None


@contextmanager
def reach(bounds: Bounds, path: str, *, writing: bool = False) -> Iterator[Spot]:
    """What is off limits is known by its inode, since a file system may accept several spellings of a name."""
    with ExitStack() as closing:
        spot = Spot(split(path), [], None, closing)
        with refusing():
            barred = [(it.stat(), "That path is read-only.") for it in (bounds.protected() if writing else ())]
            barred.append((bounds.store().stat(), "That path is off limits."))
            spot.enter(str(bounds.root))
            with suppress(FileNotFoundError):
                for part in spot.parts[:-1]:
                    spot.enter(part)
                spot.found = spot.look(spot.parts[-1] if spot.parts else ".")
            for passed in filter(None, [*map(os.fstat, spot.folders), spot.found]):
                for it, why in barred:
                    if os.path.samestat(it, passed):
                        raise ToolError(why)
        yield spot
