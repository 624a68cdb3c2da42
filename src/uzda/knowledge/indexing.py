"""Keeps a shelf in step with its files. A document is read and embedded first, and then swapped in one transaction."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from uzda.data import as_list, encode
from uzda.knowledge import formats
from uzda.knowledge.finder import Finder
from uzda.knowledge.folder import Listing
from uzda.knowledge.formats import Chunk, Document, Unreadable
from uzda.knowledge.shelf import BITS, TABLES, Shelf, Vector, span

FORMATS = (
    TABLES
    + """
    CREATE TABLE files (path TEXT PRIMARY KEY, stamp TEXT NOT NULL, fault TEXT NOT NULL, warnings TEXT NOT NULL);
    CREATE TABLE versions (id INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT NOT NULL, number INTEGER NOT NULL,
                           current INTEGER NOT NULL, digest TEXT NOT NULL, model TEXT NOT NULL, meta TEXT NOT NULL,
                           at REAL NOT NULL);
    CREATE INDEX versions_by_path ON versions (path);
    CREATE TABLE chunks (id INTEGER PRIMARY KEY, text TEXT NOT NULL, heading TEXT NOT NULL, place TEXT NOT NULL);
    CREATE TABLE passes (ended REAL NOT NULL)
    """,
)
"""Add to the list; never edit it."""
_BATCH = 512
Progress = Callable[[int, int, str], None]
"""Takes how many files are done, of how many, and the one at hand."""


@dataclass
class Report:
    """`skipped` and `warnings` are by file, and include those of earlier passes that still hold."""

    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    documents: int = 0
    chunks: int = 0
    skipped: dict[str, str] = field(default_factory=dict)
    warnings: dict[str, str] = field(default_factory=dict)


@dataclass
class _Update:
    path: str
    digest: str = ""
    document: Document | None = None
    vectors: list[Vector | None] = field(default_factory=list)
    fault: str = ""


class Indexer:
    """One pass."""

    def __init__(
        self, shelf: Shelf, finder: Finder, base: Path, listing: Listing, read: dict[str, tuple[str, str]]
    ) -> None:
        """`read` is the stamp and digest of each file as this process last read it."""
        self.shelf, self.db, self.finder, self.base, self.listing = shelf, shelf.db, finder, base, listing
        self.report, self.read = Report(), read
        self.gone: list[str] = []
        self.due: list[str] = []
        self.first = False

    def _stamp(self, path: str) -> str:
        """Another embedder, or a reader that has since been installed, makes every file due."""
        return f"{self.listing.stamps[path]} {self.finder.model} {formats.installed()}"

    def compare(self) -> bool:
        if (known := self.shelf.memo.get("files")) is None:
            known = self.shelf.memo["files"] = dict(self.db.execute("SELECT path, stamp FROM files"))
        self.gone = sorted(known.keys() - self.listing.stamps.keys())
        due = (path for path in self.listing.stamps if known.get(path) != self._stamp(path))
        if self.read:  # another machine's copy of a file has other times, and must not make ours due for ever
            if (digests := self.shelf.memo.get("digests")) is None:
                query = "SELECT path, digest FROM versions WHERE current = 1 AND model = ?"
                digests = self.shelf.memo["digests"] = dict(self.db.execute(query, [self.finder.model]))
            due = (path for path in due if self.read.get(path) != (self._stamp(path), digests.get(path)))
        self.due = sorted(due, key=lambda path: (path not in known, path))  # what is stale goes before what is new
        self.first = not self.db.execute("SELECT 1 FROM passes").fetchone()
        return bool(self.gone or self.due or self.first)

    async def run(self, progress: Progress, deadline: float) -> int:
        """Returns how many files were left for later."""
        await self.shelf.transact(self._remove, writes=True)
        done = 0
        while done < len(self.due) and (self.first or time.monotonic() < deadline):
            progress(done, len(self.due), self.due[done])
            updates = await asyncio.to_thread(self._read_some, done)
            await self._embed(updates)
            await self.shelf.transact(lambda: [*map(self._swap, updates)], writes=True)  # noqa: B023
            done += len(updates)
        progress(done, len(self.due), "")
        if self.first:
            await self.shelf.transact(
                lambda: self.db.execute("INSERT INTO passes VALUES (?)", [time.time()]), writes=True
            )
        return len(self.due) - done

    def _remove(self) -> None:
        for path in self.gone:
            for (id,) in self.db.execute("DELETE FROM versions WHERE path = ? RETURNING id", [path]).fetchall():
                self.shelf.drop(id)
                self.db.execute("DELETE FROM chunks WHERE id BETWEEN ? AND ?", span(id))
            self.db.execute("DELETE FROM files WHERE path = ?", [path])
        self.report.removed = self.gone

    def _read_some(self, start: int) -> list[_Update]:
        updates, chunks = [], 0
        for path in self.due[start : start + _BATCH]:
            updates.append(update := _Update(path))
            try:
                self._read(update)
            except Unreadable as error:
                update.fault = str(error)
            except OSError as error:
                update.fault = f"It cannot be read: {error.strerror}."
            if (chunks := chunks + len(update.document.chunks if update.document else ())) >= _BATCH:
                break
        return updates

    def _read(self, update: _Update) -> None:
        with (self.base / update.path).open("rb") as file:
            if file.seek(0, 2) > formats.MAX_BYTES:
                raise Unreadable(f"It is over the limit of {formats.MAX_BYTES // 10**6} MB. Split it.")
            file.seek(0)
            data = file.read(formats.MAX_BYTES)
        update.digest = sha256(data).hexdigest()
        self.read[update.path] = self._stamp(update.path), update.digest
        current = self.shelf.alone(lambda: self._current(update.path))
        if current and current[2:] == (update.digest, self.finder.model):
            return
        update.document = document = formats.read(f".{update.path.rpartition('.')[2]}", data)
        readers = document.meta.get("access", "")
        if not all(type(it) in (str, int) for it in as_list(readers)):
            update.document = None
            raise Unreadable("Its `access` must be a list of users and `role:NAME`s, with no space after the colon.")
        kept = self.shelf.alone(lambda: self._vectors(current[0])) if current else {}
        update.vectors = [kept.get((it.text, it.heading)) for it in document.chunks]

    def _current(self, path: str) -> tuple[int, int, str, str] | None:
        query = "SELECT id, number, digest, model FROM versions WHERE path = ? AND current = 1"
        return self.db.execute(query, [path]).fetchone()  # type: ignore[no-any-return]

    def _vectors(self, id: int) -> dict[tuple[str, str], Vector]:
        """An edit leaves most chunks of a long document as they were."""
        known = {entry: it for entry, it in self.shelf.vectors(*span(id)) if it.model == self.finder.model}
        rows = self.db.execute("SELECT id, text, heading FROM chunks WHERE id BETWEEN ? AND ?", span(id))
        return {(text, heading): known[entry] for entry, text, heading in rows if entry in known}

    async def _embed(self, updates: list[_Update]) -> None:
        lacking = [
            (update, i, reading(chunk))
            for update in updates
            for i, chunk in enumerate(update.document.chunks if update.document else ())
            if not update.vectors[i]
        ]
        for (update, i, _), vector in zip(lacking, await self.finder.vectors([it[2] for it in lacking]), strict=True):
            update.vectors[i] = vector

    def _swap(self, update: _Update) -> None:
        db, path, document = self.db, update.path, update.document
        (warned,) = db.execute("DELETE FROM files WHERE path = ? RETURNING warnings", [path]).fetchone() or ("",)
        warnings = " ".join(document.warnings) if document else warned
        db.execute("INSERT INTO files VALUES (?, ?, ?, ?)", (path, self._stamp(path), update.fault, warnings))
        # Markdown that cannot be read may have been given an access list, which its old version lacks.
        if not document and not (update.fault and path.lower().endswith((".md", ".markdown"))):
            return
        old, number, digest, _ = self._current(path) or (0, 0, "", "")
        at = time.time()
        self.shelf.drop(old)
        db.execute("UPDATE versions SET current = 0 WHERE id = ?", [old])
        if not document:
            return
        if digest == update.digest:  # only the embedder is new
            (at,) = db.execute("DELETE FROM versions WHERE id = ? RETURNING at", [old]).fetchone()
            db.execute("DELETE FROM chunks WHERE id BETWEEN ? AND ?", span(old))
        else:
            (number,) = db.execute("SELECT count(*) + 1 FROM versions WHERE path = ?", [path]).fetchone()
            (self.report.changed if number > 1 else self.report.added).append(path)
        row = path, number, update.digest, self.finder.model, encode(document.meta).decode(), at
        (id,) = db.execute(
            """INSERT INTO versions (path, number, digest, model, meta, at, current)
               VALUES (?, ?, ?, ?, ?, ?, 1) RETURNING id""",
            row,
        ).fetchone()
        title = f"{Path(path).stem} {document.meta.get('title', '')}"
        for entry, (chunk, vector) in enumerate(zip(document.chunks, update.vectors, strict=True), id << BITS):
            db.execute("INSERT INTO chunks VALUES (?, ?, ?, ?)", (entry, *chunk))
            self.shelf.put(entry, chunk.heading, chunk.text, title, vector)

    def sum_up(self) -> Report:
        report, db = self.report, self.db
        report.documents = db.execute("SELECT count(*) FROM versions WHERE current = 1").fetchone()[0]
        report.chunks = self.shelf.size()
        for path, fault in db.execute("SELECT path, fault FROM files WHERE fault != ''").fetchall():
            stays = self._current(path)
            report.skipped[path] = f"{fault} Version {stays[1]} is still searched." if stays else fault
        report.skipped = dict(sorted((report.skipped | self.listing.skipped).items()))
        report.warnings = dict(db.execute("SELECT path, warnings FROM files WHERE warnings != '' AND fault = ''"))
        return report


def reading(chunk: Chunk) -> str:
    """A chunk as the models read it."""
    return f"{chunk.heading}\n{chunk.text}".strip()
