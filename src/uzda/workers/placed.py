"""An agent that only writes down what it is told. Letting go of the run leaves a job, and some worker carries it on."""

import asyncio
from typing import Self

from uzda.agent import Agent
from uzda.journal.events import Resumed, Said
from uzda.journal.journal import Busy, Journal, Watch, own
from uzda.run.messages import MidTurn, Speaker
from uzda.run.result import Result


class Placed(Agent):
    @classmethod
    def of(cls, agent: Agent) -> Self:
        vars(it := cls.__new__(cls)).update(vars(agent))
        return it

    async def _take(self, id: str, said: Said, who: Speaker, watch: Watch | None, *, may_start: bool) -> Result:
        """A run that waits for a worker is as busy as one that has found it."""
        while True:
            try:
                return await super()._take(id, said, who, watch, may_start=may_start)
            except MidTurn:
                if await self.store.status(id) == "failed":
                    raise
                if not said.key:
                    raise Busy(f"Run {id} is at work elsewhere. Try again when it has stopped.") from None
            await asyncio.sleep(0.2)

    async def _go_on(self, journal: Journal) -> Result:
        self._check_mine(ledger := journal.ledger)
        if ledger.due and ledger.status != "running":
            journal.record(Resumed())
        await journal.commit()
        return self._result(ledger)

    async def take_up(self, run: str, *, watch: Watch | None = None) -> Result:
        """As a worker. A job may be stale, and a run that has failed since is for a person to resume."""
        async with own(self.store, run, watch) as journal:
            self._check_mine(ledger := journal.ledger)
            return self._result(ledger) if ledger.status == "failed" else await self._carry_on(journal)
