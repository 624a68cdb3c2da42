"""Checks every tool, node, model and name that a contract refers to, before any model is called."""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

from uzda.contract.conditions import CLOCK, FUNCTIONS, Expr
from uzda.contract.model import ModelChoice
from uzda.contract.names import Known, Signature, Vocabulary
from uzda.contract.part import is_pattern
from uzda.contract.schema import Node, Policy
from uzda.contract.shapes import Shape
from uzda.contract.source import Source
from uzda.contract.yaml_file import Place
from uzda.models import check_spec
from uzda.run.context import NAMES, TESTS
from uzda.run.terms import Terms
from uzda.types import ContractError, Json, UsageError, suggest

Faults: TypeAlias = Iterator[tuple[Place, str]]


def check_references(source: Source, terms: Terms) -> None:
    errors = dict.fromkeys(str(source.error(place, message)) for place, message in _Checker(terms).faults())
    if errors:
        raise ContractError("\n".join(list(errors)[:10]))


def _keys(schema: Json, definitions: Json = None) -> "Known | None":
    if not isinstance(schema, dict):
        return None
    definitions = schema.get("$defs", {}) if definitions is None else definitions
    if name := str(schema.get("$ref", "")).rpartition("/")[2]:
        return _keys(definitions.get(name), {key: it for key, it in definitions.items() if key != name})
    if "properties" not in schema or schema.get("additionalProperties"):
        return None
    return {name: _keys(field, definitions) for name, field in schema["properties"].items()}


def _unknown(place: Place, what: str, name: str, known: Iterable[str]) -> Faults:
    if name not in known:
        hint = {"tool": " A function needs @tool.", "node": " A node ends the turn by having no `next`."}.get(what, "")
        choice = suggest(name, known)
        yield place, f"Unknown {what} '{name}'. {choice}{'' if choice.endswith('?') else hint}"


def _models(place: Place, choices: Iterable[ModelChoice]) -> Faults:
    for i, choice in enumerate(choices):
        try:
            check_spec(choice.name)
        except UsageError as error:
            yield (*place, i), str(error)


class _Checker:
    def __init__(self, terms: Terms) -> None:
        self.terms, self.contract = terms, terms.contract
        self.functions = {name: Signature(["value"], ["value"]) for name in TESTS}
        for name, tool in terms.tools.items():
            barred = "it sends data out" if tool.facts.to else "" if tool.reads else "it is not declared a `read`"
            barred = "it calls other tools" if tool.hook.delegates else barred
            required = tool.arguments.schema.get("required", ())
            self.functions.setdefault(name, Signature(tool.arguments.names, required, barred))
        self.names: dict[str, Known | None] = dict.fromkeys([*NAMES, "roles"])  # a `let` may take that name
        self.names |= {"done": dict.fromkeys(terms.tools), "now": dict.fromkeys(CLOCK)}
        self.names["inputs"] = _keys(self.contract.inputs.schema) if self.contract.inputs else {}
        if self.contract.graph:
            self.names["state"] = {name: _result_keys(node) for name, node in self.contract.graph.items()}

    def faults(self) -> Faults:
        for number, layer in enumerate(self.terms.layers):
            yield from self._layer(number, layer)
        for name, grants in self.terms.grants.items():
            tool = self.terms.tools[name]
            for grant in grants:
                # Under a pattern, a rule may be meant for only some of the tools that it covers.
                args = _keys(tool.arguments.schema) if grant.key == name else None
                for i, rule in grant.rules:
                    place: Place = (*["extends"] * grant.layer, "authority", grant.key, i)
                    yield from self._expr((*place, "when"), rule.when, grant.layer, args=args)
                    yield from self._expr((*place, "why"), rule.why, grant.layer, args=args)
                    for argument in rule.vouch if args is not None and isinstance(rule.vouch, list) else ():
                        yield from _unknown((*place, "vouch"), "argument", argument, tool.arguments.names)
                    if rule.level == "analyse" and not tool.reads:
                        yield place, f'`analyse` is for reads, and {name} is not declared with effect="read".'
        for name, tool in self.terms.tools.items():
            if instead := tool.facts.fallback:
                other = self.terms.tools.get(instead)
                if (
                    not other
                    or not other.reads
                    or other.facts.fallback
                    or other.hook.delegates
                    or instead not in self.terms.grants
                ):
                    yield (
                        ("tools",),
                        f"The fallback of {name} must be a read that `authority` grants, with no fallback itself.",
                    )
        for name, node in (self.contract.graph or {}).items():
            yield from self._node(("graph", name), node)
        yield from _models(("model",), self.contract.model)
        if team := self.contract.memory and self.contract.memory.team:
            known = Vocabulary(dict.fromkeys(("user", "roles", "team")), {}, [{}])
            for key in ("read", "write"):
                yield from ((("memory", "team", key), fault) for _, fault in known.faults(getattr(team, key), 0))

    def _layer(self, number: int, layer: Policy) -> Faults:
        at: Place = ("extends",) * number
        tools = self.terms.tools
        if not number:  # a policy is shared, so it may speak of tools that this agent lacks
            for name in layer.authority or ():
                if not is_pattern(name):
                    yield from _unknown(("authority", name), "tool", name, tools)
            for name in layer.limits.calls:
                yield from _unknown(("limits", "calls", name), "tool", name, tools)
            for name, expr in layer.let.items():
                yield from self._expr(("let", name), expr, 0, args=None, output=None)
        for name in (*layer.limits.calls, *(budget.tool for budget in layer.budgets)) if number else ():
            if is_pattern(name):
                yield at, f"A budget or a limit on calls takes the name of one tool, not a pattern such as '{name}'."
        for name in layer.let:
            if name in (*NAMES, *TESTS, *FUNCTIONS, "args", "output", "state") or not name.isidentifier():
                yield (*at, "let", name), f"'{name}' cannot be a name here. Pick another."
        for i, budget in enumerate(layer.budgets):
            if not number:
                yield from _unknown(("budgets", i, "tool"), "tool", budget.tool, tools)
            if budget.sum and budget.tool in tools:
                fields = tools[budget.tool].arguments.schema["properties"]
                yield from _unknown((*at, "budgets", i, "sum"), "argument", budget.sum, fields)
                if fields.get(budget.sum, {}).get("type", "number") not in ("number", "integer"):
                    yield (*at, "budgets", i, "sum"), f"'{budget.sum}' is not a number, so it cannot be added up."
        output = _shape_keys(self.contract.output, None if self.contract.graph else {})
        for i, check in enumerate(layer.done_when):
            yield from self._expr((*at, "done_when", i, "check"), check.check, number, output=output)
            yield from self._expr((*at, "done_when", i, "why"), check.why, number, output=output)
        for i, rule in enumerate(layer.handover):
            yield from self._expr((*at, "handover", i, "when"), rule.when, number)
            yield from self._expr((*at, "handover", i, "why"), rule.why, number)

    def _node(self, at: Place, node: Node) -> Faults:
        nodes, tools = self.contract.graph or {}, self.terms.tools
        for i, edge in enumerate(node.next):
            yield from _unknown((*at, "next", i, "to"), "node", edge.to, nodes)
            yield from self._expr((*at, "next", i, "when"), edge.when, 0)
        for name in node.choose:
            yield from _unknown((*at, "choose", name), "node", name, nodes)
        for i, name in enumerate(node.sees or ()):
            yield from _unknown((*at, "sees", i), "node", name, nodes)
        yield from _models((*at, "using"), node.using)
        if node.on_error:
            yield from _unknown((*at, "on_error"), "node", node.on_error, nodes)
        for i, name in enumerate(node.tools or ()):
            yield from _unknown((*at, "tools", i), "tool", name, tools)
        for key in ("ask", "say", "handover"):
            yield from self._expr((*at, key), getattr(node, key), 0)
        for name, expr in node.args.items():
            yield from self._expr((*at, "args", name), expr, 0)
        if node.tool:
            yield from _unknown((*at, "tool"), "tool", node.tool, tools)
        if signature := self.functions.get(node.tool or ""):
            for name in node.args:
                yield from _unknown((*at, "args", name), "argument", name, signature.parameters)
            if missing := [name for name in signature.required if name not in node.args]:
                yield (*at, "args"), f"{node.tool} also needs: {', '.join(missing)}."

    def _expr(self, place: Place, expr: Expr | None, layer: int, **more: "Known | None") -> Faults:
        if not expr:
            return
        shared: dict[str, Known | None] = {"done": None, "inputs": None} if layer else {}
        for within, fault in Vocabulary(self.names | shared | more, self.functions, self.terms.lets).faults(
            expr, layer
        ):
            if within and within[-1] in self.contract.let and not layer:
                yield ("let", within[-1]), fault
            else:
                yield place, f"In '{within[-1]}': {fault}" if within else fault


def _shape_keys(shape: Shape | None, otherwise: "Known | None") -> "Known | None":
    return _keys(shape.schema) if shape else otherwise


def _result_keys(node: Node) -> "Known | None":
    keys = _shape_keys(node.output, None if node.tool or node.python or not (node.next or node.choose) else {})
    return {**keys, "error": None} if keys is not None and node.on_error else keys
