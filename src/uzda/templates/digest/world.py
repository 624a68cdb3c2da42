"""The archive with which each of the cases is played."""

from collections.abc import Iterator
from pathlib import Path

from archive import archive


def own_archive(state: dict[str, list[str]] | None, folder: Path) -> Iterator[object]:
    path = folder / "digest.db"
    with archive(path) as db:
        db.executemany("INSERT INTO covered VALUES (?)", [[it] for it in (state or {}).get("covered", [])])
    yield path
    with archive(path) as db:
        covered = sorted(link for (link,) in db.execute("SELECT link FROM covered"))
    yield {"covered": covered}
