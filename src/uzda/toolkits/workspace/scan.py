"""Lists or searches a tree. It runs as a program of its own, on the standard library alone.

Only a process can be stopped in the middle of a regular expression, and no file that it opens can cost the runtime
a lock. The job comes as JSON on the standard input, and the lines found go to the standard output.
"""

import codecs
import json
import os
import re
import signal
import stat
import sys
from collections.abc import Iterator
from fnmatch import translate
from itertools import islice

FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
FILE = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
BAD_PATTERN = 3
_BOMS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_MARKS = tuple(_BOMS)
_DEPTH, _WIDTH = 100, 300

Found = tuple[int, str, os.DirEntry[str]]


def decode(data: bytes) -> tuple[str, bytes, str]:
    """The text, its BOM and its encoding. Raises `ValueError` for what is not text."""
    bom = next(filter(data.startswith, _MARKS)) if data.startswith(_MARKS) else b""
    encoding = _BOMS.get(bom, "utf-8")
    text = data[len(bom) :].decode(encoding)
    if "\0" in text:
        raise ValueError("binary")
    return text, bom, encoding


def walk(folder: int, prefix: str, depth: int, store: list[int]) -> Iterator[Found]:
    """Each entry with its open folder and its path, in order of name. Links are not followed."""
    here = os.fstat(folder)
    if [here.st_dev, here.st_ino] == store:
        return
    for entry in sorted(os.scandir(folder), key=lambda it: it.name):
        if entry.name == ".git":
            continue
        yield folder, prefix + entry.name, entry
        if depth > 1 and entry.is_dir(follow_symlinks=False):
            try:
                inner = os.open(entry.name, FOLDER, dir_fd=folder)
            except OSError:
                continue
            try:
                yield from walk(inner, f"{prefix}{entry.name}/", depth - 1, store)
            finally:
                os.close(inner)


def _read(folder: int, name: str, limit: int) -> str:
    file = os.open(name, FILE, dir_fd=folder)
    try:
        found = os.fstat(file)
        if not stat.S_ISREG(found.st_mode) or found.st_nlink > 1 or found.st_size > limit:
            raise ValueError("not for reading")
        return decode(os.read(file, found.st_size))[0]
    finally:
        os.close(file)


def search(entries: Iterator[Found], pattern: re.Pattern[str], limit: int) -> Iterator[str]:
    skipped = 0
    for folder, path, entry in entries:
        if not entry.is_file(follow_symlinks=False):
            continue
        try:
            text = _read(folder, entry.name, limit)
        except (OSError, ValueError):
            skipped += 1
            continue
        if "\r" in text:
            text = text.replace("\r\n", "\n")
        at, line = 0, 1
        while at < len(text) and (match := pattern.search(text, at)):
            hit = match.start()
            start, end = text.rfind("\n", 0, hit) + 1, text.find("\n", hit) + 1 or len(text)
            if start == len(text):  # after the last newline there is no line
                break
            line += text.count("\n", at, start)
            if end - start > _WIDTH:
                start = max(start, hit - _WIDTH // 3)
            yield f"{path}:{line}:{text[start : min(end, start + _WIDTH)].rstrip()}"
            at, line = end, line + 1
    if skipped:
        yield f"[Files not searched, as binary, huge, hard-linked or unreadable: {skipped}.]"


def _label(path: str, entry: os.DirEntry[str]) -> str:
    return path + ("@" if entry.is_symlink() else "/" if entry.is_dir() else "")


def main() -> None:
    job = json.load(sys.stdin)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, job["seconds"])  # its own, so that it holds if the runtime dies
    entries = walk(job["folder"], job["prefix"], _DEPTH if job["deep"] else 1, job["store"])
    if job["only"]:
        entries = (it for it in entries if it[2].name == job["only"])
    if glob := job["glob"]:
        fits = re.compile("|".join(translate(glob.replace("**/", it)) for it in ("", "*/"))).match
        entries = (it for it in entries if fits(it[1]) or fits(it[2].name))
    if job["pattern"] is None:
        lines: Iterator[str] = (_label(path, entry) for _, path, entry in entries)
    else:
        try:
            lines = search(entries, re.compile(job["pattern"], re.MULTILINE), job["bytes"])
        except (re.error, OverflowError, RecursionError) as error:
            print(str(error)[:200])
            sys.exit(BAD_PATTERN)
    sys.stdout.buffer.write("\n".join(islice(lines, job["lines"])).encode(errors="replace"))


if __name__ == "__main__":
    main()
