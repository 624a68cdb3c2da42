"""Checks, when a contract loads, that its expressions use only names that will exist."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from uzda.contract.conditions import FUNCTIONS, METHODS, Expr
from uzda.types import suggest

Known: TypeAlias = "Mapping[str, Known | None]"
"""Names, each with the keys below it, or None where any key may exist."""

_METHODS = set().union(*METHODS.values())
_ONLY_IN = {"args": "`authority`", "output": "`done_when`", "state": "a contract with a `graph`"}
_ONLY_IN["item"] = "the `each` of a `map`"


@dataclass(frozen=True)
class Signature:
    parameters: Sequence[str]
    required: Sequence[str]
    barred: str = ""
    """Why a condition may not call it, if so."""
    result: "Known | None" = None


@dataclass(frozen=True)
class Vocabulary:
    """`lets` has, for each layer, the names that it can use, with the layer in whose terms each is written."""

    names: Known
    functions: Mapping[str, Signature]
    lets: Sequence[Mapping[str, tuple[Expr, int]]]

    def faults(self, expr: Expr, layer: int, within: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
        """Each fault, with the chain of `let` names that leads to it."""
        bound = {it.id for it in ast.walk(expr.tree) if isinstance(it, ast.Name) and isinstance(it.ctx, ast.Store)}
        callees = [node.func for node in ast.walk(expr.tree) if isinstance(node, ast.Call)]
        lets = self.lets[layer]
        for node in ast.walk(expr.tree):
            fault = None
            if isinstance(node, ast.Call):
                fault = self._call(node)
            elif any(node is callee for callee in callees):
                continue
            elif isinstance(node, ast.Attribute):
                fault = self._key(node, bound, layer)
            elif not isinstance(node, ast.Name) or node.id in bound or (node.id in self.names and node.id not in lets):
                continue
            elif node.id in within:
                fault = f"'{node.id}' is defined through itself."
            elif node.id in lets:
                yield from self.faults(*lets[node.id], (*within, node.id))
            elif node.id in _ONLY_IN:
                fault = f"'{node.id}' exists only in {_ONLY_IN[node.id]}."
            elif node.id in ("true", "false", "null"):
                fault = f"Unknown name '{node.id}'. Conditions are Python: write True, False or None."
            elif owner := next((name for name, keys in self.names.items() if node.id in (keys or ())), None):
                fault = f"Unknown name '{node.id}'. Did you mean '{owner}.{node.id}'?"
            elif node.id not in FUNCTIONS:
                fault = f"Unknown name '{node.id}'. {suggest(node.id, [*self.names, *lets])} Text needs quotes."
            if fault:
                yield within, fault

    def _below(self, node: ast.expr, bound: set[str], layer: int) -> "Known | None":
        match node:
            case ast.Name(name) if name in self.lets[layer] and name not in bound:
                expr, layer = self.lets[layer][name]
                return self._below(expr.tree, set(), layer) if isinstance(expr.tree, ast.Call) else None
            case ast.Name(name) if name not in bound:
                return self.names.get(name)
            case ast.Attribute(owner, key):
                return (self._below(owner, bound, layer) or {}).get(key)
            case ast.Call(ast.Name(name)) if name in self.functions and name not in FUNCTIONS:
                return self.functions[name].result
        return None

    def _key(self, node: ast.Attribute, bound: set[str], layer: int) -> str | None:
        keys = self._below(node.value, bound, layer)
        if keys is None or node.attr in keys:
            return None
        return f"{ast.unparse(node.value)} has no '{node.attr}'. {suggest(node.attr, keys)}"

    def _call(self, node: ast.Call) -> str | None:
        if isinstance(node.func, ast.Attribute):
            method = node.func.attr
            return None if method in _METHODS else f"Conditions have no method '{method}'. {suggest(method, _METHODS)}"
        if (name := ast.unparse(node.func)) in FUNCTIONS:
            return None
        if not (signature := self.functions.get(name)):
            usable = [*FUNCTIONS, *(name for name, it in self.functions.items() if not it.barred)]
            return f"Unknown function '{name}'. {suggest('number' if name in ('float', 'Decimal') else name, usable)}"
        if signature.barred:
            return f"'{name}' cannot be a look-up: {signature.barred}."
        given = [*signature.parameters[: len(node.args)], *(str(keyword.arg) for keyword in node.keywords)]
        if len(node.args) > len(signature.parameters) or not {*signature.required} <= {*given} <= {
            *signature.parameters
        }:
            return f"Wrong arguments for {name}({', '.join(signature.parameters)})."
        return None
