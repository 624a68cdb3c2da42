"""How commands report: one JSON value, or words for a person, and an exit code."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Annotated, Any, TextIO

import typer

from uzda.data import as_text, encode
from uzda.run.result import Result
from uzda.terminal.account import STATUS_COLOURS, Account, present, when
from uzda.terminal.text import safe, signature, write
from uzda.types import Json

EXIT_CODES = {"done": 0, "failed": 1, "cancelled": 1, "waiting": 3, "running": 3, "stopped": 4}
_NEXT = {
    "approval": "uzda approve {0}  or  uzda reject {0}",
    "question": "uzda answer {0} TEXT",
    "handover": "uzda answer {0} TEXT  or  uzda reject {0}",
    "doubt": "uzda answer {0} done (it took effect)  or  uzda approve {0} (run it again)  or  uzda reject {0}",
}


class Output:
    def __init__(self) -> None:
        self.json: TextIO | None = None

    def use_json(self, wanted: bool) -> bool:
        if wanted:  # from here on, whatever a tool or its child process prints goes to stderr
            self.json = os.fdopen(os.dup(1), "w", encoding="utf-8")
            os.dup2(2, 1)
        return wanted

    def value(self, value: Json) -> None:
        print(safe(encode(value).decode()), file=self.json, flush=True)

    def fail(self, message: str) -> None:
        write((message, "red"))
        if self.json:
            self.value({"error": message})

    def result(self, result: Result, account: Account | None = None, *, asked: bool = False) -> int:
        """Reports where a run stands, and returns the exit code. `asked` means that its request was just shown."""
        if self.json:
            self.value(result.as_json())
        else:
            _tell(result, account, asked)
        if result.standing == []:
            return 0  # an undo that took everything back
        return EXIT_CODES[result.status]


def _tell(result: Result, account: Account | None, asked: bool) -> None:
    status = f"Run {result.run}: {result.status}.", STATUS_COLOURS.get(result.status, "red")
    if result.status == "done":
        if not account or account.streamed != as_text(result.output) or not sys.stdout.isatty():
            write(as_text(result.as_json()["output"]), to=sys.stdout)
        for decision in result.decisions:
            write(("Decided, not executed: ", "cyan"), signature(decision.tool, decision.args))
    for request in result.requests:
        if not asked:
            present(request)
        write((_NEXT[request.kind].format(request.id), "dim"), indent=2)
    onward = f" Go on with: uzda resume {result.run}" if result.status == "failed" else ""
    if result.wakes:
        onward = f" It sleeps until {when(result.wakes)}. After that, `uzda wake` carries it on."
    write(status, f" {result.error}" if result.error else "", onward)


def date_option(help: str) -> Any:
    return typer.Option(metavar="DATE", parser=datetime.fromisoformat, help=help)


@contextmanager
def progress_bar(what: str) -> Iterator[Callable[..., None]]:
    """Gives a function of what is done, of how many, and perhaps the one at hand. With no terminal, it writes lines."""
    if not sys.stderr.isatty():
        told = [time.monotonic()]

        def tell(done: int, total: int, at: str = "") -> None:
            if done < total and (not done or time.monotonic() > told[0] + 5):
                told[0] = time.monotonic()
                write(f"{what}: {done} of {total} done.")

        yield tell
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), TextColumn("{task.description}", markup=False)
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task("")

    def show(done: int, total: int, at: str = "") -> None:
        bar.update(task, completed=done, total=total, description=safe(at))
        bar.start()

    try:
        yield show
    finally:
        bar.live.stop()


out = Output()
AsJson = Annotated[bool, typer.Option("--json", help="Never ask; print one JSON value.", callback=out.use_json)]
AgentPath = Annotated[str, typer.Argument(metavar="AGENT", help="A contract file, or its folder.")]
