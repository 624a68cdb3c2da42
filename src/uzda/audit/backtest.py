"""`uzda backtest`: the calls of stored runs, judged under another contract by the gate's own function.

Each call is judged in its run as that really went. What the model would have done next is not known.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Literal, NoReturn, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from uzda.agent import Agent
from uzda.data import identity
from uzda.journal.events import Event, Intended, Judged, Lookup, Marks, Resumed, Said, Settled
from uzda.journal.ledger import UNDO, Ledger
from uzda.journal.states import NO_EFFECT, CallState
from uzda.journal.store import Claim, Store
from uzda.run.claims import claims_of
from uzda.run.context import Context, Missing, tool_marks
from uzda.run.judge import NOT_OFFERED, judge
from uzda.run.terms import Terms
from uzda.types import Args, Level, UsageError

Fate: TypeAlias = Literal["run", "wait", "decided", "refused", "unknown"]
CLAIMED = "a cap"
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
    was_by: tuple[str | None, ...] = ()
    by: tuple[str | None, ...] = ()
    people: Literal["approved", "edited", "rejected", "undone"] | None = None
    agent: str = ""


Found: TypeAlias = tuple[Case, list[Claim], bool]
"""A call, its claims, and whether it would keep them."""


class Backtest(Struct):
    agent: str
    runs: int
    calls: int
    changes: list[Case]


async def backtest(agent: Agent, *, of: str | None = None) -> Backtest:
    """`of` names the agent whose runs are taken, if the changed contract goes by another name."""
    name, runs = await runs_of(agent, of)
    cases = capped(await rejudge(agent.store, runs, agent.binding.terms))
    changes = [case for case in cases if (case.now, case.by) != (case.was, case.was_by)]
    return Backtest(name, len(runs), len(cases), changes)


async def runs_of(agent: Agent, of: str | None) -> tuple[str, list[str]]:
    name, known = of or agent.name, await agent.store.agents()
    if name not in known and known:
        if of or len(known) > 1:
            raise UsageError(f"The store has no runs of '{name}'. Use --of with one of: {', '.join(known)}.")
        (name,) = known
    return name, await agent.store.runs(agent=name)


async def rejudge(store: Store, runs: Sequence[str], terms: Terms) -> list[Found]:
    """Every call of `runs`, by the rules alone."""
    return [it async for run, events in store.journals(runs) for it in _replay(run, events, terms)]


def capped(found: Iterable[Found]) -> list[Case]:
    """The oldest first, under `once`, budgets and `calls` too, as if those had held all along."""
    cases = []
    held: defaultdict[str, deque[tuple[float, Decimal]]] = defaultdict(deque)
    totals: defaultdict[str, Decimal] = defaultdict(Decimal)
    for case, claims, takes in sorted(found, key=lambda it: it[0].at):
        for claim in claims:
            while claim.period and held[claim.name] and held[claim.name][0][0] + claim.period <= case.at:
                totals[claim.name] -= held[claim.name].popleft()[1]
        if over := next((it for it in claims if totals[it.name] + it.amount > it.cap), None):
            case = replace(case, now="refused", rule=CLAIMED, why=over.why, by=())
        elif takes:
            for claim in claims:
                held[claim.name].append((case.at, claim.amount))
                totals[claim.name] += claim.amount
        cases.append(case)
    return cases


class _NoState(dict[str, object]):
    def __missing__(self, node: str) -> NoReturn:
        raise Missing(f"state.{node}", {}, {})


def _replay(run: str, events: list[Event], terms: Terms) -> Iterator[Found]:
    ledger, cases = Ledger(run), []
    fresh: list[Lookup] = []  # reads since the last write or pause, which can stand in for a new look-up
    for event in events:
        if isinstance(event, Judged):
            fresh += event.lookups
            inherited = ledger.started.fork and event.seq <= ledger.started.fork.events
            first = event.step not in ledger.calls or ledger.calls[event.step].args is None  # or just edited
            if first and not inherited and event.rule != NOT_OFFERED and not event.step.startswith(UNDO):
                by_edit = event.step in ledger.calls
                cases.append((*_judge_again(ledger, event, terms, fresh), by_edit))
        elif isinstance(event, Settled) and (event.outcome == "done" or event.declined):
            own = terms.of(judged.agent if (judged := ledger.calls[event.step].judged) else "")
            if tool := own.tools.get(event.tool):
                event.marks = tool_marks(own, event.tool, event.result) or Marks()  # its facts may have changed too
                if tool.reads and event.outcome == "done":
                    fresh.append(Lookup(event.tool, ledger.calls[event.step].args or {}, event.result))
        elif isinstance(event, Intended | Said | Resumed):
            fresh.clear()
        ledger.apply(event)

    for case, claims, by_edit in cases:
        call = ledger.calls[case.step]
        final = case.args == call.args
        answer = ledger.answers.get(call.request.id) if call.request and call.request.kind == "approval" else None
        if answer and answer.verdict == "rejected":
            case.people = "rejected"
        elif call.approvers and not by_edit:
            undone = ledger.cancelled and ledger.cancelled.undo
            case.people = "undone" if undone else "edited" if call.edited else "approved"
        if final and _refused_by_a_claim(call):
            case.was, case.was_by = "refused", ()
            case.at = call.settled.at if call.settled else case.at  # which may be long after it was first judged
        if call.intents and final:
            case.at = call.intents[0].at
        outcome = call.settled.outcome if call.settled else None
        happened = final and outcome not in NO_EFFECT and (outcome == "done" or bool(call.intents))
        yield case, claims, happened or (case.now == "run" != case.was and not (final and call.intents) and not by_edit)


def _refused_by_a_claim(call: CallState) -> bool:
    refused = call.settled is not None and call.settled.outcome == "refused" and not call.intents
    return refused and call.judged is not None and call.judged.level != "deny"


def _judge_again(ledger: Ledger, old: Judged, terms: Terms, fresh: list[Lookup]) -> tuple[Case, list[Claim]]:
    above, terms = [terms] if old.agent else [], terms.of(old.agent)
    case = Case(ledger.run, old.step, old.at, old.tool, old.args, _FATES[old.level], "unknown", "", "", old.by)
    case.agent = old.agent
    lookups = {identity([it.tool, it.args]): it for it in old.lookups}
    while True:
        try:
            context = Context(terms, ledger, old.at, lookups, {"state": _NoState()}, old.step, above=above)
            new = judge(context, old.tool, old.args if old.given is None else old.given).judged
            break
        except Missing as missing:
            same = [it for it in fresh if (it.tool, it.args) == (missing.tool, missing.arguments)]
            if not same:
                case.why = f"It needs {missing.tool}, which was not recorded."
                return case, []
            lookups[missing.key] = same[-1]
    case.now, case.rule, case.why = _FATES[new.level], new.rule, new.detail or new.why
    case.by = new.by
    if case.now not in ("run", "wait"):
        return case, []
    claims = claims_of([*above, terms], ledger.started, new.tool, new.args, "")
    if most := terms.limits.calls.get(new.tool):
        why = f"Its limit is {most} in a run."
        claims.append(Claim(f"{ledger.run} {new.tool}", "", Decimal(1), Decimal(most), None, why))
    return case, claims
