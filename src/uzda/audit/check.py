"""`uzda check`: what a contract lets an agent do alone, and what looks wrong with it."""

from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from itertools import chain
from typing import Any

from msgspec import Struct

from uzda.agent import Agent
from uzda.audit.exposure import exposure
from uzda.audit.logic import unread_by
from uzda.audit.powers import Power, power
from uzda.audit.reach import RUNS, Reach, Remarks, Severity, place_of
from uzda.binding.work import WorkChecker
from uzda.contract.yaml_file import Place
from uzda.data import as_list
from uzda.run.terms import Terms
from uzda.tools.schemas import unless_null
from uzda.tools.tool import Tool
from uzda.types import Json

_SENDS = {"to", "cc", "bcc", "url", "email", "recipient", "recipients", "webhook"}
_DEAD = "This rule can never be the first to match."


class Finding(Struct):
    severity: Severity
    where: str
    text: str


class Report(Struct):
    authority: list[Power]
    findings: list[Finding]


def check(agent: Agent) -> Report:
    """The agents that it can pass work to are checked too, as their authority is a part of its own."""
    report = Report([], [])
    for name, member in agent.binding.team.items():
        own = _check(agent.binding.terms.of("" if member is agent.binding else name), member.source.where)
        for it in own.authority if member is not agent.binding else ():
            it.tool = f"{name}: {it.tool}"
        report.authority += own.authority
        report.findings += own.findings
    report.findings.sort(key=lambda it: ("error", "warning", "note").index(it.severity))
    return report


def _check(terms: Terms, where: Callable[[Place], str]) -> Report:
    reach = Reach(terms)
    tools = (_tool(reach, tool) for tool in reach.usable)
    remarks = chain(_rules(reach), _idle(terms), _misread(terms), *tools, _graph(reach), exposure(reach))
    findings = [Finding(*it) for it in dict.fromkeys((it, where(place), text) for it, place, text in remarks)]
    return Report([power(reach, tool) for tool in terms.tools.values()], findings)


def _rules(reach: Reach) -> Remarks:
    grants = [grant for grants in reach.terms.grants.values() for grant in grants]
    live = {place_of(grant, number) for grant in grants for number, _ in reach.live(grant)}
    for grant in grants:
        rules = (reach.terms.layers[grant.layer].authority or {}).get(grant.key, [])
        # Under a pattern, what follows `analyse` is for the writes, even if there are none yet.
        for_writes = grant.key not in reach.terms.tools and any(rule.level == "analyse" for rule in rules)
        for number, _ in grant.rules if not for_writes else ():
            if place_of(grant, number) not in live:
                yield "error", place_of(grant, number), _DEAD


def _idle(terms: Terms) -> Remarks:
    """What is written, and has no effect."""
    contract = terms.contract
    for key in contract.authority or ():
        if not any(fnmatchcase(name, key) for name in terms.tools):
            yield "warning", ("authority", key), "This pattern matches no tool."
    for name in sorted(contract.limits.model_fields_set - {"calls"}):
        if getattr(contract.limits, name) != getattr(terms.limits, name):
            yield "warning", ("limits", name), "The policy has a lower limit, and that one holds."
    kinds = {"url", "email"}.union(*(tool.facts.to.values() for tool in terms.tools.values()))
    for kind in sorted(contract.allow.keys() - kinds):
        yield "warning", ("allow", kind), "No tool's `to` has this kind."
    known = terms.team_tools.keys()
    for name in sorted({*terms.limits.calls, *(budget.tool for budget in terms.budgets)} - known):
        yield "note", ("extends",), f"The policy caps '{name}', which is no tool of this agent."


def _misread(terms: Terms) -> Remarks:
    """The contract has loaded, so these can only be keys that a look-up's result is not said to have."""
    return (("warning", place, fault) for place, fault in WorkChecker(terms, results=True).faults())


def _tool(reach: Reach, tool: Tool[Any, Any]) -> Remarks:
    if tool.reads:
        return
    place, schema = place_of(reach.terms.grants[tool.name][0]), tool.arguments.schema
    if tool.facts.effect == "critical" and not tool.verifier:
        yield "warning", place, f"{tool.name} is critical and has no `verify`, so a doubt may need a person."
    if not tool.facts.to and (names := _SENDS.intersection(tool.arguments.names)):
        yield "warning", place, f"{tool.name} takes '{min(names)}' but declares no `to`, so flow does not guard it."
    unread = set(tool.facts.once or ())
    for grant in reach.terms.grants[tool.name]:
        unread = set(unread_by([rule.when for _, rule in grant.rules], reach.terms.lets[grant.layer], unread))
    for name in sorted(unread):
        field = unless_null(schema["properties"][name])
        if field.get("type") == "string" and not field.keys() & {"pattern", "enum", "format"}:
            spelt = f"{tool.name} runs once for each {name}, which may be spelt in two ways and so run twice."
            yield "warning", place, f"{spelt} Give it a pattern, or check it in a rule."
    for name, field in schema["properties"].items():
        bounds = {"minimum", "exclusiveMinimum", "enum", "const"}
        unbounded = any(not number.keys() & bounds for number in numbers_in(field, schema.get("$defs", {})))
        nested = field.get("type") in ("array", "object") or "$ref" in field  # no rule could be seen to bound it
        if (
            unbounded
            and (tool.facts.effect == "critical" or not nested)
            and reach.allows(tool.name, "propose", *RUNS, given=f"args.{name} < -{10**18}")
        ):
            yield "warning", place, f"{tool.name}'s {name} has no lower bound. Use Field(gt=0), or a rule."


def numbers_in(schema: Json, definitions: dict[str, Json]) -> Iterator[Json]:
    """The schema of each number, at any depth."""
    if not isinstance(schema, dict):
        return
    if name := schema.get("$ref", "").rpartition("/")[2]:
        yield from numbers_in(definitions.get(name), {key: it for key, it in definitions.items() if key != name})
    if any(kind in ("number", "integer") for kind in as_list(schema.get("type"))):
        yield schema
    listed = (it for key in ("anyOf", "oneOf", "allOf", "prefixItems") for it in schema.get(key, ()))
    for it in (
        *listed,
        *schema.get("properties", {}).values(),
        schema.get("items"),
        schema.get("additionalProperties"),
    ):
        yield from numbers_in(it, definitions)


def _graph(reach: Reach) -> Remarks:
    for name, node in reach.graph.items():
        if name not in reach.nodes:
            yield "error", ("graph", name), f"The node '{name}' is unreachable."
        for i in sorted(set(range(len(node.next))) - set(reach.open_edges(node))):
            yield "error", ("graph", name, "next", i), _DEAD
        for tool in [node.tool] if node.tool else node.tools or ():
            if not reach.allows(tool, "propose", "decide", *RUNS):
                yield "error", ("graph", name), f"`authority` never lets {tool} run."
    if reach.nodes and all(not node.last for node in reach.nodes.values()):
        yield "error", ("graph",), "No path ends: every node has a `next`."
