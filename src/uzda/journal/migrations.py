"""Brings a SQLite file up to the present format. Its version is how many of the scripts it has had."""

import sqlite3
from collections.abc import Sequence

from uzda.types import StoreError


def migrate(db: sqlite3.Connection, scripts: Sequence[str], where: object) -> None:
    if _version(db, len(scripts), where) < len(scripts):
        with db:
            db.execute("BEGIN IMMEDIATE")
            for script in scripts[_version(db, len(scripts), where) :]:  # another process may have come first
                for statement in script.split(";"):
                    db.execute(statement)
            db.execute(f"PRAGMA user_version = {len(scripts)}")


def _version(db: sqlite3.Connection, known: int, where: object) -> int:
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > known:
        raise StoreError(f"The store in {where} has format {version}, and this Uzda knows only {known}. Upgrade Uzda.")
    return int(version)
