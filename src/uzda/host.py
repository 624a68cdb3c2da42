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
from uzda.run import desk, retention
from uzda.run.desk import Speaker
from uzda.run.driver import drive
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
        store, given = self.store, said.inputs
        said.inputs = self._inputs(given, first=False)
        again = False
        status = (said.key or said.call) and await store.status(check_id(id))
        if status and (said.key or status == "running"):
            if self._has_heard(past := await read(store, id), said, who):
                return self._result(past)
            again = desk.asks_again(past, said)  # the first may be at work now, and over by the time of our turn
        async with own(store, id, watch, patience=inf if said.key or said.call else 0) as journal:
            ledger = journal.ledger
            self.binding.cover(journal)
            if may_start and not ledger.events:
                said.inputs = self._inputs(given, first=True)
                await self._begin(journal, said, who)
            elif self._has_heard(ledger, said, who):  # it has come in meanwhile
                return self._result(ledger)
            elif not (desk.asks_again(ledger, said) or (again and said.call == ledger.said[-1].call)):
                await self.binding.prepare(who.user, said.roles, ledger.started.team)
                await self._check_model(ledger.started.model, said)
                if desk.may_end_first(ledger, said):
                    await self._carry_on(journal)
                await desk.speak(journal, said)
            return await self._go_on(journal)

    async def check_caller(self, who: Speaker, inputs: Any, run: str | None) -> None:
        """Raises what a first message from them would."""
        self._inputs(inputs, first=run is None)
        if run is not None:
            self._check_mine(ledger := await read(self.store, run))
            desk.check_speaker(ledger, who)

    async def _begin(self, journal: Journal, said: Said, who: Speaker) -> None:
        await self._expire()
        await self._check_model(None, said)
        await self.binding.prepare(who.user, said.roles, who.team)
        await journal.store.keep(self.binding.digest, self.binding.stored)
        journal.record(self._start(who.user, who.ceiling or "act", who.team))
        journal.record(said)

    def _has_heard(self, ledger: Ledger, said: Said, who: Speaker) -> bool:
        self._check_mine(ledger)
        desk.check_speaker(ledger, who)
        mask(said, environment(self.binding.terms.secrets))  # as its first copy was
        return desk.repeated(ledger, said)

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
        return Result(ledger, None if ledger.said[-1].call else self.binding.python.models.get("output"))
