"""The models around a shelf: one that embeds texts and queries, and one that reads the best few again."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar

from uzda.data import clean
from uzda.knowledge.shelf import Query, Vector
from uzda.knowledge.words import stemmed, terms
from uzda.masking import environment
from uzda.models.encoders import Embedder
from uzda.tools.threads import memo
from uzda.types import UsageError

if TYPE_CHECKING:
    from uzda.models.encoders.runner import Encoder
    from uzda.personal.pseudonyms import Vault

T = TypeVar("T")
MAX_QUERY = 2000
MAX_RESULTS = 100
RELEVANT = -4.5
"""The reranker's score, a logit, under which a text is taken not to bear on the query."""
_LOGITS = 1 / 7
"""What a logit is worth beside the first ranking. At this rate the two vary about equally over a list."""


@dataclass(slots=True)
class Found(Generic[T]):
    """`reading` is what the reranker is shown."""

    thing: T
    reading: str
    score: float
    relevant: bool = True


class Finder:
    """Either model may be missing. With neither, it is keyword search."""

    def __init__(self, embedder: Embedder | None, reranker: "Encoder | None", vault: "Vault | None") -> None:
        self.embedder, self.reranker, self._vault = embedder, reranker, vault
        self.model = embedder.name if embedder else ""

    @property
    def vault(self) -> "Vault | None":
        """That of the run whose tool is at work, which knows more, or else the contract's."""
        return (memo.get() or {}).get("vault") or self._vault

    async def prepare(self) -> None:
        await asyncio.gather(*(it.prepare() for it in (self.embedder, self.reranker) if it))

    async def vectors(self, texts: Sequence[str], *, query: bool = False) -> Sequence[Vector | None]:
        if not self.embedder or not texts:
            return [None] * len(texts)
        from uzda.knowledge.vectors import packed

        if not self.embedder.local:
            texts, vault = environment()([*texts]), self.vault
            texts = await asyncio.to_thread(lambda: [*map(vault.blank, texts)]) if vault else texts
        return packed(self.model, await self.embedder.embed(texts, query=query))

    async def query(self, text: str, limit: int) -> Query:
        if not isinstance(text, str) or not text.strip() or len(text) > MAX_QUERY:
            raise UsageError(f"A query is text of 1 to {MAX_QUERY:,} characters.")
        if not isinstance(limit, int) or not 1 <= limit <= MAX_RESULTS:
            raise UsageError(f"A search gives from 1 to {MAX_RESULTS} results.")
        return Query(text := clean(text), (await self.vectors([text], query=True))[0])

    async def rerank(self, query: Query, found: list[Found[T]]) -> list[Found[T]]:
        wanted = set(terms(query.text))
        if self.reranker and found:
            logits = await self.reranker.score(query.text, [it.reading for it in found])
            for it, logit in zip(found, logits, strict=True):
                it.score += logit * _LOGITS
                # It was trained on questions. On a bare word or two its scores bunch up, and the words say more.
                shared = wanted.intersection(stemmed(it.reading).split())
                it.relevant = set() < shared == wanted or logit > (RELEVANT if shared or len(wanted) > 2 else -2.5)
        return sorted(found, key=lambda it: -it.score)
