"""What can ever happen under a contract: which rules can match, which nodes be visited, which tools be run."""

import ast
from collections.abc import Iterator
from typing import Any, Literal, TypeAlias

from uzda.audit.logic import can_match, reached
from uzda.contract.conditions import Expr
from uzda.contract.nodes import Node, every_node
from uzda.contract.patterns import Action
from uzda.contract.schema import Rule
from uzda.contract.yaml_file import Place
from uzda.run.terms import Grant, Terms
from uzda.tools.tool import Tool

Severity: TypeAlias = Literal["error", "warning", "note"]
Remarks: TypeAlias = Iterator[tuple[Severity, Place, str]]
RUNS = ("act", "analyse")


def place_of(grant: Grant, number: int | None = None) -> Place:
    return (*["extends"] * grant.layer, "authority", grant.key, *([] if number is None else [number]))


class Reach:
    def __init__(self, terms: Terms) -> None:
        self.terms, self.graph = terms, terms.contract.graph or {}
        self.nodes = self._reachable()
        called = {name for _, node in every_node(self.nodes) for name in self._tools_of(node)}
        offered = called if self.graph and not any(it.steps for it in terms.contract.reflexes) else terms.grants
        self.usable: list[Tool[Any, Any]] = [
            tool
            for name, tool in terms.tools.items()
            if (name in offered or (tool.duty and tool.duty.automatic)) and self.allows(name, "propose", *RUNS)
        ]
        """The tools that a call through the gate can ever run."""
        self.looked_up: dict[str, Place] = {}
        self.quoted: set[str] = set()
        """The look-ups whose values enter the run."""
        for place, expr, layer, enters in self._expressions():
            for node in reached(expr, terms.lets[layer]):
                if isinstance(node, ast.Call) and (name := ast.unparse(node.func)) in terms.tools:
                    self.looked_up.setdefault(name, place)
                    self.quoted.update([name] * enters)

    def live(self, grant: Grant, given: str = "True") -> Iterator[tuple[int, Rule]]:
        """The rules that can be the first to match."""
        whens, lets = [rule.when for _, rule in grant.rules], self.terms.lets[grant.layer]
        return (it for i, it in enumerate(grant.rules) if can_match(whens[i], whens[:i], lets, given))

    def allows(self, name: str, *levels: str, given: str = "True") -> bool:
        grants = self.terms.grants.get(name, [])
        return bool(grants) and all(any(rule.level in levels for _, rule in self.live(it, given)) for it in grants)

    def open_edges(self, node: Node) -> list[int]:
        whens = [edge.when for edge in node.next]
        return [i for i, when in enumerate(whens) if can_match(when, whens[:i], self.terms.lets[0])]

    def _tools_of(self, node: Node) -> list[str]:
        if node.kind in ("agent", "workflow", "plan", "supervise", "auction", "goals"):
            return list(self.terms.offered if node.tools is None else node.tools)
        if not (tool := self.terms.tools.get(node.tool or "")):
            return []
        return list(self.terms.grants) if tool.calls_tools else [tool.name, *filter(None, [tool.facts.fallback])]

    def _reachable(self) -> dict[str, Node]:
        found: dict[str, Node] = {}
        ahead = list(self.graph)[:1]
        while ahead:
            if (name := ahead.pop()) not in found:
                node = found[name] = self.graph[name]
                ahead += [node.next[i].to for i in self.open_edges(node)]
                ahead += filter(None, [*node.choose, node.on_error])
        return found

    def _expressions(self) -> Iterator[tuple[Place, Expr | None, int, bool]]:
        """Each with its layer, and whether its value enters the run."""
        for grant in (grant for grants in self.terms.grants.values() for grant in grants):
            for number, rule in grant.rules:
                yield place_of(grant, number), rule.when, grant.layer, False
                yield place_of(grant, number), rule.why, grant.layer, rule.level == "deny"
        for check, layer in self.terms.done_when:
            yield ("done_when",), check.check, layer, False
            yield ("done_when",), check.why, layer, True
        for handover, layer in self.terms.handover:
            yield from ((("handover",), expr, layer, False) for expr in (handover.when, handover.why))
        contract, actions = self.terms.contract, list[tuple[Place, Action]]()
        for at, node in every_node(self.nodes):
            task = getattr(getattr(node, node.kind), "task", None)
            yield from ((at, expr, 0, True) for expr in (node.ask, node.say, node.map, task, *node.args.values()))
            yield from ((at, expr, 0, False) for expr in (node.handover, *(it.when for it in node.next)))
            for goal in node.goals.goals if node.goals else ():
                yield from ((at, expr, 0, False) for expr in (goal.when, goal.until))
                actions += [(at, it) for it in goal.steps]
        for name, method in ((name, it) for name, task in contract.tasks.items() for it in task.methods):
            yield ("tasks", name), method.when, 0, False
            actions += [(("tasks", name), it) for it in method.steps]
        for i, reflex in enumerate(contract.reflexes):
            yield ("reflexes", i), reflex.when, 0, False
            said = reflex.say, reflex.handover, *(reflex.output or {}).values()
            yield from ((("reflexes", i), expr, 0, True) for expr in said)
            actions += [(("reflexes", i), it) for it in reflex.steps]
        yield from ((at, expr, 0, True) for at, action in actions for expr in action.args.values())
