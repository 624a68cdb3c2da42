"""`uzda new`: a working agent to begin from."""

import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from uzda.cli.output import AsJson, out
from uzda.terminal.text import write
from uzda.types import UsageError, suggest

TEMPLATES = Path(__file__).parents[1] / "templates"


def new(
    template: Annotated[str | None, typer.Argument(help="Without it, they are listed.")] = None,
    folder: Annotated[Path | None, typer.Argument(help="A new or empty one. Default: the template's name.")] = None,
    json: AsJson = False,
) -> None:
    """Copy a working agent, with its tools, sample data and cases."""
    about = {it.parent.name: it.read_text("utf-8").splitlines()[2] for it in sorted(TEMPLATES.glob("*/README.md"))}
    if template is None:
        if json:
            return out.value([{"name": name, "about": line} for name, line in about.items()])
        for name, line in about.items():
            write((f"{name:12}", "bold"), line, to=sys.stdout)
        return None
    if template not in about:
        raise UsageError(f"There is no template '{template}'. {suggest(template, about)}")
    folder = folder or Path(template)
    try:
        if folder.exists() and any(folder.iterdir()):
            raise UsageError(f"{folder} is not empty. Name a new folder.")
        for path in (it for it in (TEMPLATES / template).rglob("*") if it.is_file() and "__pycache__" not in it.parts):
            (copy := folder / path.relative_to(TEMPLATES / template)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)  # without its mode, as an installed package may be read-only
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror}.") from None
    if json:
        return out.value({"template": template, "folder": str(folder)})
    write(f"Made {folder}. Read {folder / 'README.md'}, then try `uzda eval {folder}`.", to=sys.stdout)


COMMANDS = (new,)
