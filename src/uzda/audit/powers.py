"""What an agent can do alone with each tool, and on what condition, in words."""

from typing import Any

from msgspec import Struct

from uzda.audit.reach import RUNS, Reach
from uzda.contract.schema import Rule
from uzda.run.claims import describe
from uzda.tools.tool import Tool


class Power(Struct):
    tool: str
    effect: str
    alone: str
    otherwise: list[str]
    caps: list[str]


def _fate(rule: Rule) -> str:
    who = "the user" if rule.by == "user" else rule.by or "an operator"
    return {"propose": f"asks {who}", "decide": "is only recorded"}.get(rule.level, "is refused")


def power(reach: Reach, tool: Tool[Any, Any]) -> Power:
    terms, clauses, otherwise = reach.terms, [], []
    for grant in (grants := terms.grants.get(tool.name, [])):
        ways: list[str] = []
        barring: list[str] = []
        for _, rule in reach.live(grant):
            when = " ".join(rule.when.text.split()) if rule.when else ""
            if rule.level in RUNS:
                unless = f"unless {' or '.join(barring)}" if barring else ""
                ways.append(", ".join(filter(None, [when and f"if {when}", unless])))
            else:
                barring.append(when)
                otherwise.append(f"{_fate(rule)} if {when}" if when else _fate(rule))
        if "" not in ways:
            clauses.append(("by the policy, " if grant.layer else "") + "; or ".join(ways))
        if all(rule.when for _, rule in grant.rules):
            otherwise.append("is refused")

    alone = "; and ".join(clauses) or "always"
    if tool not in reach.usable or not reach.allows(tool.name, *RUNS):
        alone = "only as a look-up" if tool.name in reach.looked_up else "never"
    elif clauses and tool.name in reach.looked_up:
        alone += "; and as a look-up"
    caps = [describe(budget) for budget in terms.budgets if budget.tool == tool.name]
    if tool.name in terms.limits.calls:
        caps.append(f"{terms.limits.calls[tool.name]} in a run")
    if tool.facts.once is not None:
        caps.append(f"once for each {' and '.join(tool.facts.once) or 'store'}")
    effect = "agent" if tool.agent else "task" if tool.program else str(tool.facts.effect)
    return Power(tool.name, effect, alone, otherwise if grants else ["is hidden"], caps)
