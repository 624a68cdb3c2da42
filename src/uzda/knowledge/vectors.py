"""A shelf's vectors in memory. The search is exact: at this size an approximate index would only lose results."""

import sqlite3
from collections.abc import Sequence
from typing import Any

import numpy as np

from uzda.knowledge.shelf import BITS, DEPTH, Vector
from uzda.types import ModelError


def packed(model: str, rows: Any) -> list[Vector]:
    units = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)
    return [Vector(model, row.tobytes()) for row in units.astype("<f2")]


class Vectors:
    """It only grows. Rows of dropped groups are never asked for, and go when they outnumber the rest."""

    def __init__(self, model: str) -> None:
        self.model = model
        self._clear()

    def _clear(self) -> None:
        self._last = self._count = 0
        self._entries, self._rows = np.empty(0, np.int64), np.empty((0, 0), np.float32)

    def nearest(self, db: sqlite3.Connection, vector: bytes, among: Sequence[int]) -> list[tuple[int, float]]:
        query = np.frombuffer(vector, "<f2").astype(np.float32)
        self._catch_up(db, len(query))
        entries = self._entries[: self._count]
        if not len(seen := np.flatnonzero(np.isin(entries >> BITS, among))):
            return []
        # Not BLAS, whose threads would spin on the cores that the encoders need.
        scores = np.einsum("ij,j", self._rows[: self._count], query)[seen]
        best = np.argpartition(-scores, min(DEPTH, len(scores)) - 1)[:DEPTH]
        best = best[np.argsort(-scores[best], kind="stable")]
        return list(dict(zip(entries[seen[best]].tolist(), scores[best].tolist(), strict=True)).items())

    def _catch_up(self, db: sqlite3.Connection, width: int) -> None:
        if (newest := db.execute("SELECT max(number) FROM vectors").fetchone()[0] or 0) <= self._last:
            return
        if self._count > 2 * (stored := db.execute("SELECT count(*) FROM vectors").fetchone()[0]):
            self._clear()
        needed = self._count + min(newest - self._last, stored)
        if needed > len(self._entries):
            size = needed + needed // 4  # pages that are not written to cost no memory
            entries, rows = np.empty(size, np.int64), np.empty((size, width), np.float32)
            if self._count:
                entries[: self._count], rows[: self._count] = self._entries[: self._count], self._rows[: self._count]
            self._entries, self._rows = entries, rows
        new = db.execute("SELECT entry, vector FROM vectors WHERE number > ? AND model = ?", (self._last, self.model))
        while batch := new.fetchmany(4096):
            ids, blobs = zip(*batch, strict=True)
            if any(len(blob) != width * 2 for blob in blobs):
                raise ModelError(f"The embedder {self.model} now gives vectors of another size. Give it a new name.")
            start, self._count = self._count, self._count + len(batch)
            self._entries[start : self._count] = ids
            self._rows[start : self._count] = np.frombuffer(b"".join(blobs), "<f2").reshape(-1, width)
        self._last = newest
