"""What the processes of a store tell each other at once, by NOTIFY. It may be lost: the journal is the truth."""

import asyncio
import secrets
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator
from contextlib import suppress

import psycopg

from uzda.data import BAD_JSON, decode, encode
from uzda.journal.postgres import PostgresStore
from uzda.types import Json, StoreError

_ROOM = 5800  # bytes that are still under PostgreSQL's 8,000 when sealed and in Base64
LONGEST_TEXT = 800
"""Characters that fit whatever JSON makes of them."""


class Wire:
    def __init__(self, store: PostgresStore, hear: Callable[..., None]) -> None:
        self._store, self._hear, self._mark = store, hear, secrets.token_hex(4)
        self._unsent: list[bytes] = []
        self._due = asyncio.Event()

    def send(self, *message: Json) -> None:
        self._unsent.append(encode(message))
        self._due.set()

    async def talk(self) -> None:
        while await self._due.wait():
            self._due.clear()
            unsent, self._unsent = self._unsent, []
            with suppress(StoreError):
                await self._store.pool.ask(
                    "SELECT pg_notify('uzda', unnest(?::text[]))", [*self._packed(unsent)], patience=0
                )
            await asyncio.sleep(0.01)  # every NOTIFY of a server takes one lock, so they are few

    def _packed(self, messages: list[bytes]) -> Iterator[str]:
        packs: list[bytes] = []
        for message in messages:
            if packs and len(packs[-1]) + len(message) < _ROOM:
                packs[-1] += b"," + message
            else:
                packs.append(message)
        for number, pack in enumerate(packs):  # PostgreSQL would drop one that is the same as another
            data, seal = b"[%b]" % pack, self._store.seal
            yield f"{self._mark} {number} {b64encode(seal.close(data, 'wire') if seal else data).decode()}"

    async def listen(self) -> None:
        while True:
            with suppress(psycopg.Error):
                async with await psycopg.AsyncConnection.connect(self._store.pool.conninfo, autocommit=True) as db:
                    await db.execute("LISTEN uzda")
                    async for it in db.notifies():
                        if not it.payload.startswith(self._mark):
                            self._unpack(it.payload)
            await asyncio.sleep(0.5)

    def _unpack(self, payload: str) -> None:
        with suppress(StoreError, TypeError, *BAD_JSON):  # from another version, say
            data = b64decode(payload.rpartition(" ")[2])
            for message in decode(self._store.seal.open(data, "wire") if self._store.seal else data):
                self._hear(*message)
