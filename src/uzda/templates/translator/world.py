"""The folder in which each of the cases is played: the glossary, and the case's own files and memory."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from desk import memory

from uzda import read_text


def own_desk(state: dict[str, Any], folder: Path) -> Iterator[object]:
    shutil.copy(Path(__file__).with_name("glossary.csv"), folder)
    (folder / "source").mkdir()
    for name, text in state.get("source", {}).items():
        (folder / "source" / name).write_text(text, "utf-8")
    with memory(folder) as db:
        db.executemany("INSERT INTO approved VALUES ('ru', ?, '', ?)", state.get("memory", {}).items())
    yield folder
    with memory(folder) as db:
        remembered = dict(db.execute("SELECT source, translation FROM approved"))
    yield {"memory": remembered, "translated": {it.name: read_text(it) for it in folder.glob("translated/*/*")}}
