"""Named locks that the kernel drops the moment their process dies."""

import fcntl
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import blake2b
from pathlib import Path


class Locks:
    """Each name is one byte of one empty file, so thousands of runs need a single descriptor.

    POSIX gives such locks to the whole process, and closing any descriptor of the file drops them all.
    Hence the set of what is held here, and only one `Locks` for a file in a process.
    """

    def __init__(self, path: Path) -> None:
        self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        self._held: set[int] = set()
        self._guard = threading.Lock()
        weakref.finalize(self, os.close, self._file).atexit = False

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
