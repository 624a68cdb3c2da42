"""`uzda gate`: a contract's tools, for an agent that is built on something else."""

import os
import secrets
import sys
from importlib.util import find_spec
from typing import Annotated

import typer

from uzda.cli.output import AgentPath
from uzda.cli.running import Continue, Inputs, MaxLevel, User, UserRoles, load
from uzda.run.messages import Speaker
from uzda.terminal.asking import parse_json, wait_for
from uzda.terminal.text import write
from uzda.types import UsageError, check_caller


def gate(
    agent: AgentPath,
    user: User = None,
    roles: UserRoles = None,
    inputs: Inputs = None,
    run: Continue = None,
    untrusted: Annotated[bool, typer.Option("--untrusted", help="The caller reads outside text elsewhere.")] = False,
    max_level: MaxLevel = None,
    wait: Annotated[int, typer.Option(min=0, metavar="SECONDS", help="How long a call waits for a person.")] = 50,
) -> None:
    """Serve a contract's tools over MCP on stdio. Every call passes the gate, in one run."""
    if not find_spec("mcp"):
        raise UsageError('The gate needs an extra: pip install "uzda[mcp]"')
    # Before any of the user's code is loaded: whatever it prints, now or later, goes to standard error.
    wire = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    loaded, given = load(agent), None if inputs is None else parse_json(inputs, "--input")
    thread = secrets.token_hex(16) if run is None else None
    options = {"user": user, "roles": check_caller(user, roles or ()), "inputs": given, "run": run, "thread": thread}

    async def work() -> None:
        # A slip in the options is for the person who starts this, not for a model at its first call.
        await loaded.check_caller(Speaker(user, None, max_level), given, run)
        from uzda.server.protocols.mcp_stdio import serve

        write(f"The gate of {loaded.name} is open, as run {loaded.thread(thread, user) if thread else run}.")
        await serve(loaded, wire, wait, **options, untrusted=untrusted, max_level=max_level, via="gate")

    wait_for(work())


COMMANDS = (gate,)
