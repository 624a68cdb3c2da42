"""`uzda serve` and `uzda worker`, the tokens that let callers in, and the move to PostgreSQL."""

import asyncio
import re
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

import typer

from uzda.cli.output import AsJson, out
from uzda.cli.running import ModelSpec, load
from uzda.journal.store import locate, open_store
from uzda.terminal.account import when
from uzda.terminal.asking import wait_for
from uzda.terminal.text import write
from uzda.types import UsageError

if TYPE_CHECKING:
    from uzda.server.floor import Floor

app = typer.Typer(help="Make, list and revoke the tokens of `uzda serve`.", no_args_is_help=True)


Agents = Annotated[list[str], typer.Argument(metavar="AGENT...", help="Contract files, or their folders.")]
Url = Annotated[str | None, typer.Option(envvar="UZDA_URL", help="Where people reach the server, for links.")]
Most = Annotated[int, typer.Option(min=1, help="Runs at work at once. One caller gets a tenth.")]
Grace = Annotated[int, typer.Option(min=0, help="Seconds for runs to finish after SIGTERM.")]
_RATE = 600


async def _floor(agents: list[str], model: str | None, url: str | None, *limits: int, works: bool = True) -> "Floor":
    if not all(map(find_spec, ("fastapi", "uvicorn", "jwt", "prometheus_client", "standardwebhooks"))):
        raise UsageError('The server needs an extra: pip install "uzda[server]"')
    if url and not re.fullmatch(r"https?://[^/?#@\s]+/?", url):
        raise UsageError("Give --url as https://HOST, with no path.")
    from uzda.server.shift import prepare
    from uzda.server.solo import Solo

    loaded, (most, rate, grace) = [load(it, model) for it in agents], limits
    if loaded[0].store.pool:
        from uzda.workers.cluster import Cluster

        floor: Floor = Cluster(loaded, most, rate, grace, works=works)
    elif works:
        floor = Solo(loaded, most, rate, grace)
    else:
        raise UsageError("--no-work leaves runs to workers, which takes UZDA_STORE=postgresql://…")
    floor.url = (url or "").rstrip("/")
    await prepare(floor)
    return floor


def serve(
    agents: Agents,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    name: Annotated[list[str] | None, typer.Option(metavar="HOST", help="A name that callers reach it by.")] = None,
    url: Url = None,
    model: ModelSpec = None,
    most: Most = 2000,
    rate: Annotated[int, typer.Option(min=1, help="Requests of one caller in a minute.")] = _RATE,
    grace: Grace = 25,
    works: Annotated[bool, typer.Option("--work/--no-work", help="On PostgreSQL: whether it is a worker too.")] = True,
    issuer: Annotated[str | None, typer.Option(metavar="URL", help="An OIDC provider whose JWTs count.")] = None,
    audience: Annotated[str | None, typer.Option(help="What those must have in `aud`.")] = None,
    roles_claim: Annotated[str, typer.Option(help="Where they have roles, such as realm_access.roles.")] = "roles",
) -> None:
    """Serve agents over HTTP, and carry on their runs that were broken off or fall due."""
    if bool(issuer) != bool(audience):
        raise UsageError("Give both --issuer and --audience, or a token for any other service would count here.")

    async def work() -> None:
        floor = await _floor(agents, model, url, most, rate, grace, works=works)
        from uzda.server import app as server
        from uzda.server import tokens
        from uzda.server.oidc import Provider

        if provider := Provider(issuer, audience, roles_claim) if issuer and audience else None:
            await provider.fetch()
        with server.listen(host, port) as socket:
            address = f"http://{f'[{host}]' if ':' in host else host}:{socket.getsockname()[1]}"
            floor.url = floor.url or re.sub(r"//(0\.0\.0\.0|\[::\]):", "//localhost:", address)
            door = server.application(floor, provider, [host, *(name or ()), urlsplit(floor.url).hostname or ""])
            lines = [f"Serving {', '.join(floor.agents)} at {address}"]
            if not provider and not any(it.action == "token" for it in await floor.store.notices(None)):
                token = await tokens.create(floor.store, "owner", [tokens.OPERATOR], 86400)
                lines += ["Sign in as an operator, for a day. `uzda token create` makes other tokens."]
                lines += [f"{floor.url}/#token={token}"]
            write("\n".join(lines))
            await server.serve(floor, door, socket)

    asyncio.run(work())


def worker(agents: Agents, url: Url = None, model: ModelSpec = None, most: Most = 2000, grace: Grace = 25) -> None:
    """Carry on the runs of these agents, and fire their triggers, with no HTTP."""

    async def work() -> None:
        floor = await _floor(agents, model, url, most, _RATE, grace)
        from uzda.server.shift import shift

        write(f"Working for {', '.join(floor.agents)} on {floor.store}")
        await shift(floor)

    asyncio.run(work())


def migrate(
    target: Annotated[str, typer.Argument(metavar="URL", help="An empty PostgreSQL database.")],
    source: Annotated[str | None, typer.Option("--from", metavar="FOLDER", help="Default: the present store.")] = None,
) -> None:
    """Move a SQLite store to PostgreSQL, waiting runs included. The old one can then only be read."""
    if not isinstance(folder := locate(source), Path) or isinstance(locate(target), Path):
        raise UsageError("Write `uzda migrate postgresql://USER@HOST/DATABASE --from FOLDER`.")
    from uzda.moving import move

    write(f"Runs moved: {wait_for(move(folder, target))}. Now set UZDA_STORE to the new address.", to=sys.stdout)


@app.command()
def create(
    user: Annotated[str, typer.Argument(help="Whom it stands for.")],
    role: Annotated[list[str] | None, typer.Option(help="May be repeated. `operator` sees all, and decides.")] = None,
    days: Annotated[int | None, typer.Option(min=1, max=36500, help="How long it lasts. Default: for ever.")] = None,
) -> None:
    """Print a new token. It cannot be shown again."""
    from uzda.server import tokens

    print(wait_for(tokens.create(open_store(), user, role or (), days and days * 86400)))
    if role and sys.stderr.isatty() and tokens.OPERATOR not in role:
        write(("To see the inbox and decide, they also need --role operator.", "dim"))


@app.command("list")
def list_(json: AsJson = False) -> None:
    """List the tokens, by their ids."""
    from uzda.server import tokens

    found = wait_for(tokens.listed(open_store()))
    if json:
        return out.value([{"id": it.id, "user": it.user, "roles": it.roles, "expires": it.expires} for it in found])
    for it in found:
        until = f"  until {when(it.expires)}" if it.expires else ""
        write((it.id, "bold"), f"  {it.user}  {', '.join(it.roles)}", (until, "dim"), to=sys.stdout)


@app.command()
def revoke(id: Annotated[str, typer.Argument(help="Its id, or the token itself.")]) -> None:
    """End a token at once."""
    from uzda.server import tokens

    write(f"The token of {wait_for(tokens.revoke(open_store(), id)).user} is revoked.", to=sys.stdout)


COMMANDS = serve, worker, migrate
