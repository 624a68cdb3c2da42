"""What is drawn, whatever the format: boxes within boxes, and the arrows between those of one level."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from uzda.contract.nodes import Node
from uzda.types import Json, UsageError

MARKS = {  # fill and stroke, of the weightiest first
    "waiting": ("#fef3c7", "#b45309"),
    "failed": ("#fee2e2", "#b91c1c"),
    "stopped": ("#fee2e2", "#b91c1c"),
    "cancelled": ("#fee2e2", "#b91c1c"),
    "visited": ("#dcfce7", "#15803d"),
}
INKS = {"next": "#64748b", "choose": "#7c3aed", "error": "#dc2626"}


@dataclass(eq=False)
class Arrow:
    to: "Box"
    style: Literal["next", "choose", "error"] = "next"
    label: str = ""
    when: str | None = None
    taken: bool = False

    @property
    def ink(self) -> str:
        return MARKS["visited"][1] if self.taken and self.style == "next" else INKS[self.style]


@dataclass(eq=False)
class Box:
    """A node, or the dot at the `start` or an `end` of a path. `marks` counts its visits, and how they went wrong."""

    kind: str
    name: str = ""
    detail: str = ""
    inner: list["Box"] = field(default_factory=list)
    arrows: list[Arrow] = field(default_factory=list)
    marks: Counter[str] = field(default_factory=Counter)
    items: int | None = None

    @property
    def dot(self) -> bool:
        return self.kind in ("start", "end")

    @property
    def state(self) -> str | None:
        return next((it for it in MARKS if self.marks[it]), None)

    @property
    def note(self) -> str:
        """The marks in words, as colour alone is lost on some readers and printers."""
        visits = self.marks["visited"]
        words = [f"\N{MULTIPLICATION SIGN}{visits}"] if visits > 1 else []
        words += [] if self.items is None else [f"{self.items:,} item{'s' * (self.items != 1)}"]
        words += [f"{n} {it}" if visits > 1 else it for it, n in self.marks.items() if it != "visited"]
        return ", ".join(words)


@dataclass
class Picture:
    title: str
    boxes: list[Box]
    run: str = ""


def picture_of(data: Json) -> Picture:
    """Takes a contract as it was written, so no value from the environment can get in."""
    graph = {"workflow": {"workflow": data["workflow"]}} if data.get("workflow") else data.get("graph")
    if not graph:
        raise UsageError(f"The contract of '{data['name']}' has no `graph` to draw. `uzda check` lists its tools.")
    return Picture(line(data["name"], 60), _path({name: Node.model_validate(_bare(it)) for name, it in graph.items()}))


def line(text: str, width: int) -> str:
    """One short line, in which nothing is invisible or barred from XML."""
    text = "".join(it if it.isprintable() else ascii(it)[1:-1] for it in " ".join(text.split())[: width + 1])
    return text if len(text) <= width else f"{text[: width - 1].rstrip()}…"


def _bare(node: Json) -> Json:
    """Without `using`, which need not be valid until its `${NAME}` is filled in."""
    within = {
        key: {name: _bare(it) for name, it in node[key].items()} for key in ("graph", "parallel") if node.get(key)
    }
    each = {"each": _bare(node["each"])} if node.get("each") else {}
    return {key: it for key, it in node.items() if key != "using"} | within | each


def _path(graph: Mapping[str, Node]) -> list[Box]:
    boxes, ends = {name: _box(name, node) for name, node in graph.items()}, []
    for name, node in graph.items():
        arrows = boxes[name].arrows
        for edge in node.next:
            label = _short(edge.when.text) if edge.when else "otherwise" if arrows else ""
            arrows.append(Arrow(boxes[edge.to], "next", label, edge.when.text if edge.when else None))
        for to, when in node.choose.items():
            arrows.append(Arrow(boxes[to], "choose", line(f"choose: {when}", 48) if when else "choose"))
        if node.last:  # an end of its own, as a shared one would draw lines across everything
            ends.append(Box("end"))
            arrows.append(Arrow(ends[-1]))
        if node.on_error:
            arrows.append(Arrow(boxes[node.on_error], "error", "on error"))
    return [Box("start", arrows=[Arrow(next(iter(boxes.values())))]), *boxes.values(), *ends]


def _box(name: str, node: Node) -> Box:
    inner = _path(node.graph) if node.graph else [_box(str(place[-1]), it) for place, it in node.inner()]
    what = getattr(node, node.kind)
    what = ", ".join(goal.name for goal in what.goals) if node.goals else getattr(what, "task", what)
    text = what if isinstance(what, str) else getattr(what, "text", "")
    return Box(node.kind, name, _short(text), inner)


def _short(text: str) -> str:
    return line(re.sub(r"(?<![\w.])state\.(?=\w)", "", text), 48)
