"""Named locks that the kernel drops the moment their process dies."""

import fcntl
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import blake2b
from pathlib import Path

_open: weakref.WeakValueDictionary[tuple[int, ...], "Locks"] = weakref.WeakValueDictionary()
_opening = threading.RLock()


def _close(key: tuple[int, ...], file: int) -> None:
    with _opening:
        if (os.getpid(), *key[1:]) not in _open:  # or its successor would lose its locks
            os.close(file)


class Locks:
    """Each name is one byte of one empty file, so thousands of runs need a single descriptor.

    POSIX gives such locks to the whole process, and closing any descriptor of the file drops them all.
    Hence the set of what is held here, and only one `Locks` for a file in a process.
    """

    @classmethod
    def on(cls, path: Path) -> "Locks":
        """Whoever holds a lock keeps this object alive, and with it the descriptor."""
        with _opening:
            if not path.exists():
                path.touch(0o600)
            key = os.getpid(), (found := path.stat()).st_dev, found.st_ino
            if not (locks := _open.get(key)):
                locks = _open[key] = cls(os.open(path, os.O_RDWR))
                weakref.finalize(locks, _close, key, locks._file).atexit = False
            return locks

    def __init__(self, file: int) -> None:
        self._file = file
        self._held: set[int] = set()
        self._guard = threading.RLock()  # the collector may end an abandoned run, and so release, at any point

    def hold(self, name: str) -> Callable[[], None] | None:
        byte = 1 + int.from_bytes(blake2b(name.encode(), digest_size=7).digest())
        with self._guard:
            if byte in self._held:
                return None
            try:
                fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
            except (BlockingIOError, PermissionError):
                return None
            self._held.add(byte)

        def release() -> None:
            with self._guard:
                fcntl.lockf(self._file, fcntl.LOCK_UN, 1, byte)
                self._held.remove(byte)

        return release

    @contextmanager
    def setting_up(self) -> Iterator[None]:
        """Waits until no other process is creating or migrating the store."""
        fcntl.lockf(self._file, fcntl.LOCK_EX, 1, 0)
        try:
            yield
        finally:
            fcntl.lockf(self._file, fcntl.LOCK_UN, 1, 0)
