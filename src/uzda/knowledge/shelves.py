"""Where a store keeps its shelves. Each has a name like a path: a file beside SQLite, or rows in PostgreSQL."""

import asyncio
import os
import shutil
import sqlite3
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from uzda.journal.sealing import Seal
from uzda.journal.store import Store
from uzda.knowledge.sealed import File, SealedShelf
from uzda.knowledge.shelf import Shelf, SqliteShelf
from uzda.types import StoreError


def named(folder: str, *whose: str, suffix: str = ".db") -> str:
    return f"{folder}/{sha256(ascii(whose).encode()).hexdigest()[:32]}{suffix}"


def path_of(store: Store, name: str) -> Path:
    kind, _, rest = name.partition("/")
    return store.files(kind) / rest


async def exists(store: Store, name: str) -> bool:
    if store.pool:
        return bool(await store.pool.ask("SELECT name FROM shelves WHERE name = ?", name))
    return path_of(store, name).exists()


async def names(store: Store, folder: str) -> list[str]:
    if store.pool:
        return sorted(it for (it,) in await store.pool.ask("SELECT name FROM shelves WHERE name LIKE ?", f"{folder}/%"))
    top = path_of(store, folder)
    return sorted(f"{folder}/{it.relative_to(top)}" for it in top.rglob("*.db"))


async def remove(store: Store, folder: str) -> None:
    if store.pool:
        await store.pool.ask("DELETE FROM shelves WHERE name LIKE ?", f"{folder}/%")
    else:
        shutil.rmtree(path_of(store, folder), ignore_errors=True)


async def open_shelf(store: Store, name: str, formats: tuple[str, ...]) -> Shelf:
    def work() -> Shelf:
        if store.pool:
            return in_postgres(store.pool, name, formats, store.seal)
        if not (path := path_of(store, name)).exists():
            path.parent.mkdir(0o700, exist_ok=True)
            path.touch(0o600)
        return _in_file(path, formats, store.seal, os.getpid(), 0 if store.seal else path.stat().st_ino)

    try:
        return await asyncio.to_thread(work)
    except (OSError, sqlite3.Error) as error:
        raise StoreError(f"Cannot open {path_of(store, name)}: {getattr(error, 'strerror', error)}.") from error


@lru_cache(64)
def _in_file(path: Path, formats: tuple[str, ...], seal: Seal | None, *_: int) -> Shelf:
    return SealedShelf(str(path), File(path), formats, seal) if seal else SqliteShelf(path, formats)


@lru_cache(64)
def in_postgres(pool: Any, name: str, formats: tuple[str, ...], seal: Seal | None) -> Shelf:
    from uzda.knowledge.postgres import PostgresShelf, Row

    return SealedShelf(name, Row(pool, name), formats, seal) if seal else PostgresShelf(pool, name)
