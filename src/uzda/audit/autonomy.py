"""`uzda suggest`: where people always approve, a rule that would let the agent act alone. A person applies it."""

import copy
import difflib
import json
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import yaml
from msgspec import Struct

from uzda.agent import Agent
from uzda.audit.backtest import Case, rejudge, runs_of
from uzda.contract.schema import Rule
from uzda.contract.source import Source
from uzda.run.terms import Grant, Terms
from uzda.types import Json, UsageError

CONFIDENCE = 0.95


class Suggestion(Struct):
    """With `CONFIDENCE`, people would object to at most the share `risk` of the calls that `rule` lets run."""

    tool: str
    rule: dict[str, str]
    evidence: str
    approvals: int
    risk: float
    diff: str
    changes: list[Case]


async def suggest(agent: Agent, *, of: str | None = None, risk: float = 0.05) -> list[Suggestion]:
    """At most one for each rule that asks an operator. A user's own consent is never suggested away."""
    terms, source, store = agent.binding.terms, agent.binding.source, agent.store
    if not source.path:
        raise UsageError("A suggestion is a change to a contract file, and this agent has none.")
    _, runs = await runs_of(agent, of)
    today = await rejudge(store, runs, terms)
    decided: defaultdict[tuple[str, str], list[Case]] = defaultdict(list)
    for case in today:
        if case.now == "wait" and case.people:
            decided[case.tool, case.rule].append(case)

    suggestions = []
    for name, (grant, *_) in terms.grants.items():
        for number, rule in grant.rules if (grant.layer, grant.key) == (0, name) else ():
            if rule.level != "propose" or rule.by == "user":
                continue
            groups = list(_clean_groups(decided[name, grant.label(number, rule)], terms.tools[name].arguments.schema))
            words, test, cases = max(groups, key=lambda group: len(group[2]))
            # The exact bound for n approvals in a row, with the confidence shared among the groups that were tried.
            bound = 1 - ((1 - CONFIDENCE) / len(groups)) ** (1 / len(cases)) if cases else 1
            if bound > risk or not cases:
                continue
            new = _rule(rule, [*test, *_ranges(cases)])
            after = await rejudge(store, runs, _terms_with(agent, name, number, new))
            changes = [b for a, b in zip(today, after, strict=True) if a.now != b.now]
            if changes:  # else flow or the policy would hold these calls anyway
                evidence = f"All {len(cases)} calls of {name}{words} were approved."
                diff = _diff(source.path, grant, number, new)
                suggestions.append(Suggestion(name, new, evidence, len(cases), bound, diff, changes))
    return suggestions


def _numbers(cases: list[Case]) -> list[str]:
    """The arguments that are numbers in every case."""
    return [
        name
        for name in (cases[0].args if cases else ())
        if all(type(it.args.get(name)) in (int, Decimal) for it in cases)
    ]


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
        field = schema.get("$defs", {}).get(field.get("$ref", "").rpartition("/")[2], field)
        for value in field.get("enum") or ([True, False] if field.get("type") == "boolean" else []):
            clean = all(case.args.get(name) != value for case in objected)
            chosen = [case for case in cases if case.args.get(name) == value and clean]
            yield f" with {name} {value}", [f"args.{name} == {value!r}"], chosen


def _ranges(cases: list[Case]) -> Iterator[str]:
    """No number goes beyond what people have seen."""
    for name in _numbers(cases):
        values = [case.args[name] for case in cases]
        yield f"{min(values)} <= args.{name} <= {max(values)}"


def _rule(asking: Rule, tests: list[str]) -> dict[str, str]:
    when = " and ".join([f"({asking.when.text.strip()})", *tests] if asking.when else tests)
    return {key: value for key, value in {"when": when, "level": "act", "by": asking.by}.items() if value}


def _terms_with(agent: Agent, tool: str, number: int, rule: dict[str, str]) -> Terms:
    data = copy.deepcopy(agent.binding.source.data)
    rules = data["authority"][tool]
    rules = [{"level": rules}] if isinstance(rules, str) else rules
    data["authority"][tool] = [*rules[:number], rule, *rules[number:]]
    return Terms(Source(data).parse(), agent.binding.python.tools)


def _diff(path: Path, grant: Grant, number: int, rule: dict[str, str]) -> str:
    """The file with `rule` put before the one that asks, and all else as its author wrote it."""
    try:
        text = path.read_bytes().decode()
    except UnicodeDecodeError:
        raise UsageError(f"Save {path} as UTF-8 to get a diff for it.") from None
    node: Any = yaml.compose(text, Loader=yaml.SafeLoader)
    for key in ("authority", grant.key):
        node = next(value for name, value in node.value if name.value == key)
    fields = (f"{key}: {it if it.isalpha() else json.dumps(it, ensure_ascii=False)}" for key, it in rule.items())
    written = f"{{{', '.join(fields)}}}"
    if isinstance(node, yaml.ScalarNode):
        start, end, written = node.start_mark.index, node.end_mark.index, f"[{written}, {{level: propose}}]"
    else:
        start = end = node.value[number].start_mark.index
        newline = "\r\n" if "\r\n" in text else "\n"
        written += ", " if node.flow_style else f"{newline}{' ' * node.start_mark.column}- "
    old, new = text.splitlines(True), (text[:start] + written + text[end:]).splitlines(True)
    lines = difflib.unified_diff(old, new, str(path), str(path))
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)
