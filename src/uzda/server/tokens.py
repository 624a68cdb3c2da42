"""Who a caller is, and the tokens that say so. The store keeps only the digest of a token."""

import secrets
import time
from collections.abc import Iterable
from hashlib import sha256

from msgspec import Struct, json

from uzda.journal.store import Store
from uzda.types import UsageError, check_caller

PREFIX = "uzda_"
OPERATOR = "operator"


class Caller(Struct, frozen=True):
    user: str
    roles: tuple[str, ...] = ()
    expires: float | None = None
    digest: str = ""

    @property
    def operates(self) -> bool:
        return OPERATOR in self.roles

    @property
    def id(self) -> str:
        """What names their token in a list. It does not open anything."""
        return self.digest[:10]


def _digest(token: str) -> str:
    return sha256(token.encode()).hexdigest()  # it is 256 random bits, so no slow hash is needed


async def create(store: Store, user: str, roles: Iterable[str] = (), seconds: float | None = None) -> str:
    token = PREFIX + secrets.token_hex(32)
    caller = Caller(user, check_caller(user, roles), seconds and time.time() + seconds, _digest(token))
    await store.grant(caller.digest, user, json.encode(caller))
    await store.notice("token", user, None, f"{caller.id}: {', '.join(caller.roles) or 'no role'}")
    return token


async def listed(store: Store) -> list[Caller]:
    return [json.decode(it, type=Caller) for it in await store.tokens()]


async def revoke(store: Store, id: str) -> Caller:
    """By its id, or by the token itself."""
    if not (caller := next((it for it in await listed(store) if it.id == id or it.digest == _digest(id)), None)):
        raise UsageError("There is no such token. `uzda token list` gives their ids.")
    await store.revoke(caller.digest)
    await store.notice("revoke", caller.user, None, caller.id)
    return caller


async def holder(store: Store, token: str) -> Caller | None:
    """Read afresh each time, so that a token which another process has revoked ends at once."""
    for found in await store.tokens(_digest(token)):
        if not (caller := json.decode(found, type=Caller)).expires or time.time() < caller.expires:
            return caller
    return None
