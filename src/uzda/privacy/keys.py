"""Encrypts a store, changes its key, or decrypts it."""

from pathlib import Path

from uzda.journal.sealing import Seal, sealer_of, write
from uzda.journal.sqlite import SqliteStore
from uzda.journal.store import locate
from uzda.knowledge import shelves


async def rekey(store: str | Path | None = None) -> bool:
    """From `UZDA_OLD_KEY`, or none, to `UZDA_KEY`, or none. Says whether the store is now encrypted.

    Each shelf changes whole, and may be under either key when this begins. So a change that was broken off
    is finished by running it again.
    """
    old, new = Seal.of("UZDA_OLD_KEY"), Seal.of()
    if isinstance(place := locate(store), str):
        from uzda.moving import rekey_postgres

        await rekey_postgres(place, old, new)
        return new is not None
    opened = SqliteStore.apart(place, [old, new])
    for name in await shelves.names(opened, "memory") + await shelves.names(opened, "knowledge"):
        if data := (path := shelves.path_of(opened, name)).read_bytes():
            data = seal.unwrap(data, name) if (seal := sealer_of(data, name, old, new)) else data
            write(path, new.wrap(data, name) if new else data)
    await opened.reseal(new)
    return new is not None
