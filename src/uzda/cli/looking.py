"""The commands that only read the store."""

import sys
from typing import Annotated

import typer

from uzda.cli.output import AsJson, out
from uzda.journal.journal import read, read_many
from uzda.journal.ledger import Ledger
from uzda.journal.store import open_store
from uzda.run import desk
from uzda.run.result import Result, request_json
from uzda.terminal.account import STATUS_COLOURS, Account, present, when
from uzda.terminal.asking import wait_for
from uzda.terminal.text import brief, write
from uzda.types import Status

PAGE = 20


def runs(
    status: Annotated[Status | None, typer.Option(help="Only runs with this status.")] = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="Only this agent's runs.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, max=10**9, help=f"Default: {PAGE}, or all with --json.")] = None,
    json: AsJson = False,
) -> None:
    """List runs, newest first."""
    store, most = open_store(), limit or (-1 if json else PAGE)

    async def tell() -> None:
        ids = await store.runs(statuses=[status] if status else (), agent=agent, limit=most)
        if json:
            return out.value([Result(it).as_json() async for it in read_many(store, ids)])
        async for ledger in read_many(store, ids):
            _list(ledger)
        if not ids:
            write((f"There are no such runs in {store}.", "dim"))
        elif len(ids) == most:
            write((f"These are the newest {most}; --limit shows more.", "dim"))

    wait_for(tell())


def _list(ledger: Ledger) -> None:
    started, status = ledger.started, (f"{ledger.status:9}", STATUS_COLOURS.get(ledger.status, "red"))
    about = f"  {started.agent}  {started.user or '-'}  {brief(ledger.said[0].text, 60)}"
    write(f"{ledger.run}  ", (f"{when(started.at)}  ", "dim"), status, about, to=sys.stdout)


def show(
    run: str,
    steps: Annotated[bool, typer.Option("--steps", help="Name the steps, for `fork`.")] = False,
    json: AsJson = False,
) -> None:
    """Tell what happened in a run, and why."""
    result = Result(wait_for(read(open_store(), run)))
    if json:
        return out.value(result.as_json() | {"events": result.events})
    account, used = Account(full=True, steps=steps), result.usage
    for event in result.events:
        account(event)
    cost = "" if used.cost is None else f", ${used.cost:.4f}"
    usage = f"Model replies: {used.steps}; tokens: {used.input_tokens} in, {used.output_tokens} out{cost}."
    idle = result.status == "waiting" and not result.requests
    state = (
        "has been answered, and waits to be resumed" if idle else f"is {result.status}".replace("is failed", "failed")
    )
    state = f"sleeps until {when(result.wakes)}" if result.wakes and idle else state
    write(f"\nThe run {state}. ", (usage, "dim"), to=sys.stdout)


def inbox(json: AsJson = False) -> None:
    """List the requests that wait for a person."""
    requests = wait_for(desk.inbox(open_store()))
    live = [request for request in requests if not request.expired]
    if json:
        return out.value([request_json(request) for request in live])
    for request in live:
        present(request, full=True)
    for request in requests:
        if request.expired:
            write((f"{request.id} has expired. `uzda resume {request.run}` carries its run on.", "dim"))
    if not requests:
        write(("Nothing waits for a person.", "dim"))


def schema(markdown: Annotated[bool, typer.Option("--markdown", help="As a reference to read.")] = False) -> None:
    """Print the JSON Schema of a contract, for editors."""
    import msgspec

    from uzda.binding.tools import contract_schema
    from uzda.contract.reference import page
    from uzda.data import encode

    schema = contract_schema()
    print(page(schema) if markdown else msgspec.json.format(encode(schema)).decode())


COMMANDS = (runs, show, inbox, schema)
