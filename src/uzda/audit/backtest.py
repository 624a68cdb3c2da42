"""`uzda backtest`: the calls of stored runs, judged under another contract by the gate's own function.

Each call is judged in its run as that really went. What the model would have done next is not known.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Literal, NoReturn, TypeAlias

from msgspec import Struct

from uzda.agent import Agent
from uzda.data import identity
from uzda.journal.events import Event, Intended, Judged, Lookup, Resumed, Said, Settled
from uzda.journal.ledger import NO_EFFECT, UNDO, CallState, Ledger
from uzda.journal.store import Claim, Store
from uzda.run.claims import claims_of
from uzda.run.context import Context, Missing, tool_marks
from uzda.run.judge import NOT_OFFERED, judge
from uzda.run.terms import Terms
from uzda.types import Args, Level, UsageError

Fate: TypeAlias = Literal["run", "wait", "decided", "refused", "unknown"]
_FATES: dict[Level, Fate] = {"analyse": "run", "act": "run", "propose": "wait", "decide": "decided", "deny": "refused"}


class Case(Struct):
    """One stored call: what the gate did with it, and what it would do now. `people` is what approvers made of it."""

    run: str
    step: str
    at: float
    tool: str
    args: Args
    was: Fate
    now: Fate
    rule: str
    why: str
    people: Literal["approved", "edited", "rejected", "undone"] | None = None


class Backtest(Struct):
    agent: str
    runs: int
    calls: int
    changes: list[Case]


async def backtest(agent: Agent, *, of: str | None = None) -> Backtest:
    """`of` names the agent whose runs are taken, if the changed contract goes by another name."""
    name, runs = await runs_of(agent, of)
    cases = await rejudge(agent.store, runs, agent.binding.terms)
    return Backtest(name, len(runs), len(cases), [case for case in cases if case.now != case.was])


async def runs_of(agent: Agent, of: str | None) -> tuple[str, list[str]]:
    name, known = of or agent.name, await agent.store.agents()
    if name not in known and known:
        if of or len(known) > 1:
            raise UsageError(f"The store has no runs of '{name}'. Use --of with one of: {', '.join(known)}.")
        (name,) = known
    return name, await agent.store.runs(agent=name)


async def rejudge(store: Store, runs: Sequence[str], terms: Terms) -> list[Case]:
    """Every call of `runs`, oldest first."""
    found = [it for run in runs for it in _replay(run, await store.events(run), terms)]
    found.sort(key=lambda it: it[0].at)
    held: defaultdict[str, deque[tuple[float, Decimal]]] = defaultdict(deque)
    totals: defaultdict[str, Decimal] = defaultdict(Decimal)
    for case, claims, takes in found:  # `once` and budgets, as if they had held all along
        for claim in claims:
            while claim.period and held[claim.name] and held[claim.name][0][0] + claim.period <= case.at:
                totals[claim.name] -= held[claim.name].popleft()[1]
        if over := next((it for it in claims if totals[it.name] + it.amount > it.cap), None):
            case.now, case.rule, case.why = "refused", "once or a budget", over.why
        elif takes:
            for claim in claims:
                held[claim.name].append((case.at, claim.amount))
                totals[claim.name] += claim.amount
    return [case for case, _, _ in found]


class _NoState(dict[str, object]):
    def __missing__(self, node: str) -> NoReturn:
        raise Missing(f"state.{node}", {}, {})


def _replay(run: str, events: list[Event], terms: Terms) -> Iterator[tuple[Case, list[Claim], bool]]:
    """Each call with its claims, and whether it would keep them."""
    ledger, cases = Ledger(run), []
    fresh: list[Lookup] = []  # reads since the last write or pause, which can stand in for a new look-up
    for event in events:
        if isinstance(event, Judged):
            fresh += event.lookups
            if event.step not in ledger.calls and event.rule != NOT_OFFERED and not event.step.startswith(UNDO):
                cases.append(_judge_again(ledger, event, terms, fresh))
        elif isinstance(event, Settled) and event.tool in terms.tools and event.outcome == "done":
            event.marks = tool_marks(terms, event.tool)  # the tool's facts may have changed too
            if terms.tools[event.tool].reads:
                fresh.append(Lookup(event.tool, ledger.calls[event.step].args or {}, event.result))
        elif isinstance(event, Intended | Said | Resumed):
            fresh.clear()
        ledger.apply(event)

    for case, claims in cases:
        call = ledger.calls[case.step]
        answer = ledger.answers.get(call.request.id) if call.request and call.request.kind == "approval" else None
        if answer and answer.verdict == "rejected":
            case.people = "rejected"
        elif call.approvers:
            undone = ledger.cancelled and ledger.cancelled.undo
            case.people = "undone" if undone else "edited" if call.edited else "approved"
        elif _refused_by_a_claim(call):
            case.was = "refused"
        came_to_nothing = call.settled is not None and call.settled.outcome in NO_EFFECT
        yield case, claims, not (came_to_nothing and (case.was == case.now or bool(call.intents)))


def _refused_by_a_claim(call: CallState) -> bool:
    return call.settled is not None and call.settled.outcome == "refused" and not call.intents


def _judge_again(ledger: Ledger, old: Judged, terms: Terms, fresh: list[Lookup]) -> tuple[Case, list[Claim]]:
    case = Case(ledger.run, old.step, old.at, old.tool, old.args, _FATES[old.level], "unknown", "", "")
    lookups = {identity([it.tool, it.args]): it for it in old.lookups}
    while True:
        try:
            context = Context(terms, ledger, old.at, lookups, {"state": _NoState()}, old.step)
            new = judge(context, old.tool, old.given or old.args).judged
            break
        except Missing as missing:
            found = next(
                (it for it in reversed(fresh) if (it.tool, it.args) == (missing.tool, missing.arguments)), None
            )
            if not found:
                case.why = f"It needs {missing.tool}, which was not recorded."
                return case, []
            lookups[missing.key] = found
    case.now, case.rule, case.why = _FATES[new.level], new.rule, new.detail or new.why
    return case, claims_of(terms, ledger.started, new.tool, new.args, "") if case.now in ("run", "wait") else []
