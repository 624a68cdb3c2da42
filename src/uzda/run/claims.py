"""What a call must claim from the whole store before it runs: its `once` deed, and its share of each budget."""

from collections.abc import Sequence
from decimal import Decimal
from hashlib import sha256

from uzda.contract.schema import Budget
from uzda.data import identity
from uzda.journal.events import Started
from uzda.journal.store import Claim
from uzda.run.terms import Terms
from uzda.types import Args, Json

_ONE = Decimal(1)


def claims_of(chain: Sequence[Terms], started: Started, name: str, args: Args, holder: str) -> list[Claim]:
    """`chain` leads from the run's own agent to the one that calls. The budgets of each hold."""
    claims: dict[str, Claim] = {}
    if (once := chain[-1].tools[name].facts.once) is not None:
        key = digest("once", name, {argument: args[argument] for argument in once})
        which = f" for this {' and '.join(once)}" if once else ""
        claims[key] = Claim(key, holder, _ONE, _ONE, None, f"{name} was already called{which}, and may run only once.")
    for terms in chain:
        agent = started.agent if terms is chain[0] else terms.contract.name
        for budget in terms.budgets + (terms.today.budgets if terms.today else []):
            if budget.tool == name:
                claim = _share(budget, started.user if budget.per == "user" else agent, args, holder)
                if claim.name not in claims or claim.cap < claims[claim.name].cap:
                    claims[claim.name] = claim
    return list(claims.values())


def _share(budget: Budget, whose: str | None, args: Args, holder: str) -> Claim:
    amount = args.get(budget.sum) if budget.sum else 1
    key = digest("budget", budget.tool, budget.sum, budget.per, whose, round(budget.period * 1000))
    if whose is None or not isinstance(amount, int | Decimal) or amount < 0:
        need = "a user" if whose is None else f"a number in {budget.sum}, and not a negative one"
        return Claim(key, holder, _ONE, Decimal(-1), None, f"The budget of {describe(budget)} needs {need}.")
    why = f"This would pass the budget of {describe(budget)}."
    return Claim(key, holder, Decimal(amount), budget.max, budget.period, why)


def describe(budget: Budget) -> str:
    size, unit = next((it for it in ((86400, "d"), (3600, "h"), (60, "m")) if budget.period % it[0] == 0), (1, "s"))
    what = f"in {budget.tool}'s {budget.sum}" if budget.sum else f"calls of {budget.tool}"
    return f"{budget.max} {what} per {budget.per} in any {budget.period / size:g}{unit}"


def digest(*parts: Json) -> str:
    """Claims outlive the runs that made them, so they keep no value in the clear."""
    return sha256(identity(list(parts)).encode()).hexdigest()[:32]
