"""`uzda serve`, and the tokens that let callers in."""

import asyncio
import re
import sys
from importlib.util import find_spec
from typing import Annotated
from urllib.parse import urlsplit

import typer

from uzda.cli.output import AsJson, out
from uzda.cli.running import ModelSpec, load
from uzda.journal.store import open_store
from uzda.terminal.account import when
from uzda.terminal.asking import wait_for
from uzda.terminal.text import write
from uzda.types import UsageError

app = typer.Typer(help="Make, list and revoke the tokens of `uzda serve`.", no_args_is_help=True)


def serve(
    agents: Annotated[list[str], typer.Argument(metavar="AGENT...", help="Contract files, or their folders.")],
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    name: Annotated[list[str] | None, typer.Option(metavar="HOST", help="A name that callers reach it by.")] = None,
    url: Annotated[str | None, typer.Option(help="Its address behind a proxy, for links. It is a --name too.")] = None,
    model: ModelSpec = None,
    most: Annotated[int, typer.Option(min=1, help="Runs at work at once. One caller gets a tenth.")] = 2000,
    rate: Annotated[int, typer.Option(min=1, help="Requests of one caller in a minute.")] = 600,
    grace: Annotated[int, typer.Option(min=0, help="Seconds for runs to finish after SIGTERM.")] = 25,
    issuer: Annotated[str | None, typer.Option(metavar="URL", help="An OIDC provider whose JWTs count.")] = None,
    audience: Annotated[str | None, typer.Option(help="What those must have in `aud`.")] = None,
    roles_claim: Annotated[str, typer.Option(help="Where they have roles, such as realm_access.roles.")] = "roles",
) -> None:
    """Serve agents over HTTP, and carry on their runs that were broken off or fall due."""
    if not all(map(find_spec, ("fastapi", "uvicorn", "jwt", "prometheus_client"))):
        raise UsageError('The server needs an extra: pip install "uzda[server]"')
    if bool(issuer) != bool(audience):
        raise UsageError("Give both --issuer and --audience, or a token for any other service would count here.")
    if url and not re.fullmatch(r"https?://[^/?#@\s]+/?", url):
        raise UsageError("Give --url as https://HOST, with no path.")
    from uzda.server import app as server
    from uzda.server import tokens
    from uzda.server.floor import Floor
    from uzda.server.oidc import Provider

    async def work() -> None:
        floor = Floor([load(it, model) for it in agents], most, rate, grace)
        provider = Provider(issuer, audience, roles_claim) if issuer and audience else None
        await server.prepare(floor, provider)
        with server.listen(host, port) as socket:
            address = f"http://{f'[{host}]' if ':' in host else host}:{socket.getsockname()[1]}"
            floor.url = (url or re.sub(r"//(0\.0\.0\.0|\[::\]):", "//localhost:", address)).rstrip("/")
            door = server.application(floor, provider, [host, *(name or ()), urlsplit(floor.url).hostname or ""])
            lines = [f"Serving {', '.join(floor.agents)} at {address}"]
            if not provider and not any(it.action == "token" for it in await floor.store.notices(None)):
                token = await tokens.create(floor.store, "owner", [tokens.OPERATOR], 86400)
                lines += ["Sign in as an operator, for a day. `uzda token create` makes other tokens."]
                lines += [f"{floor.url}/#token={token}"]
            write("\n".join(lines))
            await server.serve(floor, door, socket)

    asyncio.run(work())


@app.command()
def create(
    user: Annotated[str, typer.Argument(help="Whom it stands for.")],
    role: Annotated[list[str] | None, typer.Option(help="May be repeated. `operator` sees all, and decides.")] = None,
    days: Annotated[int | None, typer.Option(min=1, max=36500, help="How long it lasts. Default: for ever.")] = None,
) -> None:
    """Print a new token. It cannot be shown again."""
    from uzda.server import tokens

    print(wait_for(tokens.create(open_store(), user, role or (), days and days * 86400)))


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


COMMANDS = (serve,)
