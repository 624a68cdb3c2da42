"""Encrypts a store, changes its key, or decrypts it."""

from pathlib import Path

from uzda.journal.sealing import MAGIC, Seal, write
from uzda.journal.sqlite import SqliteStore
from uzda.journal.store import store_folder
from uzda.types import StoreError


async def rekey(store: str | Path | None = None) -> bool:
    """From `UZDA_OLD_KEY`, or none, to `UZDA_KEY`, or none. Says whether the store is now encrypted.

    Each file changes whole, and may be under either key when this begins. So a change that was broken off
    is finished by running it again.
    """
    old, new = Seal.of("UZDA_OLD_KEY"), Seal.of()
    opened = SqliteStore.apart(store_folder(store), [old, new])
    for path in [*opened.files("memory").rglob("*.db"), *opened.files("knowledge").glob("*.db")]:
        if data := _bare(path, [it for it in (old, new) if it]):
            write(path, data, new)
    await opened.reseal(new)
    return new is not None


def _bare(path: Path, seals: list[Seal]) -> bytes:
    if not (data := path.read_bytes()).startswith(MAGIC):
        return data
    for seal in seals:
        try:
            return seal.read(path)
        except StoreError:
            continue
    raise StoreError(f"Neither UZDA_OLD_KEY nor UZDA_KEY opens {path}.")
