"""The public face: an agent is a contract with its tools, a model and a store."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, get_args

from uzda.binding import Binding
from uzda.binding.cast import Cast, check_model
from uzda.contract.source import Source
from uzda.data import clean, explain, plain
from uzda.journal.events import Event, Resumed, Said, Started, Verdict
from uzda.journal.journal import Busy, Journal, Watch, no_such_run, own, read
from uzda.journal.ledger import Ledger
from uzda.journal.store import Store, open_store
from uzda.models.base import Model
from uzda.patterns.conversation import converse
from uzda.run import desk, retention
from uzda.run.attachments import File, attachments
from uzda.run.claims import digest
from uzda.run.driver import drive
from uzda.run.fork import branch
from uzda.run.result import Result
from uzda.run.run import Run
from uzda.run.terms import Terms
from uzda.types import Ceiling, Json, Request, Status, UsageError, check_caller, suggest

if TYPE_CHECKING:
    from uzda.knowledge.library import Library
    from uzda.memory.memories import Memories
    from uzda.run.replay import Replay

MAX_TEXT = 1_000_000


class Agent:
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

    def _set_up(self, binding: Binding, model: Any, store: str | Path | None, deps: Any) -> None:
        self.binding, self.name = binding, binding.terms.contract.name
        check_model(model)
        binding.model, binding.deps, self._location = model, deps, store
        self._swept = 0.0
        self._earlier: dict[str, Terms] = {}
        # Another process can carry a run on only if the file tells it everything.
        whole = binding.source.path and deps is None and isinstance(model, str | None)
        self._path = str(binding.source.path.resolve()) if binding.source.path and whole else None

    @property
    def store(self) -> Store:
        self._store = open_store(self._location)  # held, so that it stays open between calls
        return self._store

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
        key: str | None = None,
        untrusted: bool = False,
        attach: Iterable[File] = (),
        max_level: Ceiling | None = None,
        watch: Watch | None = None,
    ) -> Result:
        """Starts a run, or with `run` goes on with that conversation, and works until it stops or must wait.

        A start that is repeated under the same `key` and `user` does nothing, and gives the first run as it stands.
        """
        if not isinstance(text, str) or len(text) > MAX_TEXT or clean(text) != text:
            raise UsageError(f"The message must be UTF-8 text of at most {MAX_TEXT:,} characters.")
        roles = check_caller(user, roles, team)
        if max_level not in (None, *get_args(Ceiling)):
            raise UsageError(f"Unknown ceiling '{max_level}'. {suggest(max_level, get_args(Ceiling))}")
        said = Said(text, self._inputs(inputs, first=run is None), untrusted, attachments(attach), roles)
        if key is not None and (run is not None or not isinstance(key, str) or not key or clean(key) != key):
            raise UsageError("A `key` is a text, and is only for the start of a run.")
        store, id = self.store, run
        if id is None:
            id = digest(self.name, user, key)[:24] if key else secrets.token_hex(6)
        if key and await store.events(id):
            return self._result(desk.repeated(await read(store, id), said, team))
        async with own(store, id, watch, patience=inf if key else 0) as journal:
            ledger = journal.ledger
            if key and ledger.events:  # it has begun meanwhile
                return self._result(desk.repeated(ledger, said, team))
            self.binding.cover(journal)
            if run is None:
                await self._expire()
                await self._cast(None).check(said.files)
                await self.binding.prepare(user, roles, team)
                await store.keep(self.binding.digest, self.binding.stored)
                journal.record(self._start(user, max_level or "act", team))
                journal.record(said)
            else:
                self._check_mine(ledger)
                desk.check_speaker(ledger, user, max_level, team)
                await self.binding.prepare(user, roles, ledger.started.team)
                await self._cast(ledger.started.model).check(said.files)
                if (
                    ledger.status == "waiting"
                    and ledger.due
                    and all(it.expired and it.by != "user" for it in ledger.open_requests())
                ):
                    await self._carry_on(journal)  # nothing holds the last turn up any more
                await desk.speak(journal, said)
            return await self._carry_on(journal)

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
        await self._cast(ledger.started.model).check()
        await desk.settle(store, request, verdict, by=by, roles=roles, text=text, args=args, terms=self.binding.terms)
        async with own(store, ledger.run, watch, patience=inf) as journal:
            return await self._carry_on(journal)

    async def resume(self, run: str, *, watch: Watch | None = None) -> Result:
        """Carries on a run that failed, was interrupted, or has been answered from elsewhere."""
        async with own(self.store, run, watch) as journal:
            return await self._carry_on(journal)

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
            await self._cast(started.model).check()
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
        return [
            await self.result(run) for run in await self.store.runs(statuses=statuses, agent=self.name, limit=limit)
        ]

    async def inbox(self) -> list[Request]:
        return [request for request in await desk.inbox(self.store, self.name) if not request.expired]

    # Wiring

    async def _expire(self) -> None:
        """A little at a time, so that nobody waits long for it. `uzda purge` does it all."""
        if self.binding.keep and time.time() > self._swept + 60:
            self._swept = time.time()
            await retention.expire(self.store, self.name, self.binding.keep, most=50)

    def _cast(self, begun_with: str | None) -> Cast:
        return Cast(self.binding, begun_with)

    def _run_of(self, journal: Journal, terms: Terms) -> Run:
        return Run(journal, terms, self._cast(journal.ledger.started.model))

    def _start(self, user: str | None, ceiling: Ceiling, team: str | None) -> Started:
        return Started(self.name, self.binding.digest, self._path, user, ceiling, Cast(self.binding).override(), team)

    async def _carry_on(self, journal: Journal, *, always: bool = False) -> Result:
        ledger = journal.ledger
        self._check_mine(ledger)
        self.binding.cover(journal)
        if always or ledger.due:
            terms = await self._terms_of(ledger.started.contract, journal.store)
            await drive(self._run_of(journal, terms), converse, self.binding.mask)
        else:
            await journal.commit()
        return self._result(ledger)

    def _check_mine(self, ledger: Ledger) -> None:
        if not ledger.events:
            raise no_such_run(self.store, ledger.run)
        started = ledger.started
        if started.agent != self.name and (self._path is None or started.path != self._path):
            raise UsageError(f"Run {ledger.run} belongs to the agent '{started.agent}', not to '{self.name}'.")

    def _inputs(self, inputs: Any, *, first: bool) -> Json:
        shape = self.binding.terms.contract.inputs
        if not shape:
            if inputs:
                raise UsageError("The contract declares no `inputs`, so none can be given.")
            return None
        try:
            return shape.fit({} if inputs is None else plain(inputs))
        except ValueError as error:
            if inputs is None and not (first and shape.whole):
                return None
            raise UsageError(f"The inputs do not fit the contract: {explain(error)}.") from None

    async def _terms_of(self, digest: str, store: Store) -> Terms:
        if digest == self.binding.digest:
            return self.binding.terms
        if digest not in self._earlier:
            self._earlier[digest] = self.binding.earlier(await store.contract(digest))
        return self._earlier[digest]

    def _result(self, ledger: Ledger) -> Result:
        return Result(ledger, self.binding.python.models.get("output"))
