"""Checks the names in the work that a contract spells out: its graph, tasks, goals and reflexes."""

from collections.abc import Iterable, Mapping

from uzda.binding.guarding import every_guard
from uzda.binding.references import Checker, Faults, keys, results_of, unknown, unknown_models
from uzda.contract.conditions import Expr
from uzda.contract.model import ModelChoice
from uzda.contract.names import Known
from uzda.contract.nodes import PATTERNS, Node
from uzda.contract.patterns import Action
from uzda.contract.source import Source
from uzda.contract.yaml_file import Place
from uzda.run.terms import Terms

Names = dict[str, "Known | None"]


def check_references(source: Source, terms: Terms) -> None:
    source.refuse(WorkChecker(terms).faults())


class WorkChecker(Checker):
    def faults(self) -> Faults:
        yield from super().faults()
        yield from self._graph(("graph",), self.contract.graph or {}, {})
        for place, layer, guard in every_guard(self.contract):
            yield from self.expr((*place, "when"), guard.when, layer)
            if (judge := getattr(guard, "judge", "self")) not in ("self", "none"):
                yield from ((place, fault) for _, fault in unknown_models(place, [ModelChoice(name=judge)]))
        for name, task in self.contract.tasks.items():
            names: Names = {"args": keys(task.takes.schema) if task.takes else {}, "state": {}}
            for i, method in enumerate(task.methods):
                yield from self.expr(("tasks", name, "methods", i, "when"), method.when, 0, **names)
                yield from self._actions(("tasks", name, "methods", i), method.steps, names)
        for i, reflex in enumerate(self.contract.reflexes):
            at: Place = ("reflexes", i)
            yield from self.expr((*at, "when"), reflex.when, 0, state={})
            yield from self._actions(at, reflex.steps, {})
            state = dict.fromkeys(it.name for it in reflex.steps if it.name)
            for key, expr in [("say", reflex.say), ("handover", reflex.handover), *(reflex.output or {}).items()]:
                yield from self.expr((*at, key), expr, 0, state=state)
            shape = self.contract.output
            if not reflex.handover and bool(shape) != bool(reflex.output):
                yield at, f"The contract's answer is {'structured: use `output`' if shape else 'text: use `say`'}."
            elif shape and reflex.output:
                for name in reflex.output:
                    yield from unknown((*at, "output", name), "field", name, shape.fields)
                if missing := [it for it in shape.schema.get("required", ()) if it not in reflex.output]:
                    yield (*at, "output"), f"The answer also needs: {', '.join(missing)}."

    def _graph(self, at: Place, graph: Mapping[str, Node], names: Names) -> Faults:
        names = names | {"state": {**(names.get("state") or {}), **results_of(graph)}}
        for name, node in graph.items():
            place = (*at, name)
            for i, edge in enumerate(node.next):
                yield from unknown((*place, "next", i, "to"), "node", edge.to, graph)
                yield from self.expr((*place, "next", i, "when"), edge.when, 0, **names)
            for other in node.choose:
                yield from unknown((*place, "choose", other), "node", other, graph)
            if node.on_error:
                yield from unknown((*place, "on_error"), "node", node.on_error, graph)
            yield from self._node(place, node, names)

    def _node(self, at: Place, node: Node, names: Names) -> Faults:
        for i, name in enumerate(node.sees or ()):
            yield from unknown((*at, "sees", i), "node", name, names["state"] or ())
        yield from unknown_models((*at, "using"), node.using)
        for key in ("ask", "say", "handover", "map"):
            yield from self.expr((*at, key), getattr(node, key), 0, **names)
        yield from self._call(at, node.tool, node.args, node.tools, names)
        if node.graph:
            yield from self._graph((*at, "graph"), node.graph, names)
        for name, inner in (node.parallel or {}).items():
            if "/" in name:
                yield (*at, "parallel", name), "A branch's name cannot have a slash."
            yield from self._node((*at, "parallel", name), inner, names)
        if node.each and "item" in self.terms.lets[0]:
            yield (*at, "map"), "A map calls each of its values `item`, and so does a `let`. Rename that."
        if node.each:
            yield from self._node((*at, "each"), node.each, names | {"item": None})
        for i, goal in enumerate(node.goals.goals if node.goals else ()):
            for key in ("when", "until"):
                yield from self.expr((*at, "goals", i, key), getattr(goal, key), 0, **names)
            yield from self._actions((*at, "goals", i), goal.steps, names)
        if node.kind in PATTERNS:
            yield from self._pattern((*at, node.kind), node, names)

    def _pattern(self, at: Place, node: Node, names: Names) -> Faults:
        how = getattr(node, node.kind)
        agents = [name for name in self.terms.grants if (it := self.terms.tools[name]).agent and not it.hands_off]
        yield from self.expr((*at, "task"), how.task, 0, **names)
        for who in how.members():
            if who in getattr(how, "agents", ()) or not (":" in who or who in ("self", "local")):
                yield from unknown(
                    at, "agent", who, agents if who in getattr(how, "agents", ()) else [*agents, "self", "local"]
                )
            elif who != "self":
                yield from ((at, fault) for _, fault in unknown_models(at, [ModelChoice(name=who)]))
        listed = [
            *(getattr(how, "tools", None) or ()),
            *(it for role in getattr(how, "roles", {}).values() for it in role.tools),
        ]
        yield from self._call(at, None, {}, listed, names)
        if node.vote and node.vote.field:
            shape = node.output or (self.contract.output if node.last else None)
            yield from unknown((*at, "field"), "field", node.vote.field, shape.fields if shape else ())

    def _actions(self, at: Place, actions: Iterable[Action], names: Names) -> Faults:
        state: Names = {}
        for i, it in enumerate(actions):
            yield from self._call((*at, "steps", i), it.tool, it.args, it.tools, names | {"state": state})
            state = state | ({it.name: None} if it.name else {})

    def _call(
        self, at: Place, tool: str | None, args: dict[str, Expr], tools: list[str] | None, names: Names
    ) -> Faults:
        for i, name in enumerate(tools or ()):
            yield from unknown((*at, "tools", i), "tool", name, self.terms.tools)
        for name, expr in args.items():
            yield from self.expr((*at, "args", name), expr, 0, **names)
        if tool:
            yield from unknown((*at, "tool"), "tool", tool, self.terms.tools)
        if signature := self.functions.get(tool or ""):
            for name in args:
                yield from unknown((*at, "args", name), "argument", name, signature.parameters)
            if missing := [name for name in signature.required if name not in args]:
                yield (*at, "args"), f"{tool} also needs: {', '.join(missing)}."
