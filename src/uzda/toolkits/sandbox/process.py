"""Runs one command inside its walls, holds it to its caps, and sees all its processes gone."""

import json
import logging
import os
import re
import selectors
import signal
import time
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import IO, NotRequired, TypedDict

from uzda.toolkits.sandbox.settings import Settings
from uzda.toolkits.sandbox.walls import Walls
from uzda.types import ToolError

_TICK = 0.02
_USE = re.compile(rb"^(Threads|RssAnon|RssShmem):\s+(\d+)", re.MULTILINE)


class Outcome(TypedDict):
    exit_code: int
    output: str
    stopped: NotRequired[str]


class _Output:
    """The start and the end of a stream, however long it is."""

    def __init__(self, size: int) -> None:
        self._half, self._kept, self._dropped = size // 2, bytearray(), 0

    def add(self, data: bytes) -> None:
        self._kept += data
        if (extra := len(self._kept) - 2 * self._half) > 0:
            del self._kept[self._half : self._half + extra]
            self._dropped += extra

    def __str__(self) -> str:
        gap = f"\n[{self._dropped} bytes are left out.]\n".encode() if self._dropped else b""
        data = self._kept[: self._half] + gap + self._kept[self._half :]
        return data.decode(errors="replace").replace("\0", "\ufffd")


def supervise(bwrap: str, walls: Walls, program: str, caps: Settings) -> Outcome:
    """The sandbox's first process is a shell, whose end takes all the others with it before bubblewrap returns.

    It prints a dot before it starts the program. No dot means that nothing ran, whatever the exit code.
    """
    limits = [f"--data={caps.memory_mb << 20}", f"--fsize={caps.file_mb << 20}", f"--nproc={caps.processes + 1}"]
    command = ["prlimit", *limits, "--core=0", "sh", "-c", f"exec 2>&1; printf . && {program}; exit $?"]
    reading, writing = os.pipe()
    with open(reading, "rb") as info:
        try:
            process = Popen(
                [bwrap, "--info-fd", str(writing), *walls.options, "--", *command],
                bufsize=0,
                stdin=DEVNULL,
                stdout=PIPE,
                stderr=PIPE,
                env={},
                pass_fds=[writing, *walls.files],
            )
        except OSError as error:
            raise _refusal(str(error)) from None
        finally:
            os.close(writing)
        with process:
            assert process.stdout and process.stderr
            if not process.stdout.read(1):
                raise _refusal(process.stderr.read().decode(errors="replace"))
            output, first = _Output(caps.output_kb << 10), process.pid
            try:
                first = json.load(info)["child-pid"]
                stopped = _watch(process.stdout, output, first, caps)
            finally:
                if process.poll() is None:
                    with suppress(ProcessLookupError):
                        os.kill(first, signal.SIGKILL)
            output.add(process.stdout.read())
    outcome = Outcome(exit_code=process.returncode, output=str(output))
    if stopped:
        outcome["stopped"] = f"It went over the limit of {stopped}. What it did until then stands."
    return outcome


def _refusal(why: str) -> ToolError:
    logging.getLogger("uzda").warning("The sandbox could not start: %s", why.strip())
    return ToolError("The sandbox could not start, so nothing was run.")


def _watch(stream: IO[bytes], output: _Output, first: int, caps: Settings) -> str | None:
    """Reads until bubblewrap, which holds the stream open, has ended; or names the cap that was passed."""
    began = looked = time.monotonic()
    with selectors.PollSelector() as selector:
        selector.register(stream, selectors.EVENT_READ)
        while (now := time.monotonic()) < began + caps.seconds:
            if now >= looked + _TICK:
                if passed := _overuse(first, caps):
                    return passed
                looked = time.monotonic()
            if selector.select(_TICK):
                if not (data := stream.read(1 << 16)):
                    return None
                output.add(data)
    return f"{caps.seconds:g} seconds"


def _overuse(first: int, caps: Settings) -> str | None:
    """The kernel's limit on memory is for each process alone, and it does not hold root to the one on processes."""
    threads = kilobytes = 0
    with suppress(OSError):  # processes end while they are counted
        for folder in Path(f"/proc/{first}/root/proc").iterdir():
            if folder.name.isdigit() and folder.name != "1":
                with suppress(OSError):
                    use = {name: int(value) for name, value in _USE.findall((folder / "status").read_bytes())}
                    threads += use.pop(b"Threads", 1)
                    kilobytes += sum(use.values())
            if threads > caps.processes:
                return f"{caps.processes} processes"
    return f"{caps.memory_mb} MB of memory" if kilobytes > caps.memory_mb << 10 else None
