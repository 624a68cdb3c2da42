"""The limits of one agent in a run. Each sub-agent has its own, and all that it spends counts for those above too."""

from dataclasses import dataclass

from uzda.journal.ledger import Ledger
from uzda.journal.states import Spent
from uzda.run.stops import OverLimit
from uzda.run.terms import Terms


@dataclass(slots=True)
class Meter:
    terms: Terms
    spent: Spent | None = None
    """None for the run's own agent, whose spending is the turn's."""
    since: float = 0
    replying: int = 0
    """Replies under way in parallel branches, which must not pass the limit together."""

    def seconds_left(self, ledger: Ledger) -> float:
        return self.terms.limits.seconds + self.since - ledger.seconds()

    def check(self, ledger: Ledger, to_model: bool) -> None:
        limits, spent = self.terms.limits, self.spent or ledger.turn.spent
        if to_model and (steps := spent.steps + self.replying) >= limits.steps:
            raise OverLimit(self.terms, f"The limit of {steps} steps was reached.")
        if (tokens := spent.input_tokens + spent.output_tokens) >= limits.tokens:
            raise OverLimit(self.terms, f"The limit on tokens was reached, at {tokens}.")
        if limits.cost is not None and spent.cost and spent.cost >= limits.cost:
            raise OverLimit(self.terms, f"The limit on cost was reached, at ${spent.cost}.")
        if (left := self.seconds_left(ledger)) <= 0:
            raise OverLimit(self.terms, f"The limit on seconds was reached, at {limits.seconds - left:.1f}.")
