"""The public face: an agent is a contract with its tools, a model and a store."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from math import inf, isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, get_args

from uzda.binding import Binding
from uzda.contract.source import Source
from uzda.data import clean, leaves, plain
from uzda.host import Host
from uzda.journal.events import Event, Resumed, Said, Verdict
from uzda.journal.journal import Busy, Watch, own, read, read_many
from uzda.models.base import Model
from uzda.patterns.conversation import converse
from uzda.run import desk
from uzda.run.attachments import File, attachments
from uzda.run.claims import digest
from uzda.run.fork import branch
from uzda.run.messages import Speaker
from uzda.run.result import Result
from uzda.types import Args, Ceiling, Request, Status, ToolCall, UsageError, check_caller, suggest

if TYPE_CHECKING:
    from uzda.knowledge.library import Library
    from uzda.memory.memories import Memories
    from uzda.run.replay import Replay

MAX_TEXT = 1_000_000


class Agent(Host):
    """Takes the fields of a contract as keywords. `Agent.load` reads them from a file."""

    def __init__(
        self,
        *,
        model: Model | str | list[Any] | dict[str, Any] | None = None,
        store: str | Path | None = None,
        deps: Any = None,
        **fields: Any,
    ) -> None:
        named = isinstance(model, str | list | dict)
        self._set_up(
            Binding.of(fields | ({"model": model} if named else {}), store), None if named else model, store, deps
        )

    @classmethod
    def load(
        cls, path: str | Path, *, model: Model | str | None = None, store: str | Path | None = None, deps: Any = None
    ) -> Self:
        """Reads a contract file, or the `agent.yaml` in a folder. `model` overrides the contract's."""
        agent = cls.__new__(cls)
        agent._set_up(Binding(Source.read(path), store), model, store, deps)
        return agent

    @property
    def knowledge(self) -> "Library":
        if not self.binding.library:
            raise UsageError(f"The contract of '{self.name}' has no `knowledge`. Add `knowledge: {{paths: [docs]}}`.")
        return self.binding.library

    @property
    def memory(self) -> "Memories":
        if not self.binding.memories:
            raise UsageError(f"The contract of '{self.name}' has no `memory`. Add `memory: true`.")
        return self.binding.memories

    # Talking to it

    async def run(
        self,
        text: str = "",
        *,
        user: str | None = None,
        roles: Iterable[str] = (),
        team: str | None = None,
        inputs: Any = None,
        run: str | None = None,
        thread: str | None = None,
        key: str | None = None,
        via: str = "",
        untrusted: bool = False,
        secret: bool = False,
        attach: Iterable[File] = (),
        call: ToolCall | None = None,
        max_level: Ceiling | None = None,
        watch: Watch | None = None,
    ) -> Result:
        """Starts a run, or with `run` goes on with that conversation, and works until it stops or must wait.

        `thread` is the caller's own name for a conversation, which begins when the name is first used. A message
        that is repeated under the same `key` does nothing, and gives its run as it stands.
        """
        if not isinstance(text, str) or len(text) > MAX_TEXT or clean(text) != text:
            raise UsageError(f"The message must be UTF-8 text of at most {MAX_TEXT:,} characters.")
        roles = check_caller(user, roles, team)
        if max_level not in (None, *get_args(Ceiling)):
            raise UsageError(f"Unknown ceiling '{max_level}'. {suggest(max_level, get_args(Ceiling))}")
        for name, given in (("key", key), ("thread", thread), ("via", via or None)):
            if given is not None and not (isinstance(given, str) and given and clean(given) == given):
                raise UsageError(f"A `{name}` is a text, and not an empty one.")
        if run is not None and thread:
            raise UsageError("Name a conversation by `run` or by `thread`, not by both.")
        if call:
            if not all(
                isfinite(it) for it in leaves(call.args) if isinstance(it, float | Decimal)
            ):  # or it would be null
                raise UsageError("The arguments are not valid: a number is out of range.")
            call = ToolCall("", clean(call.name), args if isinstance(args := plain(call.args), dict) else {"": args})
        named = self.key(key, user, via) if key else ""
        said = Said(text, self._inputs(inputs), untrusted, attachments(attach), roles, named, via, call, secret)
        id = run if run is not None else self.thread(thread, user) if thread else named or secrets.token_hex(6)
        return await self._take(id, said, Speaker(user, team, max_level), watch, may_start=run is None)

    def key(self, key: str, user: str | None = None, via: str = "") -> str:
        """What the journal keeps of a `key`. It is also the id of a run that begins with that message."""
        return digest(self.name, user, key, *filter(None, [via]))[:24]

    def thread(self, name: str, user: str | None = None) -> str:
        """The id that the run of this `thread` has, or will have."""
        return digest(self.name, user, [name])[:24]

    async def call(self, tool: str, args: Args, **options: Any) -> Result:
        """One call through the gate and no model, for an agent built on something else. It takes `run`'s options.

        The output has `outcome`, and the `text` that a model should read. The same call again, straight after one
        that had to wait or was broken off, gives that call's end and does nothing twice.
        """
        if not isinstance(tool, str) or not isinstance(args, dict):
            raise UsageError("A call is the name of a tool, and its arguments as a mapping.")
        return await self.run(**options, call=ToolCall("", tool, args))

    def run_sync(self, text: str = "", **options: Any) -> Result:
        """`run` for code without an event loop. On a terminal, it asks in place where the run would wait."""
        from uzda.terminal.asking import attend, interactive, wait_for

        result = wait_for(self.run(text, **options))
        return attend(self, result, watch=options.get("watch")) if interactive() else result

    async def stream(self, text: str = "", **options: Any) -> AsyncIterator[Event]:
        """`run`, as its events and the pieces of each reply. The last event is an `Ended`."""
        events: asyncio.Queue[Event | None] = asyncio.Queue()
        task = asyncio.create_task(self.run(text, **options, watch=events.put_nowait))
        task.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while event := await events.get():
                yield event
            await task
        finally:
            task.cancel()
            await asyncio.wait([task])

    # Deciding for it

    async def approve(self, request: str, *, args: dict[str, Any] | None = None, **who: Any) -> Result:
        """Approves, with `args` changed if given. `by` and `roles` say who; without them, the store's owner does."""
        return await self.settle(request, "approved", args=args, **who)

    async def reject(self, request: str, why: str = "", **who: Any) -> Result:
        return await self.settle(request, "rejected", text=why, **who)

    async def answer(self, request: str, text: str, **who: Any) -> Result:
        return await self.settle(request, "answered", text=text, **who)

    async def settle(
        self,
        request: str,
        verdict: Verdict,
        *,
        text: str = "",
        args: dict[str, Any] | None = None,
        by: str | None = None,
        roles: Sequence[str] = (),
        watch: Watch | None = None,
    ) -> Result:
        store = self.store
        ledger, _ = await desk.find(store, request)
        self._check_mine(ledger)
        await self._check_model(ledger.started.model, ledger.said[-1])
        await desk.settle(store, request, verdict, by=by, roles=roles, text=text, args=args, terms=self.binding.terms)
        async with own(store, ledger.run, watch, patience=inf) as journal:
            return await self._carry_on(journal)

    async def resume(self, run: str, *, watch: Watch | None = None) -> Result:
        """Carries on a run that failed, was interrupted, or has been answered from elsewhere."""
        async with own(self.store, run, watch) as journal:
            return await self._go_on(journal)

    async def wake(self) -> list[Result]:
        """Carries on this agent's runs whose sleep is over, or whose requests have been answered or have expired."""
        woken = []
        for run in await desk.due_runs(self.store, self.name):
            with suppress(Busy):
                woken.append(await self.resume(run))
        return woken

    async def cancel(self, run: str, *, by: str | None = None) -> Result:
        await desk.call_off(self.store, run, by)
        return self._result(await desk.deliver(self.store, run))

    async def undo(self, run: str, *, by: str | None = None, watch: Watch | None = None) -> Result:
        """Cancels the run and takes its effects back, newest first."""
        self._check_mine(await read(self.store, run))
        await desk.call_off(self.store, run, by, undo=True)
        async with own(self.store, run, watch, patience=inf) as journal:
            return await self._carry_on(journal, always=True)

    async def replay(self, run: str) -> "Replay":
        """Runs a stored run again under this agent, with no model, tool or person, and says if it goes the same way."""
        from uzda.run.replay import play

        return await play(await read(self.store, run), self.binding.terms, converse)

    async def fork(self, run: str, at: str = "1", *, live: bool = False, watch: Watch | None = None) -> Result:
        """A new run of this agent, which takes over from a stored one just before the step `at`. It is a dry run."""
        past = await read(self.store, run)
        if live and past.status not in ("done", "stopped", "cancelled"):
            raise UsageError(f"Run {run} may still go on, and a live fork could do the same twice. Cancel it first.")
        async with own(self.store, secrets.token_hex(6), watch) as journal:
            fork, events = branch(past, str(at), journal.ledger.run)
            old = past.started
            started = self._start(old.user, old.ceiling if live or old.ceiling == "analyse" else "decide", old.team)
            started.model, started.fork = started.model or (old.model if old.agent == self.name else None), fork
            await self._check_model(started.model, past.said[-1])
            await self.binding.prepare(old.user, past.roles, old.team)
            await self.store.keep(self.binding.digest, self.binding.stored)
            journal.watch = None  # what it inherits is not news
            for event in [started, *events, Resumed()]:
                journal.record(event)
            await journal.commit()
            journal.watch = watch
            return await self._carry_on(journal)

    async def result(self, run: str) -> Result:
        return self._result(await read(self.store, run))

    async def runs(self, *statuses: Status, limit: int = 100) -> list[Result]:
        """This agent's newest runs. One that is `waiting` with no requests has been answered, and needs `resume`."""
        runs = await self.store.runs(statuses=statuses, agent=self.name, limit=limit)
        return [self._result(it) async for it in read_many(self.store, runs)]

    async def inbox(self) -> list[Request]:
        return [request for request in await desk.inbox(self.store, self.name) if not request.expired]
