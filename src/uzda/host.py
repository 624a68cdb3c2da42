"""How an agent takes a run in hand: starts it, gives it a message, and carries it on under the right terms."""

import time
from math import inf
from pathlib import Path
from typing import Any

from uzda.binding import Binding
from uzda.binding.cast import Cast, check_model
from uzda.data import explain, plain
from uzda.journal.events import Said, Started
from uzda.journal.journal import Journal, Watch, check_id, mask, no_such_run, own, read
from uzda.journal.ledger import Ledger
from uzda.journal.store import Store, open_store
from uzda.masking import environment
from uzda.patterns.conversation import converse
from uzda.run import messages, retention
from uzda.run.driver import drive
from uzda.run.messages import Speaker
from uzda.run.result import Result
from uzda.run.run import Run
from uzda.run.terms import Terms
from uzda.types import Ceiling, Json, UsageError


class Host:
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

    async def _take(self, id: str, said: Said, who: Speaker, watch: Watch | None, *, may_start: bool) -> Result:
        store, again = self.store, False
        status = (said.key or said.call) and await store.status(check_id(id))
        if status and (said.key or status == "running"):
            if await self._has_heard(past := await read(store, id), said, who):
                return self._result(past)
            again = messages.asks_again(past, said)  # the first may be at work now, and over by the time of our turn
        async with own(store, id, watch, patience=inf if said.key or said.call else 0) as journal:
            ledger = journal.ledger
            self.binding.cover(journal)
            if may_start and not ledger.events:
                await self._begin(journal, said, who)
            elif await self._has_heard(ledger, said, who):  # it has come in meanwhile
                return self._result(ledger)
            elif not (messages.asks_again(ledger, said) or (again and said.call == ledger.said[-1].call)):
                await self.binding.prepare(who.user, said.roles, ledger.started.team)
                await self._check_model(ledger.started.model, said)
                if messages.may_end_first(ledger, said):
                    await self._carry_on(journal)
                await messages.speak(journal, said)
            return await self._go_on(journal)

    async def check_caller(self, who: Speaker, inputs: Any, run: str | None) -> None:
        """Raises what a first message from them would."""
        if self._inputs(inputs) is None and run is None:
            self._default_inputs()
        if run is not None:
            self._check_mine(ledger := await read(self.store, run))
            messages.check_speaker(ledger, who)

    async def _begin(self, journal: Journal, said: Said, who: Speaker) -> None:
        if said.inputs is None:
            said.inputs = self._default_inputs()
        await self._expire()
        said.files = await self._cast(None).readable(said.files)
        await self._check_model(None, said)
        await self.binding.prepare(who.user, said.roles, who.team)
        await journal.store.keep(self.binding.digest, self.binding.stored)
        journal.record(self._start(who.user, who.ceiling or "act", who.team))
        journal.record(said)

    async def _has_heard(self, ledger: Ledger, said: Said, who: Speaker) -> bool:
        self._check_mine(ledger)
        messages.check_speaker(ledger, who)
        said.files = await self._cast(ledger.started.model).readable(said.files)
        mask(said, environment(self.binding.terms.secrets))  # as its first copy was
        return messages.repeated(ledger, said)

    async def _check_model(self, begun_with: str | None, said: Said) -> None:
        if not said.call:
            await self._cast(begun_with).check(said.files)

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

    async def _go_on(self, journal: Journal) -> Result:
        """After a message or a `resume`."""
        return await self._carry_on(journal)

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

    def _inputs(self, given: Any) -> Json:
        """None leaves a conversation with those that it has."""
        shape = self.binding.contract.inputs
        if given and not shape:
            raise UsageError("The contract declares no `inputs`, so none can be given.")
        try:
            return shape.fit(plain(given)) if shape and given is not None else None
        except ValueError as error:
            raise UsageError(f"The inputs do not fit the contract: {explain(error)}.") from None

    def _default_inputs(self) -> Json:
        """For a run that begins with none. Only a whole schema can forbid that."""
        if not (shape := self.binding.contract.inputs) or (shape.schema.get("required") and not shape.whole):
            return None
        return self._inputs({})

    async def _terms_of(self, digest: str, store: Store) -> Terms:
        if digest == self.binding.digest:
            return self.binding.terms
        if digest not in self._earlier:
            self._earlier[digest] = self.binding.earlier(await store.contract(digest))
        return self._earlier[digest]

    def _result(self, ledger: Ledger) -> Result:
        return Result(ledger, None if ledger.said[-1].call else self.binding.python.models.get("output"))
