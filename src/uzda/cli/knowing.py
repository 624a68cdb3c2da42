"""The commands for an agent's documents."""

import sys
from typing import Annotated

import typer

from uzda.cli.output import AgentPath, AsJson, out, progress_bar
from uzda.cli.running import User, UserRoles, load
from uzda.terminal.account import when
from uzda.terminal.asking import wait_for
from uzda.terminal.text import write
from uzda.types import UsageError


def index(
    agent: AgentPath,
    versions: Annotated[str | None, typer.Option(metavar="FILE", help="Print the kept versions of a file.")] = None,
    json: AsJson = False,
) -> None:
    """Take in an agent's new and changed documents, and drop the deleted."""
    library = load(agent).knowledge
    if versions:
        found = wait_for(library.versions(versions))
        for it in () if json else found:
            write((f"Version {it.number}, {when(it.at)}", "bold"), to=sys.stdout)
            write(it.text, to=sys.stdout, indent=2)
        return out.value(found) if json else None
    with progress_bar("Files") as progress:
        report = wait_for(library.index(progress))
    if json:
        return out.value(report)
    for lead, colour, notes in (("Skipped", "red", report.skipped), ("Partly read", "yellow", report.warnings)):
        for file, why in notes.items():
            write((f"{lead} ", colour), f"{file}: {why}", to=sys.stdout)
    counts = f"Added: {len(report.added)}. Changed: {len(report.changed)}. Removed: {len(report.removed)}."
    held = f"Documents: {report.documents:,}. Chunks: {report.chunks:,}."
    write(f"{counts} Skipped: {len(report.skipped)}. {held}", to=sys.stdout)


def search(
    agent: AgentPath,
    query: str,
    user: User = None,
    roles: UserRoles = None,
    where: Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="A filter on metadata.")] = None,
    limit: Annotated[int | None, typer.Option(help="Default: the contract's `results`.")] = None,
    json: AsJson = False,
) -> None:
    """Search an agent's documents as it would for this user."""
    filters: dict[str, list[str]] = {}
    for key, sign, value in (it.partition("=") for it in where or ()):
        if not sign:
            raise UsageError(f"--where takes KEY=VALUE, such as type=pdf, and not '{key}'.")
        filters.setdefault(key.strip(), []).append(value.strip())
    found = wait_for(load(agent).knowledge.search(query, user=user, roles=roles or (), where=filters, limit=limit))
    if json:
        return out.value(found)
    for passage in found:
        write((passage.source, "bold"), (passage.heading and f"  {passage.heading}", "dim"), to=sys.stdout)
        for line in passage.text.splitlines():
            write(f"  {line}".rstrip(), to=sys.stdout)
    if not found:
        write("Nothing relevant was found.", to=sys.stdout)


COMMANDS = (index, search)
