"""Conditions and f-strings: parsed once when the contract loads, and evaluated by `simpleeval` over plain data."""

import ast
from collections.abc import Callable
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, Protocol

import simpleeval

from uzda.data import as_text
from uzda.types import Json, suggest


def _number(value: Json) -> Decimal:
    number = Decimal(value)
    if not number.is_finite():
        raise ValueError("not a finite number")
    return number


FUNCTIONS: dict[str, Callable[..., Any]] = {
    function.__name__: function for function in (len, sum, min, max, any, all, abs, round, sorted, int, str)
} | {"zip": lambda *lists: list(zip(*lists, strict=False)), "number": _number}

_TEXT = "lower upper casefold strip lstrip rstrip startswith endswith split replace join count isdigit isalpha"
METHODS: dict[type, set[str]] = {  # none of these changes its object
    str: set(_TEXT.split()),
    list: {"count", "index"},
    dict: {"get", "keys", "values", "items"},
    datetime: {"weekday", "isoweekday", "isoformat"},
}
CLOCK = ("year", "month", "day", "hour", "minute")
_OPERATORS = simpleeval.DEFAULT_OPERATORS | {
    ast.Div: lambda a, b: Decimal(1) * a / b,
    ast.Pow: lambda a, b: (Decimal(1) * a) ** b,
}


class Scope(Protocol):
    """What an expression can read besides `FUNCTIONS`."""

    def value(self, name: str) -> Json: ...

    def call(self, name: str, args: list[Json], kwargs: dict[str, Json]) -> Json: ...


class _Evaluator(simpleeval.EvalWithCompoundTypes):  # type: ignore[misc]
    scope: Scope

    def __init__(self) -> None:
        super().__init__(operators=_OPERATORS, functions={}, names={})

    def _check_disallowed_items(self, item: object) -> None:
        """Values are plain data, so the stock search of each one for modules would only cost time."""

    def _eval_name(self, node: ast.Name) -> Json:
        return self.scope.value(node.id)

    def _eval_attribute(self, node: ast.Attribute) -> Json:
        value = self._eval(node.value)
        if isinstance(value, dict):
            try:
                return value[node.attr]
            except KeyError:
                raise LookupError(
                    f"{ast.unparse(node.value)} has no '{node.attr}'. {suggest(node.attr, value)}"
                ) from None
        if isinstance(value, datetime) and node.attr in CLOCK:
            return getattr(value, node.attr)
        raise LookupError(f"{ast.unparse(node.value)} is not an object, so it has no '{node.attr}'.")

    def _eval_call(self, node: ast.Call) -> Json:
        args = [self._eval(arg) for arg in node.args]
        kwargs = {str(keyword.arg): self._eval(keyword.value) for keyword in node.keywords}
        match node.func:
            case ast.Name(name) if name in FUNCTIONS:
                return FUNCTIONS[name](*args, **kwargs)
            case ast.Name(name):
                return self.scope.call(name, args, kwargs)
            case ast.Attribute(owner, name):
                value = self._eval(owner)
                if name in METHODS.get(type(value), ()):
                    result = getattr(value, name)(*args, **kwargs)
                    return list(result) if name in ("keys", "values", "items") else result
        raise TypeError(f"{ast.unparse(node.func)} cannot be called.")

    def _eval_formattedvalue(self, node: ast.FormattedValue) -> str:
        value = self._eval(node.value)
        if node.format_spec:
            return format(value, self._eval(node.format_spec))
        return as_text(value) if isinstance(value, list | dict) else str(value)


_idle = [_Evaluator()]  # one is slow to make, and a `let` or another thread needs its own
_SYNTAX = (*_idle[0].nodes, *_OPERATORS, ast.boolop, ast.expr_context, ast.comprehension)


class Expr:
    """An expression of the contract's own text. Nothing else is ever evaluated."""

    __slots__ = ("text", "tree")

    def __init__(self, text: str) -> None:
        self.text = text
        try:
            self.tree = self._parse()
        except (SyntaxError, RecursionError, MemoryError) as error:
            raise ValueError(f"Cannot read `{text[:200]}`: {getattr(error, 'msg', 'nested too deeply')}.") from None
        for node in ast.walk(self.tree):
            if not isinstance(node, _SYNTAX):
                raise ValueError(f"`{text}` uses syntax that conditions do not have ({type(node).__name__}).")
            if isinstance(node, ast.Constant) and isinstance(node.value, float):
                node.value = self._exact(node)  # type: ignore[assignment]

    def _parse(self) -> ast.expr:
        if not self.text.strip():
            raise SyntaxError("it is empty")
        return ast.parse(f"({self.text}\n)", mode="eval").body

    def _exact(self, node: ast.Constant) -> Decimal:
        return Decimal(ast.get_source_segment(f"({self.text}\n)", node) or "")

    def evaluate(self, scope: Scope) -> Json:
        try:
            evaluator = _idle.pop()
        except IndexError:
            evaluator = _Evaluator()
        evaluator.scope = scope
        try:
            return evaluator.eval(self.text, self.tree)
        finally:
            del evaluator.scope
            _idle.append(evaluator)

    def holds(self, scope: Scope) -> bool:
        value = self.evaluate(scope)
        if not isinstance(value, bool):
            raise TypeError(f"`{self.text}` is neither true nor false.")
        return value


class Template(Expr):
    """Text with expressions in braces."""

    __slots__ = ()

    def _parse(self) -> ast.expr:
        quotes = "'''" if '"""' in self.text else '"""'
        return ast.parse(f"rf{quotes}{self.text} {quotes}", mode="eval").body  # the space guards a last quote

    def _exact(self, node: ast.Constant) -> Decimal:
        return Decimal(repr(node.value))  # Python 3.11 gives no true positions inside an f-string

    def evaluate(self, scope: Scope) -> str:
        return str(super().evaluate(scope))[:-1]


def moment(text: str) -> datetime:
    """An ISO 8601 date or time from data. One without a zone is taken as UTC."""
    time = datetime.fromisoformat(text)
    return time if time.tzinfo else time.replace(tzinfo=UTC)
