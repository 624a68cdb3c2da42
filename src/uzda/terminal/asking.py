"""Asks the person at the terminal to settle what a run waits for. Meanwhile the run is parked like any other."""

import asyncio
import re
import sys
import termios
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, Protocol, TypeVar

from uzda.data import BAD_JSON, decode
from uzda.journal.events import Verdict
from uzda.run.result import Result
from uzda.terminal.account import present
from uzda.terminal.text import write
from uzda.types import Json, Request, UsageError

T = TypeVar("T")
_MENUS = {
    "approval": "Approve? [y]es, [n]o (and why), [e]dit, or Enter for later: ",
    "doubt": "Did it take effect? [d]one, [r]un it again, [u]nknown, or Enter for later: ",
    "handover": "Your answer (/cancel ends the run), or Enter for later: ",
    "question": "Your answer, or Enter for later: ",
}


class Settler(Protocol):
    async def settle(self, request: str, verdict: Verdict) -> Result: ...

    async def result(self, run: str) -> Result: ...


def interactive() -> bool:
    if not all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stdout)):
        return False
    with suppress(ImportError):
        import readline  # noqa: F401  # gives `input` editing, and lines of over 4,095 bytes
    return True


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        work.close()
        raise UsageError("An event loop is running here, as in a notebook. Use `await agent.run(…)`.")
    return asyncio.run(work)


def parse_json(text: str, what: str) -> Json:
    try:
        return decode(text)
    except BAD_JSON as error:
        raise UsageError(f'{what} must be JSON, such as {{"amount": 50}}: {error}.') from None


def attend(agent: Settler, result: Result, **options: Any) -> Result:
    """Settles requests one by one, until the run has none or the person leaves one for later."""
    while result.status == "waiting" and result.requests:
        request = result.requests[0]
        present(request)
        try:
            if not (decision := _ask(request)):
                return wait_for(agent.result(result.run))
            verdict, more = decision
            result = wait_for(agent.settle(request.id, verdict, **more, **options))
        except UsageError as error:  # a slip, or someone else has settled it meanwhile
            write((str(error), "red"))
            result = wait_for(agent.result(result.run))
    return result


def _ask(request: Request) -> tuple[Verdict, dict[str, Json]] | None:
    termios.tcflush(sys.stdin, termios.TCIFLUSH)  # what was typed ahead is no answer to what is only now shown
    try:
        if not (said := input(_MENUS[request.kind]).strip()):
            return None
        match request.kind, said.lower():
            case ("approval", "y" | "yes" | "д" | "да") | ("doubt", "r"):
                return "approved", {}
            case "approval", _ if no := re.fullmatch(r"(?:no?|нет|н)\b[\s,.:]*(.*)", said, re.IGNORECASE):
                return "rejected", {"text": no[1]}
            case ("doubt", "u" | "unknown") | ("handover", "/cancel"):
                return "rejected", {}
            case "approval", "e" | "edit":
                return "approved", {"args": parse_json(input("Arguments to change, as JSON: "), "The change")}
            case "doubt", "d" | "done":
                return "answered", {"text": "done"}
            case "approval" | "doubt", _:
                raise UsageError("Type one of the letters in brackets.")
        return "answered", {"text": said}
    except (EOFError, KeyboardInterrupt):
        write()
        return None
