"""Checks every tool, model and name that a contract's rules refer to, before any model is called."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TypeAlias

from uzda.contract.conditions import CLOCK, FUNCTIONS, Expr
from uzda.contract.model import ModelChoice
from uzda.contract.names import Known, Signature, Vocabulary
from uzda.contract.nodes import SHAPED, Node
from uzda.contract.part import is_pattern
from uzda.contract.schema import Policy
from uzda.contract.shapes import Shape
from uzda.contract.yaml_file import Place
from uzda.models import check_spec
from uzda.run.context import NAMES, TESTS
from uzda.run.terms import Terms
from uzda.types import Json, UsageError, suggest

Faults: TypeAlias = Iterator[tuple[Place, str]]


def keys(schema: Json, definitions: Json = None) -> "Known | None":
    if not isinstance(schema, dict):
        return None
    definitions = schema.get("$defs", {}) if definitions is None else definitions
    if name := str(schema.get("$ref", "")).rpartition("/")[2]:
        return keys(definitions.get(name), {key: it for key, it in definitions.items() if key != name})
    if "properties" not in schema or schema.get("additionalProperties"):
        return None
    return {name: keys(field, definitions) for name, field in schema["properties"].items()}


def unknown(place: Place, what: str, name: str, known: Iterable[str]) -> Faults:
    if name not in known:
        hint = {"tool": " A function needs @tool.", "node": " A node ends the turn by having no `next`."}.get(what, "")
        choice = suggest(name, known)
        yield place, f"Unknown {what} '{name}'. {choice}{'' if choice.endswith('?') else hint}"


def unknown_models(place: Place, choices: Iterable[ModelChoice]) -> Faults:
    for i, choice in enumerate(choices):
        try:
            check_spec(choice.name)
        except UsageError as error:
            yield (*place, i), str(error)


class Checker:
    def __init__(self, terms: Terms, *, results: bool = False) -> None:
        """With `results`, a look-up is held to its tool's annotation, which nothing enforces."""
        self.terms, self.contract = terms, terms.contract
        self.team_tools = terms.team_tools | terms.tools
        """`done`, `limits.calls` and budgets hold for the whole run, and so for the calls of sub-agents."""
        self.functions = {name: Signature(["value"], ["value"]) for name in TESTS}
        for name, tool in terms.tools.items():
            barred = "it sends data out" if tool.facts.to else "" if tool.reads else "it is not declared a `read`"
            barred = "it calls other tools" if tool.calls_tools else barred
            required = tool.arguments.schema.get("required", ())
            result = keys(tool.hook.returns) if results and not barred else None
            self.functions.setdefault(name, Signature(tool.arguments.names, required, barred, result))
        self.names: dict[str, Known | None] = dict.fromkeys([*NAMES, "roles"])  # a `let` may take that name
        self.names |= {"done": dict.fromkeys(self.team_tools), "now": dict.fromkeys(CLOCK)}
        self.names["inputs"] = keys(self.contract.inputs.schema) if self.contract.inputs else {}
        if self.contract.graph:
            self.names["state"] = results_of(self.contract.graph)

    def faults(self) -> Faults:
        for number, layer in enumerate(self.terms.layers):
            yield from self._layer(number, layer)
        for name, grants in self.terms.grants.items():
            tool = self.terms.tools[name]
            for grant in grants:
                # Under a pattern, a rule may be meant for only some of the tools that it covers.
                args = keys(tool.arguments.schema) if grant.key == name else None
                for i, rule in grant.rules:
                    place: Place = (*["extends"] * grant.layer, "authority", grant.key, i)
                    yield from self.expr((*place, "when"), rule.when, grant.layer, args=args)
                    yield from self.expr((*place, "why"), rule.why, grant.layer, args=args)
                    for argument in rule.vouch if args is not None and isinstance(rule.vouch, list) else ():
                        yield from unknown((*place, "vouch"), "argument", argument, tool.arguments.names)
                    if rule.level == "analyse" and not tool.reads:
                        yield place, f'`analyse` is for reads, and {name} is not declared with effect="read".'
        for name, tool in self.terms.tools.items():
            if instead := tool.facts.fallback:
                other = self.terms.tools.get(instead)
                if (
                    not other
                    or not other.reads
                    or other.facts.fallback
                    or other.calls_tools
                    or instead not in self.terms.grants
                ):
                    yield (
                        ("tools",),
                        f"The fallback of {name} must be a read that `authority` grants, with no fallback itself.",
                    )
        yield from unknown_models(("model",), self.contract.model)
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
                    yield from unknown(("authority", name), "tool", name, tools)
            for name in layer.limits.calls:
                yield from unknown(("limits", "calls", name), "tool", name, self.team_tools)
            for name, expr in layer.let.items():
                yield from self.expr(("let", name), expr, 0, args=None, output=None)
        for name in (*layer.limits.calls, *(budget.tool for budget in layer.budgets)) if number else ():
            if is_pattern(name):
                yield at, f"A budget or a limit on calls takes the name of one tool, not a pattern such as '{name}'."
        for name in layer.let:
            if name in (*NAMES, *TESTS, *FUNCTIONS, "args", "output", "state") or not name.isidentifier():
                yield (*at, "let", name), f"'{name}' cannot be a name here. Pick another."
        tools = self.team_tools
        for i, budget in enumerate(layer.budgets):
            if not number:
                yield from unknown(("budgets", i, "tool"), "tool", budget.tool, tools)
            if budget.sum and budget.tool in tools:
                fields = tools[budget.tool].arguments.schema["properties"]
                yield from unknown((*at, "budgets", i, "sum"), "argument", budget.sum, fields)
                if fields.get(budget.sum, {}).get("type", "number") not in ("number", "integer"):
                    yield (*at, "budgets", i, "sum"), f"'{budget.sum}' is not a number, so it cannot be added up."
        output = shape_keys(self.contract.output, None if self.contract.graph else {})
        for i, check in enumerate(layer.done_when):
            yield from self.expr((*at, "done_when", i, "check"), check.check, number, output=output)
            yield from self.expr((*at, "done_when", i, "why"), check.why, number, output=output)
        for i, rule in enumerate(layer.handover):
            yield from self.expr((*at, "handover", i, "when"), rule.when, number)
            yield from self.expr((*at, "handover", i, "why"), rule.why, number)

    def expr(self, place: Place, expr: Expr | None, layer: int, **more: "Known | None") -> Faults:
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


def shape_keys(shape: Shape | None, otherwise: "Known | None") -> "Known | None":
    return keys(shape.schema) if shape else otherwise


def results_of(graph: Mapping[str, Node]) -> dict[str, "Known | None"]:
    return {name: _result_keys(node) for name, node in graph.items()}


def _result_keys(node: Node) -> "Known | None":
    text = node.kind in (*SHAPED, "ask", "say", "handover") and not node.last
    found = results_of(node.parallel) if node.parallel else shape_keys(node.output, {} if text else None)
    return {**found, "error": None} if found is not None and node.on_error else found
