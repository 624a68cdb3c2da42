"""Whether conditions can hold together, as far as comparisons with constants can tell.

Any other test is taken as free to be true or false, so "never" is certain and "maybe" is not.
"""

import ast
import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import pairwise, product
from math import prod
from typing import Any, TypeAlias

from uzda.contract.conditions import Expr

World: TypeAlias = dict[str, Any]
Test: TypeAlias = Callable[[World], bool]
Lets: TypeAlias = Mapping[str, tuple[Expr, int]]

MAX_WORLDS = 20_000
_ORDER = {ast.Lt: operator.lt, ast.Gt: operator.gt}
_MIRROR = {ast.Lt: ast.Gt, ast.Gt: ast.Lt, ast.Eq: ast.Eq}
_OPPOSITE = {ast.NotEq: ast.Eq, ast.NotIn: ast.In, ast.IsNot: ast.Is, ast.GtE: ast.Lt, ast.LtE: ast.Gt}


def reached(expr: Expr | None, lets: Lets, seen: frozenset[str] = frozenset()) -> Iterator[ast.AST]:
    """Every node of `expr`, and of the `let`s that it uses."""
    for node in ast.walk(expr.tree) if expr else ():
        yield node
        if isinstance(node, ast.Name) and node.id in lets and node.id not in seen:
            yield from reached(lets[node.id][0], lets, seen | {node.id})


def unread_by(whens: Sequence[Expr | None], lets: Lets, names: Iterable[str]) -> list[str]:
    """Those of a call's arguments that none of these conditions reads."""
    nodes = [node for when in whens for node in reached(when, lets)]
    keys = [node.attr for node in nodes if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "args"]
    whole = sum(isinstance(node, ast.Name) and node.id == "args" for node in nodes) > len(keys)
    return [] if whole else [name for name in names if name not in keys]


def can_match(when: Expr | None, earlier: Sequence[Expr | None], lets: Lets, given: str = "True") -> bool:
    """Whether `when` and `given` may hold while no `earlier` condition does. A missing one always holds."""
    if None in earlier:
        return False
    logic = _Logic(lets)
    wanted = [logic.compile(it, True) for it in (when, Expr(given)) if it]
    terms = {term for _, used in wanted for term in used}
    for test, used in [logic.compile(it, False) for it in earlier if it]:
        if not used or used & terms:  # the others could only slow the search
            wanted.append((test, used))
    domains = {term: logic.values(term) for _, used in wanted for term in used}
    if prod(map(len, domains.values())) > MAX_WORLDS:
        return True
    worlds = (dict(zip(domains, values, strict=True)) for values in product(*domains.values()))
    return any(all(test(world) for test, _ in wanted) for world in worlds)


def _constant(node: ast.expr) -> list[Any]:
    """The value of a literal, as a list of one, or an empty list."""
    match node:
        case ast.Constant(value):
            return [value]
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | Decimal() as value)):
            return [-value]
    return []


def _is_number(value: object) -> bool:
    return isinstance(value, int | Decimal)


class _Logic:
    def __init__(self, lets: Lets) -> None:
        self.lets = lets
        self.constants: defaultdict[str, set[Any]] = defaultdict(set)
        self.used: set[str] = set()

    def compile(self, expr: Expr, outcome: bool) -> tuple[Test, set[str]]:
        self.used = set()
        test = self._test(expr.tree)
        return (lambda world: test(world) is outcome), self.used

    def values(self, term: str) -> list[Any]:
        """One value from each region that the constants tell apart."""
        if not (constants := self.constants[term]):
            return [False, True]
        numbers = sorted(Decimal(it) for it in constants if _is_number(it))
        between = [(a + b) / 2 for a, b in pairwise(numbers)]
        return [*constants, *between, *([numbers[0] - 1, numbers[-1] + 1] if numbers else [object()])]

    def _test(self, node: ast.expr) -> Test:
        match node:
            case ast.Constant(value):
                return lambda _: bool(value)
            case ast.Name(name) if name in self.lets and not self.lets[name][1]:
                return self._test(self.lets[name][0].tree)
            case ast.UnaryOp(ast.Not(), inner):
                test = self._test(inner)
                return lambda world: not test(world)
            case ast.BoolOp(op, parts):
                tests, join = [self._test(part) for part in parts], all if isinstance(op, ast.And) else any
                return lambda world: join(test(world) for test in tests)
            case ast.Compare(first, ops, rest):
                pairs = zip(pairwise([first, *rest]), ops, strict=True)
                tests = [self._compare(left, type(op), right) for (left, right), op in pairs]
                return lambda world: all(test(world) for test in tests)
        return self._free(f"bool({ast.unparse(node)})")

    def _free(self, term: str) -> Test:
        self.used.add(term)
        return lambda world: bool(world[term])

    def _compare(self, left: ast.expr, op: Any, right: ast.expr) -> Test:
        if op in _OPPOSITE:
            test = self._compare(left, _OPPOSITE[op], right)
            return lambda world: not test(world)
        if _constant(left) and not _constant(right) and op in _MIRROR:
            left, op, right = right, _MIRROR[op], left
        term, known = ast.unparse(left), _constant(right)
        if op is ast.In and isinstance(right, ast.List | ast.Tuple | ast.Set) and all(map(_constant, right.elts)):
            op, known = ast.Eq, [value for item in right.elts for value in _constant(item)]
        if not known or not (op is ast.Eq or (op in _ORDER and _is_number(known[0]))):
            return self._free(f"{term} {op.__name__} {ast.unparse(right)}")
        self.used.add(term)
        self.constants[term].update(known)
        if op is ast.Eq:
            return lambda world: world[term] in known
        return lambda world: _is_number(world[term]) and _ORDER[op](world[term], known[0])
