"""One store for a whole eval, in which no case meets another's claims, memories or consents."""

from collections.abc import Sequence
from contextvars import ContextVar
from pathlib import Path

from msgspec.structs import replace

from uzda.journal.sqlite import SqliteStore
from uzda.journal.store import Batch, Claim, Notice

trial: ContextVar[int] = ContextVar("trial", default=0)


def _own(claims: Sequence[Claim]) -> list[Claim]:
    return [replace(it, name=f"{trial.get()} {it.name}") for it in claims]


class Scratch(SqliteStore):
    async def append(self, batch: Batch) -> None:
        batch.claims, batch.flush = _own(batch.claims), False  # nothing here has to outlive a power cut
        await super().append(batch)

    async def check(self, claims: Sequence[Claim]) -> None:
        await super().check(_own(claims))

    def files(self, name: str) -> Path:
        return super().files(f"memory-{trial.get()}" if name == "memory" else name)

    async def notice(self, action: str, user: str | None, by: str | None, detail: str) -> None:
        await super().notice(action, f"{trial.get()} {user}", by, detail)

    async def notices(self, user: str | None) -> list[Notice]:
        return await super().notices(f"{trial.get()} {user}")

    async def record(self, agent: str, under: str, runs: int) -> tuple[int, int]:
        return 0, 0
