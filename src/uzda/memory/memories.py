"""An agent's memory, as one caller may use it. The caller names the scope; no model ever does."""

import re
import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import get_args

from msgspec.structs import replace

from uzda.contract import retrieval
from uzda.contract.conditions import FUNCTIONS
from uzda.contract.part import seconds
from uzda.data import clean
from uzda.journal.store import Store
from uzda.knowledge.finder import Finder, Found
from uzda.knowledge.formats import tokens
from uzda.knowledge.shelves import exists, named, open_shelf
from uzda.masking import environment
from uzda.memory.ranking import RERANKED, candidates, reading
from uzda.memory.records import FORMATS, Access, Memory, Records, folder_of
from uzda.types import Json, Kind, UsageError, check_caller, suggest

MAX_TEXT = 4000
_LABEL = 15  # tokens that a memory's id, kind and date take


class Memories:
    """`agent.memory`."""

    def __init__(self, name: str, settings: retrieval.Memory, finder: Finder, store: Callable[[], Store]) -> None:
        self.name, self.settings, self.finder, self._store = name, settings, finder, store

    def of(
        self, user: str | None, *, roles: Iterable[str] = (), team: str | None = None, run: str | None = None
    ) -> "Scope":
        """The user's own memories and, with `team`, that team's. `run` is noted as the source of what is added."""
        if user is None:
            raise UsageError("Memories are kept for a user, and none was named.")
        if team is not None and not self.settings.team:
            raise UsageError("The contract has no `memory.team`, so no team can be named.")
        return Scope(self, user, check_caller(user, roles, team), team, run)

    async def log(self, *, user: str | None = None, team: str | None = None) -> list[Access]:
        """Who read and wrote a user's or a team's memories, and who was refused. It is for the store's owner."""
        check_caller(user, (), team)
        if (user is None) == (team is None):
            raise UsageError("Name either a user or a team.")
        records = await self.records(user, team)
        return await records.shelf.transact(records.log) if records else []

    async def records(self, user: str | None, team: str | None, *, create: bool = False) -> Records | None:
        self._held = self._store()  # so that the store stays open between calls
        name = named(folder_of(None if team else user), self.name, team or "")
        there = create or await exists(self._held, name)
        return Records(await open_shelf(self._held, name, FORMATS)) if there else None


class Scope:
    def __init__(self, all: Memories, user: str, roles: tuple[str, ...], team: str | None, run: str | None) -> None:
        self._all, self._settings, self._finder = all, all.settings, all.finder
        self.user, self.roles, self.team, self.run = user, roles, team, run

    # The rules

    def value(self, name: str) -> Json:
        return ({"user": self.user, "roles": list(self.roles), "team": self.team} | FUNCTIONS)[name]

    def call(self, name: str, args: list[Json], kwargs: dict[str, Json]) -> Json:
        raise LookupError(name)

    def may(self, action: str) -> bool:
        """Whether it may `read` or `write` the team's memories. Writing needs both, as it shows what was there."""
        try:
            rules = [getattr(self._settings.team, it) for it in {"read", action}]
            return self.team is not None and all(rule.holds(self) for rule in rules)
        except Exception:
            return False

    async def admit(self, action: str) -> None:
        if self.team and not self.may(action):
            await self._do(self.team, f"{action} refused", lambda _: [], create=True)
            raise UsageError(f"'{self.user}' may not {action} the memory of the team '{self.team}'.")

    async def _do(
        self, team: str | None, action: str, work: Callable[[Records], list[Memory]], *, create: bool = False
    ) -> list[Memory]:
        """Works on one shelf. The `action` is logged in the same transaction, if there is one."""
        if not (records := await self._all.records(self.user, team, create=create)):
            return []

        def logged() -> list[Memory]:
            records.expire()
            found = work(records)
            if action and (found or create):
                records.note(self.user, action, found, self.run)
            return found

        return await records.shelf.transact(logged, writes=True)

    async def _each(self, action: str, work: Callable[[Records], list[Memory]]) -> list[Memory]:
        await self.admit("read")
        return [it for team in dict.fromkeys([None, self.team]) for it in await self._do(team, action, work)]

    async def _line(self, id: str, action: str, logged: str = "") -> list[Memory]:
        team = self.team if str(id).startswith("t") else None
        if team:
            await self.admit(action)
        known = re.fullmatch(r"t\d{1,15}" if team else r"m\d{1,15}", str(id))
        if not known or not (line := await self._do(team, logged, lambda records: records.line(int(id[1:])))):
            raise UsageError(f"There is no memory '{id}' here.")
        return sorted(line, key=lambda it: (it.state == "current", it.at))

    # Writing

    async def add(
        self,
        text: str,
        *,
        kind: Kind = "fact",
        about: str | None = None,
        replaces: str | None = None,
        at: datetime | float | None = None,
        keep: str | float | timedelta | None = None,
        untrusted: bool = False,
        secret: bool = False,
        key: str | None = None,
    ) -> Memory:
        """It is the team's if the scope has one. A second call with the same `key` adds nothing."""
        if kind not in get_args(Kind):
            raise UsageError(f"Unknown kind of memory '{kind}'. {suggest(kind, get_args(Kind))}")
        try:
            keep = keep.total_seconds() if isinstance(keep, timedelta) else keep
            spans = [seconds(it) for it in (keep, self._settings.keep.get(kind)) if it is not None]
            at = at.replace(tzinfo=at.tzinfo or UTC).timestamp() if isinstance(at, datetime) else at
            at = datetime.fromtimestamp(time.time() if at is None else at, UTC).timestamp()
        except (ValueError, TypeError, OverflowError, OSError) as error:
            raise UsageError(f"`at` is a datetime or a Unix time, and `keep` a length of time. {error}") from None
        await self.admit("write")
        old = (await self._line(replaces, "write"))[-1] if replaces else None
        if old and old.team != self.team:
            raise UsageError(f"{replaces} is not kept in the same place as the new memory. Forget it instead.")
        new = Memory(text=text, kind=kind, about=about or None, at=at, by=self.user, team=self.team, run=self.run)
        new.untrusted, new.secret, new.expires = bool(untrusted), bool(secret), at + min(spans) if spans else None
        return await self._add(new, key, old, "superseded")

    async def edit(self, id: str, text: str | None = None, *, trust: bool = False) -> Memory:
        """The old text stays in its history. With `trust`, you vouch for it, and it exposes no run any more."""
        old = (await self._line(id, "write"))[-1]
        new = replace(old, id="", state="", used=0, text=old.text if text is None else text, by=self.user)
        new.at, new.untrusted = old.at if text is None else time.time(), old.untrusted and not trust
        return await self._add(new, None, old, "edited")

    async def _add(self, new: Memory, key: str | None, old: Memory | None, how: str) -> Memory:
        for text in (new.text, *filter(None, [new.about])):
            if not isinstance(text, str) or not text.strip() or len(text) > MAX_TEXT or clean(text) != text:
                raise UsageError(f"A memory is UTF-8 text of 1 to {MAX_TEXT:,} characters.")
        new.text, vault = environment()(new.text).replace("\0", " "), self._finder.vault
        new.about = new.about and new.about.replace("\0", " ")  # PostgreSQL reads no JSON that has it
        new.personal = vault.within(reading(new)) if vault else []
        (vector,) = await self._finder.vectors([reading(new)])

        def work(records: Records) -> list[Memory]:
            current = [it for it in records.line(old.number) if it.state == "current"] if old else []
            return [records.add(new, vector, key, next(iter(current), None), how)]

        return (await self._do(new.team, "edit" if how == "edited" else "add", work, create=True))[0]

    async def forget(self, id: str) -> list[Memory]:
        """Deletes it with its history, and the summaries and lessons that tell of it. Returns them all."""
        memory = (await self._line(id, "write"))[-1]
        return await self._do(memory.team, "forget", lambda records: records.forget(memory.number))

    async def take_back(self, key: str) -> None:
        for team in dict.fromkeys([None, self.team]):
            await self._do(team, "undo", lambda records: records.withdraw("key = ?", key))

    # Reading

    async def all(self) -> list[Memory]:
        """The current memories, the oldest first."""
        return await self._each("list", lambda records: records.where("state = 'current'"))

    async def history(self, id: str) -> list[Memory]:
        """What a memory has replaced, the oldest first, and then the memory itself."""
        return await self._line(id, "read", "history")

    async def search(self, query: str, *, limit: int = 10) -> list[Memory]:
        """The nearest memories, the best first."""
        return await self._noted("search", [it.thing for it in await self._ranked(query, limit)][:limit])

    async def recall(self, query: str) -> list[Memory]:
        """What the agent is told before it answers `query`, within the contract's `tokens`.

        An allergy matters to "book a table" though no ranker would say so, and so facts and preferences fill what room
        is left. A mark costs the run its freedom, so a secret or an untrusted summary comes only if it is relevant.
        """
        others = "state = 'current' AND NOT (body ->> 'kind' = 'summary' AND coalesce(run, '-') = ?)"
        newest = f"number IN (SELECT number FROM memories WHERE {others} ORDER BY number DESC LIMIT 300)"
        preferences = "state = 'current' AND body ->> 'kind' = 'preference'"
        known = await self._each("", lambda it: it.where(f"{newest} OR {preferences}", self.run or ""))
        free = sorted((it for it in known if not it.secret), key=lambda it: -it.at)
        standing = [it for it in free if it.kind == "preference"]
        rest = [it for it in free if it.kind == "fact"]
        rest += [it for it in free if it.kind == "summary" and not it.untrusted][:1]
        chosen = _fit(standing + rest, self._settings.tokens)
        if len(chosen) < len(known) and query.strip():  # else there is nothing to choose, and no model is needed
            ranked, own = await self._ranked(query, 10), ("summary", self.run or "")
            relevant = [it.thing for it in ranked if it.relevant and (it.thing.kind, it.thing.run) != own]
            first = _fit(standing, self._settings.tokens // 3)
            chosen = _fit(first + relevant[:10] + standing + rest, self._settings.tokens)
        return await self._noted("recall", chosen)

    async def _ranked(self, text: str, limit: int) -> list[Found[Memory]]:
        query, found = await self._finder.query(text, limit), list[Found[Memory]]()
        most, model = max(limit, RERANKED), self._finder.model

        def look(records: Records) -> list[Memory]:
            found.extend(candidates(records, query, most, self._settings.fade))
            return []

        def mend(pairs: Iterable[tuple[Memory, Json]], records: Records) -> list[Memory]:
            for memory, vector in pairs:
                records.embed(memory, vector)
            return []

        # Those written before there was an embedder, or under another.
        stale = await self._each("", lambda it: it.where("state = 'current' AND model != ?", model)) if model else []
        pairs = [*zip(stale, await self._finder.vectors([*map(reading, stale)]), strict=True)]
        for team in {it.team for it in stale}:
            await self._do(team, "", partial(mend, [it for it in pairs if it[0].team == team]))
        await self._each("", look)
        return await self._finder.rerank(query, sorted(found, key=lambda it: -it.score)[:most])

    async def _noted(self, action: str, memories: list[Memory]) -> list[Memory]:
        for team in {it.team for it in memories}:
            await self._do(team, action, lambda _: [it for it in memories if it.team == team])  # noqa: B023
        return memories


def _fit(memories: list[Memory], room: int) -> list[Memory]:
    chosen = []
    for it in {it.id: it for it in memories}.values():
        if (size := tokens(reading(it)) + _LABEL) <= room:
            chosen.append(it)
            room -= size
    return chosen
