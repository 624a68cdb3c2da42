"""`uzda memory`: what an agent remembers, as a user sees it."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from uzda.cli.output import AgentPath, AsJson, out
from uzda.cli.running import Team, User, UserRoles, load
from uzda.terminal.account import when
from uzda.terminal.asking import wait_for
from uzda.terminal.text import write
from uzda.types import Kind

if TYPE_CHECKING:
    from uzda.memory.memories import Scope
    from uzda.memory.records import Memory

app = typer.Typer(help="List, search, edit and forget what an agent remembers.", no_args_is_help=True)
Whose = Annotated[str, typer.Option(metavar="ID", help="Whose memory.")]


def _scope(agent: str, user: str, roles: list[str] | None, team: str | None) -> "Scope":
    return load(agent).memory.of(user, roles=roles or (), team=team)


def _tell(memories: list["Memory"], lead: str = "") -> None:
    if out.json:
        return out.value(memories)
    for it in memories:
        notes = {
            it.state: it.state != "current",
            f"about {it.about}": it.about,
            f"by {it.by}": it.team,
            f"from run {it.run}": it.run,
            f"until {when(it.expires or 0)}": it.expires,
        }
        about = ", ".join([it.date, *(note for note, holds in notes.items() if holds)])
        marks = "  untrusted" * it.untrusted + "  secret" * it.secret
        write((f"{lead}{it.id}", "bold"), f"  {it.kind}  ", (about, "dim"), (marks, "yellow"), to=sys.stdout)
        write(it.text, to=sys.stdout, indent=2)
    if not memories:
        write(("There are no such memories.", "dim"))


@app.command("list")
def list_(agent: AgentPath, user: Whose, roles: UserRoles = None, team: Team = None, json: AsJson = False) -> None:
    """List the current memories, the oldest first."""
    _tell(wait_for(_scope(agent, user, roles, team).all()))


@app.command()
def search(
    agent: AgentPath,
    query: str,
    user: Whose,
    roles: UserRoles = None,
    team: Team = None,
    limit: int = 10,
    json: AsJson = False,
) -> None:
    """Show the nearest memories, the best first."""
    _tell(wait_for(_scope(agent, user, roles, team).search(query, limit=limit)))


@app.command()
def add(
    agent: AgentPath,
    text: str,
    user: Whose,
    roles: UserRoles = None,
    team: Team = None,
    kind: Kind = "fact",
    about: Annotated[str | None, typer.Option(help="What it is the one present value of.")] = None,
    keep: Annotated[str | None, typer.Option(metavar="TIME", help="How long it lasts, such as 30d.")] = None,
    json: AsJson = False,
) -> None:
    """Add a memory: the user's own or, with --team, the team's."""
    _tell([wait_for(_scope(agent, user, roles, team).add(text, kind=kind, about=about, keep=keep))])


@app.command()
def edit(
    agent: AgentPath,
    id: str,
    user: Whose,
    text: Annotated[str | None, typer.Argument()] = None,
    roles: UserRoles = None,
    team: Team = None,
    trust: Annotated[bool, typer.Option("--trust", help="Vouch for it, so that it exposes no run.")] = False,
    json: AsJson = False,
) -> None:
    """Change a memory's text. The old one stays in its history."""
    _tell([wait_for(_scope(agent, user, roles, team).edit(id, text, trust=trust))])


@app.command()
def history(
    agent: AgentPath, id: str, user: Whose, roles: UserRoles = None, team: Team = None, json: AsJson = False
) -> None:
    """Show what a memory has replaced."""
    _tell(wait_for(_scope(agent, user, roles, team).history(id)))


@app.command()
def forget(
    agent: AgentPath, id: str, user: Whose, roles: UserRoles = None, team: Team = None, json: AsJson = False
) -> None:
    """Delete a memory, its history, and the summaries that tell of it."""
    _tell(wait_for(_scope(agent, user, roles, team).forget(id)), "Forgot ")


@app.command()
def log(agent: AgentPath, user: User = None, team: Team = None, json: AsJson = False) -> None:
    """Show who read and wrote a user's or a team's memories."""
    entries = wait_for(load(agent).memory.log(user=user, team=team))
    if json:
        return out.value(entries)
    for it in entries:
        source = f"  in run {it.run}" if it.run else ""
        write((f"{when(it.at)}  ", "dim"), f"{it.user}  {it.action}  {' '.join(it.ids)}{source}", to=sys.stdout)
