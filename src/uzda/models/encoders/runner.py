"""An embedder or a reranker run in this process, by ONNX Runtime."""

import asyncio
import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from hashlib import sha256
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uzda.models.cache import cache_folder, on_daemon
from uzda.types import ModelError

_PIECE = 64
"""Texts in one go, so that a cancellation or another user's query does not wait for a whole book."""


@cache
def _workers(pid: int) -> ThreadPoolExecutor:
    """One text to a core beats all cores on one text."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return ThreadPoolExecutor(min(cores or 1, 16), "uzda-encoder")


class Encoder:
    """`name` is a hub's `owner/repo`, or the absolute path of a folder with the same files."""

    local = True

    def __init__(self, name: str) -> None:
        self.name = name
        self._loading = threading.Lock()
        self._session: Any = None

    async def prepare(self) -> bool:
        if self._session:
            return False
        await asyncio.wrap_future(on_daemon(self._load))
        return True

    async def embed(self, texts: Sequence[str], *, query: bool = False) -> NDArray[np.float32]:
        lead = ("query: " if query else "passage: ") if "e5-" in self.name else ""  # as that family was trained
        rows = await self._run([lead + text for text in texts])
        if rows.shape[1] == 1:
            raise ModelError(f"{self.name} is a reranker, and cannot be the embedder.")
        return rows

    async def score(self, query: str, texts: Sequence[str]) -> list[float]:
        rows = await self._run([(query, text) for text in texts])
        if rows.shape[1] != 1:
            raise ModelError(f"{self.name} gives no single score, so it cannot be the reranker.")
        return rows[:, 0].tolist()  # type: ignore[no-any-return]

    async def _run(self, inputs: Sequence[str | tuple[str, str]]) -> NDArray[np.float32]:
        await self.prepare()
        loop, workers, rows = asyncio.get_running_loop(), _workers(os.getpid()), []
        for start in range(0, len(inputs), _PIECE):
            piece = inputs[start : start + _PIECE]
            rows += await asyncio.gather(*(loop.run_in_executor(workers, self._one, it) for it in piece))
        return np.concatenate(rows)

    def _one(self, text: str | tuple[str, str]) -> NDArray[np.float32]:
        tokens = self._tokenizer.encode(text, padding=None, truncation=self._cut, encode_special_tokens=True)
        kinds = np.minimum(tokens.type_ids, len(self._places) - 1)
        embedded = self._words[tokens.ids] + self._places[kinds, np.arange(len(kinds))]
        return self._session.run(None, {"embedded": embedded[None]})[0]  # type: ignore[no-any-return]

    def _load(self) -> None:
        from tokenizers import Tokenizer, Truncation

        with self._loading:
            if self._session:
                return
            folder = built(self.name)
            try:
                self._words, self._places = np.load(folder / "words.npy", "r"), np.load(folder / "places.npy")
                self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
                self._cut = Truncation(self._places.shape[1])
                self._session = session_of(folder)
            except Exception as error:
                raise ModelError(f"Cannot load {self.name}: {error}. Delete {folder} to have it made anew.") from error


def session_of(folder: Path) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])


def built(name: str) -> Path:
    """The folder of the model's 8-bit graph, which is made on first need."""
    source = Path(name)
    stamp = [(it.name, it.stat().st_mtime_ns) for it in sorted(source.iterdir())] if source.is_absolute() else None
    key = sha256(repr([name, stamp]).encode()).hexdigest()[:16] if stamp else name.replace("/", "--")
    if (target := cache_folder().resolve() / "encoders" / key).exists():
        return target
    from uzda.models.encoders.build import build
    from uzda.models.hub import fetch

    if stamp is None:
        fetch(name, target, lambda repo: build(repo.name, repo.files, repo.get, repo.folder / "built"))
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        files = [str(it.relative_to(source)) for it in source.rglob("*")]
        build(name, files, source.joinpath, Path(mkdtemp(dir=target.parent))).replace(target)
    return target
