"""The commands that carry a run on."""

import sys
from collections.abc import Callable, Coroutine
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from uzda.cli.output import AgentPath, AsJson, out
from uzda.journal.events import Verdict
from uzda.journal.journal import Busy, read
from uzda.journal.store import open_store
from uzda.run import desk
from uzda.run.result import Result
from uzda.terminal.account import Account
from uzda.terminal.asking import attend, interactive, parse_json, wait_for
from uzda.terminal.text import write
from uzda.types import Ceiling, UsageError

if TYPE_CHECKING:
    from uzda.agent import Agent

User = Annotated[str | None, typer.Option(metavar="ID", help="Who the agent is talking to.")]
UserRoles = Annotated[list[str] | None, typer.Option("--role", metavar="ROLE", help="A role that the user has.")]
Team = Annotated[str | None, typer.Option(metavar="NAME", help="The team whose memory is used too.")]
Inputs = Annotated[str | None, typer.Option("--input", metavar="JSON", help="The contract's structured inputs.")]
ModelSpec = Annotated[str | None, typer.Option(metavar="SPEC", help="Such as openai:NAME or local.")]
MaxLevel = Annotated[Ceiling | None, typer.Option(help="A ceiling on authority. `decide` is a dry run.")]
Continue = Annotated[str | None, typer.Option("--continue", metavar="RUN", help="Go on with this conversation.")]
Other = Annotated[str | None, typer.Option("--agent", metavar="AGENT", help="Another contract than the run's.")]
By = Annotated[str | None, typer.Option("--as", metavar="ID", help="Who decides. Default: the store's owner.")]
Roles = Annotated[list[str] | None, typer.Option("--role", metavar="ROLE", help="A role that they have.")]


def load(path: str, model: str | None = None) -> "Agent":
    from uzda.agent import Agent

    return Agent.load(path, model=model)


def _carry(agent: "Agent", work: Callable[..., Coroutine[Any, Any, Result]]) -> tuple[Result, int]:
    """Does `work` in view of the person, asks what can be asked in place, and reports."""
    account = Account()
    asks = interactive() and not out.json

    def watch(event: Any) -> None:
        account.run = event.run
        if not out.json:
            account(event)

    try:
        result = wait_for(work(watch=watch))
        if asks:
            result = attend(agent, result, watch=watch)
    except KeyboardInterrupt:
        if not account.run:
            raise
        result = wait_for(agent.result(account.run))
    return result, out.result(result, account, asked=asks)


def run(
    agent: AgentPath,
    text: Annotated[str, typer.Argument(help="The user's message; - reads it from standard input.")] = "",
    inputs: Inputs = None,
    user: User = None,
    roles: UserRoles = None,
    team: Team = None,
    untrusted: Annotated[bool, typer.Option("--untrusted", help="The text is not the user's own.")] = False,
    attach: Annotated[list[str] | None, typer.Option(metavar="FILE", help="An image, a PDF or a text file.")] = None,
    model: ModelSpec = None,
    max_level: MaxLevel = None,
    run: Continue = None,
    json: AsJson = False,
) -> NoReturn:
    """Give an agent a message, and let it work until it is done or must wait."""
    loaded = load(agent, model)
    given = None if inputs is None else parse_json(inputs, "--input")
    text = sys.stdin.buffer.read().decode("utf-8-sig", "surrogateescape") if text == "-" else text
    work = partial(loaded.run, text, user=user, inputs=given, run=run, untrusted=untrusted, max_level=max_level)
    raise typer.Exit(_carry(loaded, partial(work, attach=attach or (), roles=roles or (), team=team))[1])


def chat(
    agent: AgentPath,
    inputs: Inputs = None,
    user: User = None,
    roles: UserRoles = None,
    team: Team = None,
    model: ModelSpec = None,
    max_level: MaxLevel = None,
    run: Continue = None,
) -> NoReturn:
    """Hold a conversation with an agent. /quit or Ctrl-D ends it."""
    loaded, code = load(agent, model), 0
    given = None if inputs is None else parse_json(inputs, "--input")
    if interactive():
        write((f"Talking to {loaded.name}. /quit or Ctrl-D ends the chat.", "dim"))
    while True:
        try:
            text = input("> " if interactive() else "").strip()
        except (EOFError, KeyboardInterrupt):
            text = "/quit"
        if text in ("/quit", "/exit"):
            raise typer.Exit(code)
        if text:
            work = partial(loaded.run, text, user=user, roles=roles or (), team=team, max_level=max_level)
            result, code = _carry(loaded, partial(work, inputs=given, run=run))
            if result.status in ("failed", "cancelled") or any(request.by != "user" for request in result.requests):
                write("The chat ends here, as the run cannot take another message now.")
                raise typer.Exit(code)
            run, given = result.run, None


def _agent_of(run: str, model: str | None) -> "Agent | None":
    path = wait_for(read(open_store(), run)).started.path
    return load(path, model) if path and Path(path).exists() else None


def _elsewhere(run: str, news: str) -> NoReturn:
    ledger = wait_for(desk.deliver(open_store(), run))
    if ledger.status not in ("done", "stopped", "cancelled"):
        where = (
            f"The contract {ledger.started.path} is gone" if ledger.started.path else "This agent exists only in Python"
        )
        write(f'{news}{where}, so the run goes on when its program calls agent.resume("{run}").')
    raise typer.Exit(out.result(Result(ledger)))


def _settle(request: str, verdict: Verdict, model: str | None, roles: list[str] | None, **more: Any) -> NoReturn:
    store = open_store()
    ledger, _ = wait_for(desk.find(store, request))
    if agent := _agent_of(ledger.run, model):
        raise typer.Exit(_carry(agent, partial(agent.settle, request, verdict, roles=roles or (), **more))[1])
    wait_for(desk.settle(store, request, verdict, roles=roles or (), **more))
    _elsewhere(ledger.run, "The decision is recorded. ")


def approve(
    request: str,
    args: Annotated[str | None, typer.Option(metavar="JSON", help="Arguments to change.")] = None,
    by: By = None,
    roles: Roles = None,
    model: ModelSpec = None,
    json: AsJson = False,
) -> NoReturn:
    """Approve a request, and carry its run on."""
    changes = None if args is None else parse_json(args, "--args")
    if args is not None and not isinstance(changes, dict):
        raise UsageError('--args must be a JSON object, such as {"amount": 50}.')
    _settle(request, "approved", model, roles, by=by, args=changes)


def reject(
    request: str,
    why: Annotated[str, typer.Option(metavar="TEXT", help="The model is told this.")] = "",
    by: By = None,
    roles: Roles = None,
    model: ModelSpec = None,
    json: AsJson = False,
) -> NoReturn:
    """Reject a request, and carry its run on."""
    _settle(request, "rejected", model, roles, by=by, text=why)


def answer(
    request: str, text: str, by: By = None, roles: Roles = None, model: ModelSpec = None, json: AsJson = False
) -> NoReturn:
    """Answer a question, a hand-over or a doubt, and carry its run on."""
    _settle(request, "answered", model, roles, by=by, text=text)


def resume(run: str, model: ModelSpec = None, json: AsJson = False) -> NoReturn:
    """Carry on a run that failed or was interrupted."""
    if agent := _agent_of(run, model):
        raise typer.Exit(_carry(agent, partial(agent.resume, run))[1])
    _elsewhere(run, "")


def wake(json: AsJson = False) -> None:
    """Carry on every run whose sleep is over, or whose requests are answered or expired. It suits cron."""
    woken, broken = [], False
    for id in wait_for(desk.due_runs(open_store())):
        try:
            if agent := _agent_of(id, None):
                woken.append(result := wait_for(agent.resume(id)))
                write(f"Run {id}: {result.status}.", to=sys.stderr if json else sys.stdout)
        except UsageError as error:  # one run's trouble must not hold up the rest
            write((f"Run {id}: {error}", "red"))
            broken = broken or not isinstance(error, Busy)
    if json:
        out.value([it.as_json() for it in woken])
    raise typer.Exit(broken or any(it.status == "failed" for it in woken))


def _for_again(run: str, agent: str | None, model: str | None) -> "Agent":
    if not (loaded := load(agent, model) if agent else _agent_of(run, model)):
        raise UsageError("This run's contract cannot be loaded from here. Name one with --agent, or use Python.")
    return loaded


def replay(run: str, agent: Other = None, json: AsJson = False) -> NoReturn:
    """Run a stored run again, offline, under today's contract and code. Exits 1 if it goes another way."""
    found = wait_for(_for_again(run, agent, None).replay(run))
    if json:
        out.value(found)
    elif found.same:
        write(f"Run {run} goes the same way, in all {found.steps} steps.", to=sys.stdout)
    else:
        write(f"Run {run} goes another way at step {found.step}.", to=sys.stdout)
        write(("Was: ", "bold"), found.was or "", to=sys.stdout, indent=2)
        write(("Now: ", "bold"), found.now or "", to=sys.stdout, indent=2)
    raise typer.Exit(0 if found.same else 1)


def fork(
    run: str,
    at: Annotated[str, typer.Option(metavar="STEP", help="The first step to take anew. See `show --steps`.")] = "1",
    agent: Other = None,
    model: ModelSpec = None,
    live: Annotated[bool, typer.Option("--live", help="Make effects. By default they are only recorded.")] = False,
    json: AsJson = False,
) -> NoReturn:
    """Branch a new run off a stored one, with another model or contract if you like."""
    loaded = _for_again(run, agent, model)
    raise typer.Exit(_carry(loaded, partial(loaded.fork, run, at, live=live))[1])


def cancel(run: str, by: By = None, json: AsJson = False) -> None:
    """Call a run off. A call that is under way ends first."""
    store = open_store()
    wait_for(desk.call_off(store, run, by))
    result = Result(wait_for(desk.deliver(store, run)))
    if result.status == "running":
        write("The run is in the middle of a call, and will stop after it.")
    out.result(result)


def undo(run: str, by: By = None, json: AsJson = False) -> NoReturn:
    """Cancel a run and take its effects back, newest first."""
    if agent := _agent_of(run, None):
        raise typer.Exit(_carry(agent, partial(agent.undo, run, by=by))[1])
    raise UsageError(f'This run\'s tools cannot be loaded from here. Call agent.undo("{run}") in its program.')


COMMANDS = (run, chat, approve, reject, answer, resume, wake, cancel, undo, replay, fork)
