"""An agent's documents: kept fresh, and searched as one caller may see them."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from math import inf
from pathlib import PurePosixPath

from msgspec import Struct

from uzda.data import as_list, as_text, decode, plain
from uzda.journal.store import Store
from uzda.knowledge.finder import Finder, Found
from uzda.knowledge.folder import Folder, covers
from uzda.knowledge.formats import Chunk
from uzda.knowledge.indexing import FORMATS, Indexer, Progress, Report, reading
from uzda.knowledge.shelf import BITS, Query, Shelf, span
from uzda.knowledge.shelves import named, open_shelf
from uzda.types import Json, UsageError, check_caller, suggest

RERANKED = 10
PATIENCE = 10
"""Seconds that a search spends on changed files, before it leaves the rest to the next."""
log = logging.getLogger("uzda")


class Passage(Struct, frozen=True):
    file: str
    place: str
    heading: str
    text: str
    version: int
    meta: dict[str, Json]

    @property
    def source(self) -> str:
        return f"[{self.file}, {self.place}]"


class Version(Struct, frozen=True):
    number: int
    at: float
    text: str


class _Document(Struct):
    file: str
    version: int
    meta: dict[str, Json]


class _Catalogue:
    """The current documents, under today's contract. So a changed access list holds at once, with no indexing."""

    def __init__(self, shelf: Shelf, folder: Folder) -> None:
        access, metadata = folder.stated(folder.settings.access), folder.stated(folder.settings.metadata)
        self.documents: dict[int, _Document] = {}
        self.guarded: defaultdict[frozenset[frozenset[str]], list[int]] = defaultdict(list)
        """The documents by their access lists, each of which must admit the caller."""
        for id, file, number, stored in shelf.db.execute(
            "SELECT id, path, number, meta FROM versions WHERE current = 1"
        ):
            meta = {"type": PurePosixPath(file).suffix[1:].lower()} | decode(stored) | {"path": file}
            lists = [readers for pattern, readers in access if covers(pattern, file)]
            if "access" in meta:
                lists.append(as_list(meta.pop("access")))
            for pattern, values in metadata:
                meta |= {key.lower(): it for key, it in values.items()} if covers(pattern, file) else {}
            self.documents[id] = _Document(file, number, meta)
            self.guarded[frozenset(frozenset(map(_reader, it)) for it in lists)].append(id)

    def among(self, user: str | None, roles: Iterable[str], where: Mapping[str, Json]) -> list[int]:
        names = {f"role:{role}" for role in roles} | ({f"user:{user}"} if user else set())
        ids = [id for lists, ids in self.guarded.items() if all(it & names for it in lists) for id in ids]
        for key, wanted in where.items():
            ids = [id for id in ids if _fits(key.lower(), as_list(wanted), self.documents[id].meta)]
        return ids


def _reader(entry: Json) -> str:
    return text if (text := as_text(entry)).startswith(("role:", "user:")) else f"user:{text}"


def _fits(key: str, wanted: list[Json], meta: dict[str, Json]) -> bool:
    if key == "path":
        return any(covers(as_text(it).rstrip("/"), meta[key]) for it in wanted)
    have = {as_text(it).casefold() for it in as_list(meta.get(key, []))}
    return any(as_text(it).casefold() in have for it in wanted)


class Library:
    """`agent.knowledge`."""

    def __init__(self, name: str, folder: Folder, finder: Finder, store: Callable[[], Store]) -> None:
        self._folder, self._finder, self._store = folder, finder, store
        self.settings = folder.settings
        self._whose = name, str(folder.base), *sorted(folder.roots)
        self._looked = self._rest = 0.0
        self._read: dict[str, tuple[str, str]] = {}
        self._told: set[tuple[str, str]] = set()

    async def index(self, progress: Progress | None = None) -> Report:
        """Takes in what is new or changed, and drops what is gone."""
        indexer = await self._pass(await self._shelf(), progress or (lambda *_: None), inf)
        return await indexer.shelf.transact(indexer.sum_up)

    async def prepare(self) -> None:
        await asyncio.gather(self._finder.prepare(), self._fresh())

    async def search(
        self,
        query: str,
        *,
        user: str | None = None,
        roles: Iterable[str] = (),
        where: Mapping[str, Json] | None = None,
        limit: int | None = None,
        rerank: bool = True,
    ) -> list[Passage]:
        """The passages that bear on `query`, the best first. Without `rerank`, the nearest, relevant or not."""
        roles, limit = check_caller(user, roles), self.settings.results if limit is None else limit
        if not isinstance(where, Mapping | None):
            raise UsageError("A filter is a mapping, such as {'type': 'pdf'}.")
        asked, shelf = await asyncio.gather(self._finder.query(query, limit), self._fresh())
        most = max(limit, RERANKED) if rerank else limit
        found = await shelf.transact(partial(self._find, shelf, asked, most, user, roles, plain(where or {})))
        if rerank:
            found = await self._finder.rerank(asked, found)
        return [it.thing for it in found if it.relevant][:limit]

    async def versions(self, file: str) -> list[Version]:
        """The text of each version of a document, the oldest first. It is for the owner, and checks no access."""
        shelf, file = await self._fresh(), self._folder.name(file)

        def work() -> list[Version]:
            rows = shelf.db.execute("SELECT id, number, at FROM versions WHERE path = ? ORDER BY number", [file])
            query = "SELECT text FROM chunks WHERE id BETWEEN ? AND ? ORDER BY id"
            found = [
                Version(number, at, "\n\n".join(text for (text,) in shelf.db.execute(query, span(id))))
                for id, number, at in rows.fetchall()
            ]
            if not found:
                known = (path for (path,) in shelf.db.execute("SELECT path FROM versions WHERE current = 1"))
                raise UsageError(f"There is no document '{file}'. {suggest(file, known)}")
            return found

        return await shelf.transact(work)

    def _find(self, shelf: Shelf, query: Query, most: int, *caller: Json) -> list[Found[Passage]]:
        if self not in shelf.memo:
            shelf.memo[self] = _Catalogue(shelf, self._folder)
        catalogue, found = shelf.memo[self], []
        scores = shelf.rank(query, catalogue.among(*caller))
        for entry in sorted(scores, key=lambda it: -scores[it])[:most]:
            chunk = Chunk(*shelf.db.execute("SELECT text, heading, place FROM chunks WHERE id = ?", [entry]).fetchone())
            it = catalogue.documents[entry >> BITS]
            passage = Passage(it.file, chunk.place, chunk.heading, chunk.text, it.version, plain(it.meta))
            found.append(Found(passage, reading(chunk), scores[entry]))
        return found

    async def _shelf(self) -> Shelf:
        self._held = self._store()  # so that the store stays open between searches
        return await open_shelf(self._held, named("knowledge", *self._whose), FORMATS)

    async def _fresh(self) -> Shelf:
        shelf = await self._shelf()
        if time.monotonic() >= self._looked + self._rest:
            indexer = await self._pass(shelf, _announce, PATIENCE)
            if indexer.due:
                report = await shelf.transact(indexer.sum_up)
                faults = {(path, report.skipped[path]) for path in report.skipped.keys() & indexer.due}
                for path, why in sorted(faults - self._told):
                    log.warning("%r is skipped. %s", path, why)
                self._told |= faults
        return shelf

    async def _pass(self, shelf: Shelf, progress: Progress, patience: float) -> Indexer:
        began = time.monotonic()
        indexer = Indexer(
            shelf, self._finder, self._folder.base, await asyncio.to_thread(self._folder.list), self._read
        )
        work, cost = await shelf.transact(indexer.compare), time.monotonic() - began
        while work:
            if release := await self._held.hold(f"index {shelf.name}"):
                try:  # the files may have changed while another had the turn
                    indexer.listing = await asyncio.to_thread(self._folder.list)
                    await shelf.transact(indexer.compare)
                    try:
                        with shelf.in_bulk():
                            left = await indexer.run(progress, time.monotonic() + patience)
                    finally:
                        await shelf.transact(lambda: None)
                    if left:
                        log.warning("%d changed files are not searched yet. `uzda index` takes them in.", left)
                finally:
                    release()
                break
            if not indexer.first and time.monotonic() > began + patience / 10:
                break  # a long pass is under way elsewhere, and what it has done so far is searched
            await asyncio.sleep(0.02)
            work = await shelf.transact(indexer.compare)
        # A small folder is looked at before every search. A large one may take a twentieth of the time.
        self._looked, self._rest = time.monotonic(), cost * 20 if len(indexer.listing.stamps) > 200 else 0
        return indexer


def _announce(done: int, total: int, file: str) -> None:
    if file and total > 20:
        log.info("Indexing documents: %d of %d.", done, total)
