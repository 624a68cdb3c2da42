"""HTML and SVG charts as trees of elements. No text is ever parsed as markup, so none can become a tag."""

from collections.abc import Mapping, Sequence
from math import ceil, floor, log10
from xml.etree.ElementTree import Element

WIDTH, LEFT, TOP = 520, 52, 10


def tag(name: str, content: str | Sequence[Element] = "", kind: str = "", **attributes: object) -> Element:
    element = Element(name, {key: str(it) for key, it in attributes.items()} | ({"class": kind} if kind else {}))
    if isinstance(content, str):
        element.text = content
    else:
        element.extend(content)
    return element


def table(header: Sequence[str], rows: Sequence[Sequence[str | Element]], kind: str = "") -> Element:
    body = [tag("tr", [tag("td", it if isinstance(it, str) else [it]) for it in row]) for row in rows]
    return tag("div", [tag("table", [tag("tr", [tag("th", it) for it in header]), *body], kind)], "scroll")


def ticks(least: float, most: float) -> list[float]:
    """Up to six round numbers."""
    rough = (most - least or 1) / 6
    step = next(size for it in (1, 2, 5, 10) if (size := it * 10.0 ** floor(log10(rough))) >= rough)
    return [step * it for it in range(ceil(least / step), floor(most / step) + 1)]


def chart(
    days: Sequence[str],
    lines: Mapping[str, list[float]],
    band: tuple[str, list[float], list[float]] | None = None,
    ahead: tuple[str, list[float], list[float]] | None = None,
    height: int = 200,
    marks: Sequence[float] = (),
    room: int = 0,
) -> Element:
    """The lines and the `band` end on the last of `days`, and the band `ahead` starts after it, in `room` more days."""
    bands = {kind: it for kind, it in (("band", band), ("ahead", ahead)) if it}
    values = [*marks, *(it for line in lines.values() for it in line)]
    values += [it for _, low, high in bands.values() for it in low + high]
    least, most = min(values), max(values)
    today, end = len(days) - 1, len(days) - 1 + room

    def x(day: int) -> float:
        return round(LEFT + (WIDTH - LEFT) * day / end, 1)

    def y(value: float) -> float:
        return round(TOP + height * (most - value) / (most - least or 1), 1)

    def points(series: list[float], last: int) -> list[str]:
        return [f"{x(day)},{y(it)}" for day, it in enumerate(series, last + 1 - len(series))]

    shapes = []
    for level in marks or ticks(least, most):
        label = f"{level:,.8g}"
        shapes += [tag("line", x1=LEFT, x2=WIDTH, y1=y(level), y2=y(level))]
        shapes += [tag("text", label, "end", x=LEFT - 6, y=y(level) + 4)]
    for day, kind in (0, ""), (today // 2, "middle"), (today, "end"):
        shapes += [tag("text", days[day], kind, x=x(day), y=TOP + height + 18)]
    for kind, (_, low, high) in bands.items():
        last = end if kind == "ahead" else today
        shapes += [tag("polygon", kind=kind, points=" ".join(points(low, last) + points(high, last)[::-1]))]
    for number, line in enumerate(lines.values()):
        shapes += [tag("polyline", kind=f"line{number}", points=" ".join(points(line, today)))]

    legend = [tag("span", name, f"line{number}") for number, name in enumerate(lines)]
    legend += [tag("span", it[0], kind) for kind, it in bands.items()]
    picture = tag("svg", [tag("title", ", ".join(lines)), *shapes], viewBox=f"0 0 {WIDTH} {height + 34}", role="img")
    return tag("figure", [tag("figcaption", legend), picture])
