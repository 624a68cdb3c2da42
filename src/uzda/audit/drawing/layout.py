"""Lays a directed graph out in rows, top down. Nodes take the even rows, and the edges' labels the odd ones."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from itertools import combinations, pairwise
from math import fsum
from random import Random

GAP, COLUMNS = 22, 4


@dataclass(eq=False)
class Cell:
    """A node, a label, or the point where an edge crosses a row. `x` is its middle; `top` and `bottom` its row's."""

    width: float = 0
    height: float = 0
    row: int = 0
    x: float = 0
    top: float = 0
    bottom: float = 0
    above: list["Cell"] = field(default_factory=list)
    below: list["Cell"] = field(default_factory=list)


@dataclass(eq=False)
class Edge:
    """Long edges of one `kind` to one node share a lane, which keeps big graphs narrow and quick."""

    source: Cell
    target: Cell
    label: Cell
    kind: Hashable
    cells: list[Cell] = field(default_factory=list)
    """All that it passes, from the top down."""


def arrange(nodes: list[Cell], edges: list[Edge]) -> tuple[float, float]:
    """Places the cells, and returns the width and height of the whole. No edge may lead from a node to itself."""
    _rank(nodes, edges)
    rows: list[list[Cell]] = [[] for _ in range(max(node.row for node in nodes) + 1)]
    for cell in dict.fromkeys([*nodes, *_route(edges)]):
        rows[cell.row].append(cell)
    rows = [row for row in rows if row]
    sweeps = max(1, min(12, 30_000 // sum(map(len, rows))))
    rows = _untangle(rows, min(sweeps, 3), tries=min(20, 2000 // sum(map(len, rows))))
    for number in range(2 * sweeps + 1):
        _sweep(rows, down=number % 2 == 0, reorder=False)
    for row in rows:  # a label moves over its lower end, so that its edge bends only once
        if row[0].row % 2:
            _spread(row, {cell: cell.below[0].x for cell in row})
    left, y = min(row[0].x - row[0].width / 2 for row in rows), 0.0
    for row in rows:
        slant = max((abs(cell.x - left - it.x) for cell in row for it in cell.above), default=0)
        y += 0 if row is rows[0] else 15 + min(slant / 7, 40)
        bottom = y + max(cell.height for cell in row)
        for cell in row:
            cell.x, cell.top, cell.bottom = cell.x - left, y, bottom
        y = bottom
    return max(row[-1].x + row[-1].width / 2 for row in rows), y


def _rank(nodes: list[Cell], edges: list[Edge]) -> None:
    """Each node goes below all that lead to it, but for the edges that close a cycle."""
    targets: defaultdict[Cell, list[Cell]] = defaultdict(list)
    for edge in edges:
        targets[edge.source].append(edge.target)
    seen: set[Cell] = set()
    finished: dict[Cell, int] = {}
    for number, root in enumerate(nodes):
        root.row = 0 if edges else number // COLUMNS * 2
        stack = [] if root in seen else [root]
        while stack:  # not by recursion, as a chain may be long
            seen.add(stack[-1])
            if following := next((it for it in targets[stack[-1]] if it not in seen), None):
                stack.append(following)
            else:
                finished[stack.pop()] = len(finished)
    for node in reversed(finished):
        for target in targets[node]:
            if finished[target] < finished[node]:
                target.row = max(target.row, node.row + 2)


def _route(edges: list[Edge]) -> list[Cell]:
    lanes: defaultdict[Hashable, Cell] = defaultdict(Cell)
    for edge in edges:
        step = 1 if edge.source.row < edge.target.row else -1
        rows = range(edge.source.row + step, edge.target.row, step)
        between = [edge.label, *(lanes[edge.target, edge.kind, row] for row in rows[1:])]
        for row, cell in zip(rows, between, strict=True):
            cell.row = row
        edge.cells = [edge.source, *between, edge.target][::step]
        for upper, lower in pairwise(edge.cells):
            if lower not in upper.below:
                upper.below.append(lower)
                lower.above.append(upper)
    return [cell for edge in edges for cell in edge.cells]


def _untangle(rows: list[list[Cell]], sweeps: int, tries: int) -> list[list[Cell]]:
    """Sweeps get stuck, so a small graph is also tried from other orders than the written one, always the same."""
    chance, found = Random(0), []
    for _ in range(max(tries, 1)):
        for number in range(2 * sweeps + 1):
            _sweep(rows, down=number % 2 == 0, reorder=True)
        links = ([(cell.x, it.x) for cell in row for it in cell.below] for row in rows if tries > 1)
        crossings = sum((a - c) * (b - d) < 0 for row in links for (a, b), (c, d) in combinations(row, 2))
        found.append((crossings, rows))
        if not crossings:
            break
        rows = [sorted(row, key=lambda _: chance.random()) for row in rows]
    return min(found, key=lambda it: it[0])[1]


def _sweep(rows: list[list[Cell]], *, down: bool, reorder: bool) -> None:
    """Draws each cell towards its neighbours in the row before."""
    for row in rows if down else reversed(rows):
        wishes = {}
        for cell in row:
            near = (cell.above if down else cell.below) or (cell.above if not reorder else [])
            wishes[cell] = fsum(it.x for it in near) / len(near) if near else cell.x  # `sum` varies with Python
        if reorder:
            row.sort(key=wishes.__getitem__)
        _spread(row, wishes)


def _spread(row: list[Cell], wishes: dict[Cell, float]) -> None:
    """The places nearest to the wishes at which none overlap: cells that would are pooled, and move as one."""
    offsets, edge = [], 0.0
    pools: list[tuple[float, int]] = []
    for cell in row:
        offsets.append(edge + cell.width / 2)
        edge += cell.width + GAP
        total, size = wishes[cell] - offsets[-1], 1
        while pools and pools[-1][0] / pools[-1][1] > total / size:
            total, size = total + pools[-1][0], size + pools.pop()[1]
        pools.append((total, size))
    shifts = (total / size for total, size in pools for _ in range(size))
    for cell, offset, shift in zip(row, offsets, shifts, strict=True):
        cell.x = offset + shift
