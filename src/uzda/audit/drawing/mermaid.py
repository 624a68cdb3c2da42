"""A picture as a Mermaid flowchart."""

import re
from collections.abc import Iterator

from uzda.audit.drawing.picture import MARKS, Box, Picture, line

# All but what is known to be inert in Mermaid, Markdown and HTML. Mermaid obeys `direction TB` even within quotes.
_ACTIVE = re.compile(r"[^\w .,'=!?()/{}…\xd7+-]|\b_|_\b|^[+-]|(?<=direction) |(?<=www)\.|(?<=\d)[.)](?= )")
_LINKS = {"next": "-->", "choose": "-.->", "error": "-.-x"}


def as_mermaid(picture: Picture) -> str:
    boxes = list(_every(picture.boxes))
    ids = {box: f"n{number}" for number, box in enumerate(boxes)}  # names are only ever labels
    lines, styles = list(_declare(picture.boxes, ids)), []
    for number, (box, arrow) in enumerate((it, out) for it in boxes for out in it.arrows):
        label = f'|"{_text(arrow.label)}"|' if arrow.label else ""
        lines.append(f"{ids[box]} {_LINKS[arrow.style]}{label} {ids[arrow.to]}")
        if arrow.taken or arrow.style != "next":
            styles.append(f"linkStyle {number} stroke:{arrow.ink}{',stroke-width:3px' * arrow.taken}")
    for state, (fill, stroke) in MARKS.items():
        if marked := ",".join(ids[box] for box in boxes if box.state == state):
            styles += [f"classDef {state} fill:{fill},stroke:{stroke},color:#0f172a", f"class {marked} {state}"]
    about = [f"%% {picture.run}"] if picture.run else []
    return "\n  ".join(["flowchart TD", *about, *lines, *styles]) + "\n"


def _every(boxes: list[Box]) -> Iterator[Box]:
    for box in boxes:
        yield box
        yield from _every(box.inner)


def _declare(boxes: list[Box], ids: dict[Box, str]) -> Iterator[str]:
    for box in boxes:
        about = " · ".join(map(_text, filter(None, [box.kind, box.detail])))
        rows = [f"<b>{_text(line(box.name, 40))}</b>", about, *([f"<i>{box.note}</i>"] if box.note else [])]
        if box.dot:
            yield f'{ids[box]}(["{box.kind}"])'
        elif box.inner:
            yield f'subgraph {ids[box]} ["{" · ".join(rows)}"]'
            yield from (f"  {it}" for it in _declare(box.inner, ids))
            yield "end"
        else:
            yield f'{ids[box]}("{"<br>".join(rows)}")'


def _text(text: str) -> str:
    return _ACTIVE.sub(lambda found: f"#{ord(found[0])};", text)
