"""Encryption at rest: AES-256-GCM, under a key from the environment."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from uzda.types import StoreError, UsageError

MAGIC = b"uzda-sealed-1\n"
MIN_KEY = 32


class Seal:
    def __init__(self, secret: str, variable: str) -> None:
        if len(secret) < MIN_KEY:
            raise UsageError(
                f"{variable} needs at least {MIN_KEY} random characters. `openssl rand -hex 32` makes one."
            )
        from cryptography.exceptions import InvalidTag
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM
        from cryptography.hazmat.primitives.hashes import SHA256
        from cryptography.hazmat.primitives.kdf.hkdf import HKDF

        made = HKDF(SHA256(), 48, None, b"uzda store").derive(os.fsencode(secret))
        self._cipher, self.mark = AESGCM(made[:32]), made[32:].hex()
        """`mark` tells keys apart, and says nothing of them."""
        self._wrong = InvalidTag, ValueError  # an import in `open` would cost as much as the decryption

    @classmethod
    def of(cls, variable: str = "UZDA_KEY") -> "Seal | None":
        return cls(secret, variable) if (secret := os.environ.get(variable, "").strip()) else None

    def close(self, data: bytes, place: str) -> bytes:
        """It opens only for the same `place`, so that nobody can move it into another run."""
        return (nonce := os.urandom(12)) + self._cipher.encrypt(nonce, data, place.encode())

    def open(self, data: bytes, place: str) -> bytes:
        try:
            return self._cipher.decrypt(data[:12], data[12:], place.encode())
        except self._wrong:
            raise StoreError("A part of the store was encrypted with another key, or has been changed.") from None

    def wrap(self, data: bytes, name: str) -> bytes:
        """For a whole shelf, which is bound to the last part of its name."""
        return MAGIC + self.close(data, name.rpartition("/")[2])

    def unwrap(self, data: bytes, name: str) -> bytes:
        if data and not data.startswith(MAGIC):
            raise StoreError(f"{name} is not encrypted. Run `uzda rekey`.")
        return data and self.open(data[len(MAGIC) :], name.rpartition("/")[2])


def sealer_of(data: bytes, name: str, *seals: Seal | None) -> Seal | None:
    """Which of the old and the new key a shelf is under, if any."""
    if not data.startswith(MAGIC):
        return None
    for seal in filter(None, seals):
        with suppress(StoreError):
            seal.unwrap(data, name)
            return seal
    raise StoreError(f"Neither UZDA_OLD_KEY nor UZDA_KEY opens {name}.")


def write(path: Path, data: bytes) -> None:
    """The file changes whole or not at all."""
    part = path.with_suffix(".part")
    with open(os.open(part, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    part.replace(path)


def subject(user: str, salt: str) -> str:
    """Stands for a user where their id may not. Whoever has the store and the id can still match the two."""
    return hashlib.sha256(f"{salt} {user}".encode()).hexdigest()[:32]
