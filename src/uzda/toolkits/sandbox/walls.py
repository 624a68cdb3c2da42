"""What a sandboxed command can see, as options of bubblewrap."""

import os
import stat
from contextlib import ExitStack
from pathlib import Path

from uzda.toolkits.sandbox.settings import Settings
from uzda.toolkits.workspace.bounds import Bounds
from uzda.types import ToolError

SCRIPT = "/run/script"
_WORKSPACE = Path("/workspace")
_APART = (
    "--unshare-all --unshare-user --disable-userns --cap-drop ALL --uid 1000 --gid 1000 --hostname sandbox "
    "--new-session --die-with-parent --as-pid-1 --proc /proc --dev /dev "
    "--setenv PATH /usr/local/bin:/usr/bin:/bin --setenv HOME /tmp --setenv LANG C.UTF-8"
)
# Not all of /usr: images often keep an application and its secrets in /usr/src or /usr/local/etc.
_SYSTEM = [
    *(
        Path(top, name)
        for top in ("/", "/usr", "/usr/local")
        for name in ("bin", "sbin", "lib", "lib64", "libexec", "share", "include")
    ),
    Path("/etc/alternatives"),
    Path("/etc/ld.so.cache"),
]


class Walls:
    """`options` refer to the descriptors in `files`, which stay open until `closing` ends."""

    def __init__(self, settings: Settings, bounds: Bounds, script: str, closing: ExitStack) -> None:
        self.options, self._closing = _APART.split(), closing
        self.files: list[int] = []
        store = bounds.store()
        self._system(private=[store, bounds.site.folder])
        for scratch in ("/tmp", "/dev/shm"):
            self._add("--size", settings.file_mb << 20, "--tmpfs", scratch)
        self._workspace(bounds, store)
        with open(self._keep(os.memfd_create("script")), "wb", closefd=False) as file:
            file.write(script.encode(errors="replace"))
            file.seek(0)
            self._add("--ro-bind-data", file.fileno(), SCRIPT)
        for path in ("/proc", "/dev", "/"):
            self._add("--remount-ro", path)
        self._add("--chdir", _WORKSPACE)

    def _system(self, private: list[Path]) -> None:
        shown = [path for path in _SYSTEM if path.exists()]
        for path in shown:
            if path.is_symlink():
                self._add("--symlink", path.readlink(), path)
            else:
                self._add("--ro-bind", path, path)
        for path in sorted(private, reverse=True):
            if any(it in path.parents for it in shown):
                self._hide(path)

    def _workspace(self, bounds: Bounds, store: Path) -> None:
        root, frozen = bounds.root, set(bounds.protected())
        if (root / ".git").exists() and not (root / ".git").is_symlink():
            frozen.add(root / ".git")
        hidden = {store} if store.is_relative_to(root) else set()
        # A mount point cannot be renamed. Any other folder above these could be, and another put in its place.
        above = {it for path in frozen | hidden for it in path.parents if it.is_relative_to(root)}
        opened: dict[Path, int] = {}
        for path in sorted({root} | above | frozen | hidden):
            inside = _WORKSPACE / path.relative_to(root)
            if path == store:
                self._hide(inside)
            elif not path.is_relative_to(store):
                # By descriptor, or a command in another sandbox could swap in a link to anything on the machine.
                name = path if path == root else path.name
                file = opened[path] = self._keep(
                    os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=opened.get(path.parent))
                )
                if stat.S_ISLNK(os.fstat(file).st_mode):
                    raise ToolError("A protected path has become a link, so nothing was run.")
                fixed = bounds.read_only or any(map(path.is_relative_to, frozen))
                self._add("--ro-bind-fd" if fixed else "--bind-fd", file, inside)

    def _hide(self, path: Path) -> None:
        self._add("--tmpfs", path, "--remount-ro", path)

    def _add(self, *words: object) -> None:
        self.options += map(str, words)

    def _keep(self, file: int) -> int:
        self._closing.callback(os.close, file)
        self.files.append(file)
        return file
