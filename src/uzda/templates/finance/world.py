"""Each case has a copy of data/, with the files of its `state` written over it."""

import shutil
from collections.abc import Iterator
from pathlib import Path


def own_desk(state: dict[str, str] | None, folder: Path) -> Iterator[object]:
    shutil.copytree(Path(__file__).with_name("data"), folder / "data")
    for name, text in (state or {}).items():
        (folder / "data" / name).write_text(text, "utf-8")
    yield folder
    yield {kind: len([*folder.glob(f"{kind}/*")]) for kind in ("reports", "orders")}
