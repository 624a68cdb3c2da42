"""Tools that list, search, read, write and edit the files under one root."""

import json
import signal
import stat
import subprocess
import sys
from typing import Annotated, Any

from pydantic import Field

from uzda.toolkits import Site
from uzda.toolkits.workspace import scan
from uzda.toolkits.workspace.bounds import Bounds
from uzda.toolkits.workspace.changes import Change, Changes
from uzda.toolkits.workspace.settings import Settings
from uzda.toolkits.workspace.text import Text
from uzda.toolkits.workspace.tree import reach, refusing
from uzda.tools.hook import Call
from uzda.tools.tool import Tool, tool
from uzda.types import ToolError

MAX_ENTRIES, MAX_MATCHES = 1000, 200
Positive = Annotated[int, Field(ge=1)]
Short = Annotated[str, Field(max_length=2000)]


def tools(settings: Settings, site: Site) -> list[Tool[Any, Any]]:
    bounds, limit = Bounds(settings, site), settings.file_mb << 20

    @tool(effect="read", timeout=settings.seconds + 30)
    def list_files(path: Short = ".", glob: Short = "") -> str:
        """List a folder of the workspace. With a glob, such as *.py or *, list what fits it at any depth."""
        return _scan(bounds, settings, path, glob, None) or "Nothing is there."

    @tool(effect="read", timeout=settings.seconds + 30)
    def search_files(pattern: Short, path: Short = ".", glob: Short = "") -> str:
        """Find the lines that match a Python regular expression, as file:line:text. (?i) ignores case."""
        return _scan(bounds, settings, path, glob, pattern) or "No matches."

    @tool(effect="read")
    def read_file(path: Short, start: Positive = 1, lines: Positive = 2000) -> str:
        """Read a text file of the workspace, from line `start` on."""
        with reach(bounds, path) as spot:
            return Text(spot.read(limit)).page(start, lines)

    return [list_files, search_files, read_file, *([] if settings.read_only else _writers(Changes(bounds, limit)))]


def _writers(changes: Changes) -> list[Tool[Any, Any]]:
    """They are trusted, as neither a result nor an error quotes anything from the workspace."""

    def whole(content: str) -> Change:
        return lambda data: Text(data or b"").rewritten(content)

    def part(old: str, new: str) -> Change:
        return lambda data: Text(data).edited(old, new)

    @tool(effect="write", trusted=True, timeout=30)
    def write_file(path: Short, content: str, call: Call) -> str:
        """Create a text file in the workspace, with its folders, or replace all of its content."""
        return changes.make(path, whole(content), call)

    @tool(effect="write", trusted=True, timeout=30)
    def edit_file(path: Short, old: Annotated[str, Field(min_length=1)], new: str, call: Call) -> str:
        """Replace `old` with `new` in a file. `old` must match exactly, and in one place only."""
        return changes.make(path, part(old, new), call)

    write_file.preview(lambda path, content: changes.preview(path, whole(content)))
    edit_file.preview(lambda path, old, new: changes.preview(path, part(old, new)))
    for it in (write_file, edit_file):
        it.verify(changes.verify)
        it.undo(changes.undo, idempotent=True)
    return [write_file, edit_file]


def _scan(bounds: Bounds, settings: Settings, path: str, glob: str, pattern: str | None) -> str:
    most = MAX_ENTRIES if pattern is None else MAX_MATCHES
    with reach(bounds, path) as spot, refusing():
        if not spot.found:
            raise ToolError("There is no such file or folder.")
        only = None if stat.S_ISDIR(spot.found.st_mode) else spot.parts.pop()
        if spot.parts and not only:
            spot.enter(spot.parts[-1])
        store = bounds.store().stat()
        job = {
            "folder": spot.folders[-1],
            "prefix": "".join(f"{part}/" for part in spot.parts),
            "only": only,
            "deep": not only and (bool(glob) or pattern is not None),
            "glob": glob,
            "pattern": pattern,
            "store": [store.st_dev, store.st_ino],
            "bytes": settings.file_mb << 20,
            "seconds": settings.seconds,
            "lines": most + 1,
        }
        done = subprocess.run(
            [sys.executable, "-I", "-S", "-X", "utf8", scan.__file__],
            input=json.dumps(job).encode(),
            capture_output=True,
            pass_fds=spot.folders[-1:],
            timeout=settings.seconds + 20,
        )
    if done.returncode == -signal.SIGALRM:
        raise ToolError(f"It took over {settings.seconds:g} seconds. Use a simpler pattern or a narrower path.")
    if done.returncode == scan.BAD_PATTERN:
        raise ToolError(f"That is not a regular expression: {done.stdout.decode().strip()}.")
    if done.returncode:
        raise RuntimeError(f"The scan failed: {done.stderr.decode(errors='replace')}")
    lines = done.stdout.decode().split("\n")
    return "\n".join(lines if len(lines) <= most else [*lines[:most], f"[Only the first {most} are shown.]"])
