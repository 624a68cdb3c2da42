"""`uzda check`: what a contract lets an agent do alone, and what looks wrong with it."""

import ast
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any, Literal, TypeAlias

from msgspec import Struct

from uzda.agent import Agent
from uzda.audit.logic import can_match, reached
from uzda.contract.conditions import Expr
from uzda.contract.schema import Node, Rule
from uzda.contract.yaml_file import Place
from uzda.run.claims import describe
from uzda.run.terms import Grant, Terms
from uzda.tools.tool import Tool
from uzda.types import Json

Severity: TypeAlias = Literal["error", "warning", "note"]
Remarks: TypeAlias = Iterator[tuple[Severity, Place, str]]
_RUNS = ("act", "analyse")
_SENDS = {"to", "cc", "bcc", "url", "email", "recipient", "recipients", "webhook"}


class Finding(Struct):
    severity: Severity
    where: str
    text: str


class Power(Struct):
    """What the agent can do with one tool."""

    tool: str
    effect: str
    alone: str
    otherwise: list[str]
    caps: list[str]


class Report(Struct):
    authority: list[Power]
    findings: list[Finding]


def check(agent: Agent) -> Report:
    checker, where = _Checker(agent.binding.terms), agent.binding.source.where
    remarks = dict.fromkeys((severity, where(place), text) for severity, place, text in checker.remarks())
    findings = sorted((Finding(*it) for it in remarks), key=lambda it: ("error", "warning", "note").index(it.severity))
    return Report([checker.power(tool) for tool in checker.terms.tools.values()], findings)


def _place(grant: Grant, number: int | None = None) -> Place:
    return (*["extends"] * grant.layer, "authority", grant.key, *([] if number is None else [number]))


def _who(by: str | None) -> str:
    return "the user" if by == "user" else by or "an operator"


def _lifts(rule: Rule, tool: Tool[Any, Any]) -> bool:
    return rule.level in _RUNS and (rule.vouch is True or (bool(rule.vouch) and tool.facts.effect != "critical"))


class _Checker:
    def __init__(self, terms: Terms) -> None:
        self.terms, self.graph = terms, terms.contract.graph or {}
        self.nodes = self._reachable()
        offered = (
            {name for node in self.nodes.values() for name in self._tools_of(node)} if self.graph else terms.grants
        )
        self.usable = [
            terms.tools[name] for name in terms.grants if name in offered and self._allows(name, "propose", *_RUNS)
        ]
        """The tools that can ever run."""

    # Rules

    def _live(self, grant: Grant, given: str = "True") -> Iterator[tuple[int, Rule]]:
        """The rules that can be the first to match."""
        whens = [rule.when for _, rule in grant.rules]
        lets = self.terms.lets[grant.layer]
        return (it for i, it in enumerate(grant.rules) if can_match(whens[i], whens[:i], lets, given))

    def _allows(self, name: str, *levels: str, given: str = "True") -> bool:
        grants = self.terms.grants.get(name, [])
        return bool(grants) and all(any(rule.level in levels for _, rule in self._live(it, given)) for it in grants)

    def power(self, tool: Tool[Any, Any]) -> Power:
        grants, clauses, otherwise = self.terms.grants.get(tool.name, []), [], []
        for grant in grants:
            ways: list[str] = []
            barring: list[str] = []
            for _, rule in self._live(grant):
                when = " ".join(rule.when.text.split()) if rule.when else ""
                if rule.level in _RUNS:
                    unless = f"unless {' or '.join(barring)}" if barring else ""
                    ways.append(", ".join(filter(None, [when and f"if {when}", unless])))
                else:
                    barring.append(when)
                    fate = {"propose": f"asks {_who(rule.by)}", "decide": "is only recorded"}.get(
                        rule.level, "is refused"
                    )
                    otherwise.append(f"{fate} if {when}" if when else fate)
            if "" not in ways:
                clauses.append(("by the policy, " if grant.layer else "") + "; or ".join(ways))
            if all(rule.when for _, rule in grant.rules):
                otherwise.append("is refused")
        alone = (
            ("; and ".join(clauses) or "always") if tool in self.usable and self._allows(tool.name, *_RUNS) else "never"
        )
        caps = [describe(budget) for budget in self.terms.budgets if budget.tool == tool.name]
        if tool.name in self.terms.limits.calls:
            caps.append(f"{self.terms.limits.calls[tool.name]} in a run")
        if tool.facts.once is not None:
            caps.append(f"once for each {' and '.join(tool.facts.once) or 'store'}")
        return Power(tool.name, str(tool.facts.effect), alone, otherwise if grants else ["is hidden"], caps)

    def remarks(self) -> Remarks:
        for name, grants in self.terms.grants.items():
            for grant in grants:
                live = {number for number, _ in self._live(grant)}
                for number, rule in grant.rules:
                    if number not in live:
                        yield "error", _place(grant, number), "This rule can never be the first to match."
                    elif rule.vouch:
                        yield from self._vouch(self.terms.tools[name], grant, number, rule)
        for key in self.terms.contract.authority or ():
            if not any(fnmatchcase(name, key) for name in self.terms.tools):
                yield "warning", ("authority", key), "This pattern matches no tool."
        for name in sorted(self.terms.contract.limits.model_fields_set):
            if name != "calls" and getattr(self.terms.contract.limits, name) != getattr(self.terms.limits, name):
                yield "warning", ("limits", name), "The policy has a lower limit, and that one holds."
        kinds = {"url", "email"}.union(*(tool.facts.to.values() for tool in self.terms.tools.values()))
        for kind in sorted(self.terms.contract.allow.keys() - kinds):
            yield "warning", ("allow", kind), "No tool's `to` has this kind."
        for tool in self.usable:
            yield from self._tool(tool)
        yield from self._graph()
        yield from self._flow()

    def _vouch(self, tool: Tool[Any, Any], grant: Grant, number: int, rule: Rule) -> Remarks:
        whens = [it.when for i, it in grant.rules if i <= number]
        nodes = [node for when in whens for node in reached(when, self.terms.lets[grant.layer])]
        keys = [node.attr for node in nodes if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "args"]
        whole = sum(isinstance(node, ast.Name) and node.id == "args" for node in nodes) > len(keys)
        if not any(whens):
            yield "error", _place(grant, number), f"This vouches for {tool.name} with no condition at all."
            return
        names = rule.vouch if isinstance(rule.vouch, list) else tool.arguments.names
        unchecked = [] if whole else [name for name in names if name not in keys]
        gap = f" No condition reads: {', '.join(unchecked)}." if unchecked else ""
        when = rule.when.text if rule.when else "no earlier rule matches"
        yield "warning" if gap else "note", _place(grant, number), f"`vouch` for {tool.name} when {when}.{gap}"

    # Tools

    def _tool(self, tool: Tool[Any, Any]) -> Remarks:
        place = _place(self.terms.grants[tool.name][0])
        if tool.facts.effect == "critical" and not tool.verifier:
            yield "warning", place, f"{tool.name} is critical and has no `verify`, so a doubt may need a person."
        if not tool.facts.to and not tool.reads and (names := _SENDS.intersection(tool.arguments.names)):
            yield "warning", place, f"{tool.name} takes '{min(names)}' but declares no `to`, so flow does not guard it."
        schema = tool.arguments.schema
        for name, field in schema["properties"].items() if not tool.reads else ():
            very_low = f"args.{name} < -{10**18}"
            if _unbounded(field, schema.get("$defs", {})) and self._allows(
                tool.name, "propose", *_RUNS, given=very_low
            ):
                yield "warning", place, f"{tool.name}'s {name} has no lower bound. Use Field(gt=0), or a rule."

    # The graph

    def _tools_of(self, node: Node) -> list[str]:
        if node.agent:
            return list(self.terms.grants if node.tools is None else node.tools)
        return [node.tool] if node.tool else []

    def _open_edges(self, node: Node) -> list[int]:
        whens = [edge.when for edge in node.next]
        return [i for i, when in enumerate(whens) if can_match(when, whens[:i], self.terms.lets[0])]

    def _reachable(self) -> dict[str, Node]:
        found: dict[str, Node] = {}
        ahead = list(self.graph)[:1]
        while ahead:
            if (name := ahead.pop()) not in found:
                node = found[name] = self.graph[name]
                ahead += [
                    *(node.next[i].to for i in self._open_edges(node)),
                    *node.choose,
                    *filter(None, [node.on_error]),
                ]
        return found

    def _graph(self) -> Remarks:
        for name, node in self.graph.items():
            if name not in self.nodes:
                yield "error", ("graph", name), f"The node '{name}' is unreachable."
            for i in sorted(set(range(len(node.next))) - set(self._open_edges(node))):
                yield "error", ("graph", name, "next", i), "This rule can never be the first to match."
            for tool in [node.tool] if node.tool else node.tools or ():
                if not self._allows(tool, "propose", "decide", *_RUNS):
                    yield "error", ("graph", name), f"`authority` never lets {tool} run."
        if self.nodes and all(node.next or node.choose for node in self.nodes.values()):
            yield "error", ("graph",), "No path ends: every node has a `next`."

    # Flow

    def _sources(self) -> list[Tool[Any, Any]]:
        """The tools whose text can enter a run: those that can be called, and look-ups that are quoted."""
        terms = self.terms
        quoted: list[tuple[Expr | None, int]] = [(check.why, layer) for check, layer in terms.done_when]
        for grant in (grant for grants in terms.grants.values() for grant in grants):
            quoted += [(rule.why, grant.layer) for _, rule in grant.rules if rule.level == "deny"]
        quoted += [(expr, 0) for node in self.nodes.values() for expr in (node.ask, node.say, *node.args.values())]
        nodes = (node for expr, layer in quoted for node in reached(expr, terms.lets[layer]))
        called = {ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)}
        return [tool for tool in terms.tools.values() if tool in self.usable or tool.name in called]

    def _flow(self) -> Remarks:
        sources = self._sources()
        untrusted = ", ".join(
            [*(it.name for it in sources if not it.facts.trusted), "attachments", "input marked untrusted"]
        )
        secrets = ", ".join(it.name for it in sources if it.facts.secret)
        for tool in self.usable:
            grants = self.terms.grants[tool.name]
            place, alone = _place(grants[0]), self._allows(tool.name, *_RUNS)
            if tool.facts.effect == "critical" or tool.facts.to:
                path = f"Untrusted text ({untrusted}) can reach {tool.name}"
                if all(any(_lifts(rule, tool) for _, rule in self._live(it)) for it in grants):
                    yield "warning", place, f"{path}, which then runs with no person where a rule has `vouch`."
                elif tool.facts.effect == "critical" or not alone:
                    yield "note", place, f"{path}, which then waits for a person."
                else:
                    yield "note", place, f"{path}, which then waits unless its destinations are vouched for."
            if secrets and tool.facts.to:
                yield "note", place, f"A secret ({secrets}) can leave through {tool.name}, if a person approves."
            elif secrets and alone and not tool.facts.secret and not (tool.reads and tool.facts.trusted):
                yield (
                    "warning",
                    place,
                    f"A secret ({secrets}) can be passed to {tool.name} with no person: it has no `to`.",
                )
        if secrets:
            yield "note", (), f"A secret ({secrets}) reaches the model, and can leave in the answer."


def _unbounded(schema: Json, definitions: dict[str, Json]) -> bool:
    """Whether there is a number with no minimum anywhere in `schema`."""
    if not isinstance(schema, dict):
        return False
    if name := schema.get("$ref", "").rpartition("/")[2]:
        return _unbounded(definitions.get(name), {key: it for key, it in definitions.items() if key != name})
    if schema.get("type") in ("number", "integer"):
        return not schema.keys() & {"minimum", "exclusiveMinimum", "enum", "const"}
    inner = [*schema.get("anyOf", ()), *schema.get("properties", {}).values(), schema.get("items")]
    return any(_unbounded(it, definitions) for it in inner)
