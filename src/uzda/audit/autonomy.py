"""`uzda suggest`: where people always approve, a rule that would let the agent act alone. A person applies it."""

from collections.abc import Iterator
from decimal import Decimal

from msgspec import Struct

from uzda.agent import Agent
from uzda.audit import patch
from uzda.audit.backtest import CLAIMED, Case, Found, capped, rejudge, runs_of
from uzda.audit.check import numbers_in
from uzda.contract.schema import Rule
from uzda.contract.source import Source
from uzda.data import leaves, pointed
from uzda.journal.store import Store
from uzda.run.terms import Terms
from uzda.types import Json, UsageError

CONFIDENCE = 0.95


class Suggestion(Struct):
    """With `CONFIDENCE`, people would object to at most the share `risk` of the calls that `rule` lets run."""

    tool: str
    before: int
    """Where the rule goes among the tool's rules, counting from 0."""
    rule: dict[str, str]
    evidence: str
    approvals: int
    risk: float
    changes: list[Case]
    in_diff: bool = False


class Advice(Struct):
    suggestions: list[Suggestion]
    diff: str


async def suggest(agent: Agent, *, of: str | None = None, risk: float = 0.05) -> Advice:
    """At most one for each rule that asks an operator. A user's own consent is never suggested away."""
    terms, source, store = agent.binding.terms, agent.binding.source, agent.store
    if not source.path:
        raise UsageError("A suggestion is a change to a contract file, and this agent has none.")
    _, runs = await runs_of(agent, of)
    judged, found = await rejudge(store, runs, terms), []
    today = capped(judged)
    for name, (grant, *_) in terms.grants.items():
        for number, rule in grant.rules if (grant.layer, grant.key) == (0, name) else ():
            if rule.level != "propose" or rule.by == "user":
                continue
            schema = terms.tools[name].arguments.schema
            groups = list(_clean_groups(_evidence(today, name, grant.label(number, rule), rule.by), schema))
            words, test, cases = max(groups, key=lambda group: len(group[2]))
            if not cases or (ranges := _ranges(cases, schema)) is None:
                continue
            # The exact bound for n approvals in a row, with the confidence shared among the groups that were tried.
            if (bound := 1 - ((1 - CONFIDENCE) / len(groups)) ** (1 / len(cases))) > risk:
                continue
            new = _rule(rule, [*test, *ranges])
            changed = Source(patch.with_rule(source.data, name, number, new)).parse()
            changes = await _changes(store, judged, today, name, Terms(changed, agent.binding.python.tools))
            if changes:  # or flow would ask anyway
                evidence = f"All {len(cases)} calls of {name}{words} were approved."
                found.append(Suggestion(name, number, new, evidence, len(cases), bound, changes))

    text = patched = source.path.read_bytes().decode(errors="replace")
    for it in reversed(found) if "\ufffd" not in text else ():  # from the end, so that the numbers hold
        if inserted := patch.insert(patched, it.tool, it.before, it.rule):
            patched, it.in_diff = inserted, True
    return Advice(found, patch.diff(source.path, text, patched))


async def _changes(store: Store, judged: list[Found], today: list[Case], tool: str, terms: Terms) -> list[Case]:
    """The new rule stands just before one that asks, so it can change only a run in which its tool would wait."""
    runs = {case.run for case, _, _ in judged if case.tool == tool and case.now == "wait"}
    after = [it for it in judged if it[0].run not in runs] + await rejudge(store, [*runs], terms)
    before = {(it.run, it.step, it.at): it.now for it in today}
    return [it for it in capped(after) if before.get((it.run, it.step, it.at), it.now) != it.now]


def _evidence(cases: list[Case], tool: str, rule: str, by: str | None) -> list[Case]:
    """Approvals count only from those whom the rule asks. An objection counts unless another rule now deals with it."""

    def counts(case: Case) -> bool:
        if case.people != "approved":
            return case.rule in (rule, "", CLAIMED)
        asked = by in case.was_by if by else any(it != "user" for it in case.was_by)
        return asked and (case.now, case.rule) == ("wait", rule)

    return [case for case in cases if (case.agent, case.tool) == ("", tool) and case.people and counts(case)]


def _is_number(value: Json) -> bool:
    return type(value) in (int, Decimal)


def _numbers(cases: list[Case]) -> list[str]:
    """The arguments that are numbers in every case."""
    names = cases[0].args if cases else ()
    return [name for name in names if all(_is_number(it.args.get(name)) for it in cases)]


def _clean_groups(cases: list[Case], schema: Json) -> Iterator[tuple[str, list[str], list[Case]]]:
    """Ways to pick calls so that all were approved as they stood: in words, as a condition, and those calls."""
    objected = [case for case in cases if case.people != "approved"]
    for name in (numbers := _numbers(cases)):
        limit = min((case.args[name] for case in objected), default=None)
        below = [case for case in cases if limit is None or case.args[name] < limit]
        yield f" with {name} up to {max((case.args[name] for case in below), default=0)}", [], below
    if not numbers:
        yield "", [], [] if objected else cases
    for name, field in schema["properties"].items():
        field = (pointed(schema, field.get("$ref")) or field) if isinstance(field, dict) else {}
        for value in field.get("enum") or ([True, False] if field.get("type") == "boolean" else []):
            clean = all(case.args.get(name) != value for case in objected)
            chosen = [case for case in cases if case.args.get(name) == value and clean]
            yield f" with {name} {value}", [f"args.{name} == {value!r}"], chosen


def _ranges(cases: list[Case], schema: Json) -> list[str] | None:
    """Conditions that keep every number within what people have seen. None if one is too deep or too rare for that."""
    tests, numbers = [], _numbers(cases)
    for name, field in schema["properties"].items():
        values = [case.args.get(name) for case in cases]
        if name in numbers:
            tests.append(f"{min(values)} <= args.{name} <= {max(values)}")  # type: ignore[type-var]
        elif any(numbers_in(field, schema.get("$defs", {}))) or any(map(_is_number, leaves(values))):
            if any(value is not None for value in values):
                return None
            tests.append(f"args.{name} is None")
    return tests


def _rule(asking: Rule, tests: list[str]) -> dict[str, str]:
    if asking.when:
        text = asking.when.text.strip()
        tests = [f"({text}\n)" if "#" in text else f"({text})", *tests]
    return {
        key: value for key, value in {"when": " and ".join(tests), "level": "act", "by": asking.by}.items() if value
    }
