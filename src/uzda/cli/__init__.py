"""The `uzda` command."""

import logging
import os
import sys
from typing import Annotated

import typer

from uzda.cli import (
    auditing,
    evaluating,
    gating,
    knowing,
    looking,
    measuring,
    memory,
    privacy,
    running,
    serving,
    starting,
)
from uzda.cli.output import out
from uzda.types import UsageError, UzdaError

app = typer.Typer(
    help="Run LLM agents under a written contract.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (starting, running, looking, auditing, evaluating, measuring, knowing, privacy, serving, gating):
    for command in module.COMMANDS:
        app.command()(command)
app.add_typer(memory.app, name="memory")
app.add_typer(serving.app, name="token")


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"uzda {version('uzda')}")
        raise typer.Exit


@app.callback()
def _options(version: Annotated[bool, typer.Option("--version", callback=_version, is_eager=True)] = False) -> None:
    handler, log = logging.StreamHandler(), logging.getLogger("uzda")
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False


def main() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        stream = getattr(sys, name) or open(os.devnull, mode)  # noqa: SIM115  # a closed one is None
        stream.reconfigure(errors="surrogateescape" if mode == "r" else "backslashreplace")  # type: ignore[union-attr]
        setattr(sys, name, stream)
    try:
        try:
            app(prog_name="uzda")
        finally:
            sys.stdout.flush()
    except UzdaError as error:
        out.fail(str(error))
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except OSError as error:  # of the output, as the store and the model report their own
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python would try again as it exits
        sys.exit(1 if isinstance(error, BrokenPipeError) else f"Cannot write the output: {error.strerror}.")
