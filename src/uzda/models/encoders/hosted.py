"""Embeddings from a provider, by OpenAI's protocol. Keys, retries and errors are those of its chat adapter."""

from collections.abc import Sequence
from functools import partial

import msgspec
import numpy as np
from numpy.typing import NDArray

from uzda.data import encode
from uzda.models.base import Model
from uzda.models.hosted import Hosted
from uzda.models.trouble import Trouble
from uzda.types import UsageError


class _Row(msgspec.Struct):
    embedding: list[float]
    index: int = 0


class _Rows(msgspec.Struct):
    data: list[_Row]


class _Reader:
    prefix, over = b"", False
    rows: Sequence[_Row] = ()

    def take(self, data: bytes) -> None:
        self.rows = sorted(msgspec.json.decode(data, type=_Rows).data, key=lambda row: row.index)


class HostedEmbedder:
    def __init__(self, model: Model) -> None:
        assert isinstance(model, Hosted)
        if not (path := model.profile.embeddings):
            raise UsageError(f"{model.title.partition(':')[0]} offers no embeddings. Name another provider.")
        self.model, self.local = model, model.local
        url = model.endpoint.url
        model.endpoint.url = url.with_path(url.path.removesuffix(model.profile.path) + path, keep_query=True)
        self.name = f"{model.author} {encode(model.choice.options).decode()}"

    async def prepare(self) -> bool:
        return False

    async def embed(self, texts: Sequence[str], *, query: bool = False) -> NDArray[np.float32]:
        model, size, rows = self.model, self.model.profile.embeds_at_once, []
        name = model.name.replace("gpt://", "emb://")
        name = name.replace("text-search-doc", "text-search-query") if query else name  # Yandex has a pair of models
        for start in range(0, len(texts), size):
            rows += await model.send(partial(self._try, name, texts[start : start + size]))
        return np.array(rows, np.float32)

    async def _try(self, name: str, texts: Sequence[str]) -> list[list[float]]:
        reader, given = _Reader(), texts[0] if self.model.profile.embeds_at_once == 1 else texts
        await self.model.post(encode({"model": name, "input": given} | self.model.choice.options), reader)
        sizes = {len(row.embedding) for row in reader.rows}
        if len(reader.rows) != len(texts) or len(sizes) != 1 or 0 in sizes:
            raise Trouble(f"it did not give one vector for each of {len(texts)} texts", 200)
        return [row.embedding for row in reader.rows]
