"""A picture as an SVG that needs nothing else. It has no style sheet, which would leak into a page that inlines it."""

from html import escape
from itertools import pairwise
from math import fsum
from textwrap import wrap
from typing import NamedTuple
from unicodedata import east_asian_width

from uzda.audit.drawing.layout import Cell, Edge, arrange
from uzda.audit.drawing.picture import INKS, MARKS, Arrow, Box, Picture, line

PAD, LINE, LOOP = 12, 14, 30
_DARK, _GREY = "#0f172a", "#475569"
_DASHES = {"next": "none", "choose": "7 4", "error": "2 4"}
_KINDS = {"tool": "#0369a1", "python": _GREY, "workflow": _GREY, "graph": _GREY, "map": _GREY, "parallel": _GREY}
_KINDS |= dict.fromkeys(["ask", "say", "handover"], "#0f766e")  # in all others a model works


class Shape(NamedTuple):
    width: float
    height: float
    svg: str


def as_svg(picture: Picture) -> str:
    graph = _level(picture.boxes, faded=bool(picture.run))
    inner = max(graph.width, _width(picture.title, 16), _width(picture.run, 11))
    top = 72 if picture.run else 56
    width, height = inner + 48, graph.height + top + 24
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" role="img"'
        f' viewBox="0 0 {width:.0f} {height:.0f}" font-family="Helvetica, Arial, sans-serif">\n'
        f"<title>{escape(picture.title)}</title>\n"
        + _rect(width, height, "#fff")
        + _text(24, 34, picture.title, 16, _DARK, 'font-weight="bold"')
        + _text(24, 52, picture.run, 11, _GREY)
        + _at(24 + (inner - graph.width) / 2, top, graph.svg)
        + "</svg>\n"
    )


def _level(boxes: list[Box], *, faded: bool) -> Shape:
    """With `faded`, what the run did not reach steps back."""
    shapes = {box: _box(box, faded) for box in boxes}
    arrows = [(box, arrow) for box in boxes for arrow in box.arrows]
    labels = {arrow: _label(arrow) for _, arrow in arrows}
    cells, loops = {}, {box: [it for it in box.arrows if it.to is box] for box in boxes}
    for box, shape in shapes.items():  # room for loops on both sides keeps the box in the middle of its cell
        room = max((LOOP + 4 + labels[it].width for it in loops[box]), default=0)
        cells[box] = Cell(shape.width + 2 * room, max(shape.height, 34 * len(loops[box])))
    edges = {
        arrow: Edge(cells[box], cells[arrow.to], Cell(*labels[arrow][:2]), arrow.style)
        for box, arrow in arrows
        if arrow.to is not box
    }
    width, height = arrange([*cells.values()], [*edges.values()])
    sizes, lines, texts = {cells[box]: shape for box, shape in shapes.items()}, [], []
    for box, arrow in sorted(arrows, key=lambda it: it[1].taken):  # in a shared lane, the one taken lies on top
        label, cell = labels[arrow], cells[box]
        if edge := edges.get(arrow):
            path, x, y = _curve(edge, sizes), edge.label.x, (edge.label.top + edge.label.bottom) / 2
        else:
            x = cell.x + shapes[box].width / 2
            y = cell.top + shapes[box].height * (loops[box].index(arrow) + 0.5) / len(loops[box])
            path = f"M{x:.0f} {y - 8:.0f}c{LOOP + 8} -12 {LOOP + 8} 28 0 16", f"M{x:.0f} {y + 8:.0f}l7 6l2 -8z"
            x += LOOP + 4 + label.width / 2
        pale = ' opacity=".45"' * (faded and not arrow.taken)
        lines.append(
            f'<g{pale}><path d="{path[0]}" fill="none" stroke="{arrow.ink}" stroke-width="{1.3 + 1.2 * arrow.taken}"'
            f' stroke-dasharray="{_DASHES[arrow.style]}"/><path d="{path[1]}" fill="{arrow.ink}"/></g>\n'
        )
        texts.append(_at(x - label.width / 2, y - label.height / 2, label.svg))
    nodes = [_at(cell.x - shape.width / 2, cell.top, shape.svg) for cell, shape in sizes.items()]
    return Shape(width, height, "".join([*lines, *texts, *nodes]))


def _curve(edge: Edge, sizes: dict[Cell, Shape]) -> tuple[str, str]:
    """The line and its head. It runs straight through each row and bends only between rows, so it hits no box."""
    first, *between, last = edge.cells
    start, end = _port(first, first.below, between[0], sizes), _port(last, last.above, between[-1], sizes)
    down, top = last is edge.target, first.top + sizes[first].height
    between = [it for it in between if it.bottom > it.top]  # a row without labels is only room to bend in
    stops = [(start, 0.0, first.bottom), *((it.x, it.top, it.bottom) for it in between), (end, last.top - 6 * down, 0)]
    path = f"M{start:.0f} {top + 6 * (not down):.0f}"
    for (x, _, y), (next_x, next_y, _) in pairwise(stops):
        if abs(x - next_x) >= 0.5:
            y = max(y, top + 6 * (not down))
            middle = (y + next_y) / 2
            path += f"V{y:.0f}C{x:.0f} {middle:.0f} {next_x:.0f} {middle:.0f} {next_x:.0f} {next_y:.0f}"
    head = f"M{end:.0f} {last.top:.0f}l-4 -8h8z" if down else f"M{start:.0f} {top:.0f}l-4 8h8z"
    return f"{path}V{stops[-1][1]:.0f}", head


def _port(node: Cell, neighbours: list[Cell], one: Cell, sizes: dict[Cell, Shape]) -> float:
    """Edges meet a box in the order in which they come, each as near to straight on as its share of the side allows."""
    side = max(sizes[node].width - 2 * PAD, 0)
    share = side / len(neighbours)
    middle = node.x - side / 2 + share * (sum(it.x < one.x for it in neighbours) + 0.5)
    play = max(share / 2 - 8, 0)
    return one.x if abs(one.x - middle) <= play else middle


def _label(arrow: Arrow) -> Shape:
    if not (rows := wrap(arrow.label, 26)):
        return Shape(0, 0, "")
    width, height = max(_width(it, 11) for it in rows) + 8, LINE * len(rows) + 4
    ink = _GREY if arrow.style == "next" else INKS[arrow.style]
    texts = (_text(width / 2, 13 + LINE * i, it, 11, ink, 'text-anchor="middle"') for i, it in enumerate(rows))
    return Shape(width, height, _rect(width, height, "#fff", 'rx="4"') + "".join(texts))


def _box(box: Box, faded: bool) -> Shape:
    fill, stroke = MARKS[box.state] if box.state else ("#f8fafc", "#cbd5e1" if faded else "#94a3b8")
    if box.dot:
        ink = stroke if faded else _GREY
        ring = f'<circle cx="8" cy="8" r="7.5" fill="#fff" stroke="{ink}"/>' * (box.kind == "end")
        return Shape(16, 16, f'{ring}<circle cx="8" cy="8" r="{4.5 if ring else 8}" fill="{ink}"/>')
    name, rows = line(box.name, 40), wrap(box.detail, 48 if box.inner else 26)
    inner = _level(box.inner, faded=faded) if box.inner else Shape(0, 0, "")
    heading = _width(name, 14) + 14 + _width(box.kind, 11)
    width = max(heading, inner.width, _width(box.note, 12), *(_width(it, 11) for it in rows)) + 2 * PAD
    top = 32 + LINE * (len(rows) + bool(box.note))
    height = top + (inner.height + PAD + 4 if box.inner else 0)
    frame = f'rx="8" stroke="{stroke}" stroke-width="{1.8 if box.state else 1}"'
    parts = [
        _rect(width, height, "#fff" if box.inner else fill, frame),
        _text(PAD, 20, name, 13, _GREY if faded and not box.state else _DARK, 'font-weight="bold"'),
        _text(width - PAD, 20, box.kind, 11, _KINDS.get(box.kind, INKS["choose"]), 'text-anchor="end"'),
        *(_text(PAD, 36 + LINE * i, it, 11, _GREY) for i, it in enumerate(rows)),
        _text(PAD, top - 10, box.note, 11, stroke, 'font-weight="bold"'),
        _at((width - inner.width) / 2, top + 4, inner.svg),
    ]
    return Shape(width, height, "".join(parts))


def _width(text: str, size: int) -> float:
    """An estimate on the wide side, as the reader's font is not known."""
    return size * fsum(map(_em, text))


def _em(char: str) -> float:
    if char in "mwMW@%…жмфшщыюЖМФШЩЫЮ" or east_asian_width(char) in "WF":
        return 0.9 if char.isascii() else 1
    return 0.32 if char in " .,:;'!|ijlft()[]" else 0.74 if char.isupper() else 0.59


def _at(x: float, y: float, svg: str) -> str:
    return svg and f'<g transform="translate({x:.0f} {y:.0f})">{svg}</g>\n'


def _rect(width: float, height: float, fill: str, more: str = "") -> str:
    return f'<rect width="{width:.0f}" height="{height:.0f}" fill="{fill}" {more}/>'


def _text(x: float, y: float, text: str, size: int, fill: str, more: str = "") -> str:
    return text and f'<text x="{x:.0f}" y="{y:.0f}" font-size="{size}" fill="{fill}" {more}>{escape(text)}</text>'
