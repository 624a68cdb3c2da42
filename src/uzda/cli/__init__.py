"""The `uzda` command."""

import sys

import typer

from uzda.cli import auditing, looking, running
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
for module in (running, looking, auditing):
    for command in module.COMMANDS:
        app.command()(command)


def main() -> None:
    try:
        app(prog_name="uzda")
    except UzdaError as error:
        out.fail(str(error))
        sys.exit(2 if isinstance(error, UsageError) else 1)
