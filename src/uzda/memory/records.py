"""One user's or one team's memories on their shelf. Every method here runs inside a transaction."""

import time
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec import Struct

from uzda.knowledge.shelf import BITS, TABLES, Shelf, Vector
from uzda.knowledge.shelves import named
from uzda.knowledge.words import stemmed, terms
from uzda.memory.gist import gist
from uzda.types import Kind, UsageError

FORMATS = (
    TABLES
    + """
    CREATE TABLE memories (number INTEGER PRIMARY KEY AUTOINCREMENT, line INTEGER, successor INTEGER,
                           state TEXT NOT NULL, key TEXT UNIQUE, gist TEXT, topic TEXT, run TEXT, expires REAL,
                           used REAL NOT NULL, model TEXT NOT NULL, body TEXT NOT NULL);
    CREATE INDEX memories_by_run ON memories (run, expires);
    CREATE TABLE untold (run TEXT PRIMARY KEY);
    CREATE INDEX memories_by_line ON memories (line);
    CREATE INDEX memories_by_gist ON memories (gist);
    CREATE INDEX memories_by_topic ON memories (topic);
    CREATE INDEX memories_by_end ON memories (expires);
    CREATE INDEX memories_by_state ON memories (state, model);
    CREATE TABLE log (at REAL NOT NULL, user TEXT NOT NULL, action TEXT NOT NULL, ids TEXT NOT NULL, run TEXT)
    """,
)
"""A `line` is a memory with all that it has replaced. An `untold` run gave one that has been forgotten.

Add to the list; never edit it.
"""
_MONTHS = "январь февраль март апрель май/мае июнь июль август сентябрь октябрь ноябрь декабрь"
_MONTHS_IN_ENGLISH = "january february march april may june july august september october november december"


class Memory(Struct, kw_only=True, omit_defaults=True):
    """`state` is `current`, or what a later one did to it: `merged`, `superseded` or `edited`."""

    id: str = ""
    text: str
    kind: Kind
    about: str | None = None
    at: float
    expires: float | None = None
    by: str
    team: str | None = None
    run: str | None = None
    untrusted: bool = False
    secret: bool = False
    personal: list[dict[str, str]] = []
    """Personal values in the text, by kind, so that they get pseudonyms again without the words that gave them away."""
    state: str = ""
    used: float = 0

    @property
    def number(self) -> int:
        return int(self.id[1:])

    @property
    def date(self) -> str:
        return datetime.fromtimestamp(self.at, UTC).date().isoformat()

    @property
    def month(self) -> str:
        """As a query might name it."""
        return " ".join(names.split()[int(self.date[5:7]) - 1] for names in (_MONTHS, _MONTHS_IN_ENGLISH))


class Access(Struct, frozen=True):
    at: float
    user: str
    action: str
    ids: list[str]
    run: str | None


def folder_of(user: str | None) -> str:
    """Of a user's shelves, one for each agent, or else of all teams'."""
    return named("memory", user, suffix="") if user else "memory/teams"


class Records:
    def __init__(self, shelf: Shelf) -> None:
        self.shelf, self.db = shelf, shelf.db

    def where(self, condition: str, *values: Any) -> list[Memory]:
        found = []
        query = f"SELECT number, state, used, body FROM memories WHERE {condition} ORDER BY number"
        for number, state, used, body in self.db.execute(query, values):
            found.append(it := msgspec.json.decode(body, type=Memory))
            it.id, it.state, it.used = f"{'t' if it.team else 'm'}{number}", state, used
        return found

    def numbered(self, numbers: Iterable[int]) -> list[Memory]:
        return self.where(f"+state = 'current' AND number IN ({','.join(f'{it:d}' for it in (0, *numbers))})")

    def line(self, number: int) -> list[Memory]:
        return self.where("line = (SELECT line FROM memories WHERE number = ?)", number)

    def add(self, new: Memory, vector: Vector | None, key: str | None, replaces: Memory | None, how: str) -> Memory:
        if known := self.where("key = ?", key):
            return known[0]
        if new.kind in ("summary", "lesson") and new.run and how != "edited":
            self._bound_by_its_run(new)
        said, exactly = gist(new.text) if new.kind not in ("message", "summary") else (None, None)
        rivals = self._rivals(new, said, replaces)
        repeated = [it for it in rivals if how != "edited" and gist(it.text)[1] == exactly]
        # Untrusted text may stand beside what is trusted, but never pushes it out.
        if new.untrusted and new.kind != "summary":
            if trusted := next((it for it in repeated if not it.untrusted), None):
                return trusted
            rivals = [it for it in rivals if it.untrusted]
        newest = max(rivals, key=lambda it: it.at, default=None)
        if newest and newest.untrusted <= new.untrusted and newest.secret <= new.secret:
            new.about = new.about or newest.about
        outdated = newest if newest and newest.at > new.at and not replaces else None
        standing = (outdated.number, "superseded") if outdated else (None, "current")
        row = *standing, key, said, _topic(new), new.run, new.expires, time.time(), vector.model if vector else ""
        query = """INSERT INTO memories (successor, state, key, gist, topic, run, expires, used, model, body)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING number"""
        (number,) = self.db.execute(query, (*row, msgspec.json.encode(new).decode())).fetchone()
        self.db.execute("UPDATE memories SET line = number WHERE number = ?", [number])
        for it in rivals:
            join = "UPDATE memories SET line = ? WHERE line = (SELECT line FROM memories WHERE number = ?)"
            self.db.execute(join, (number, it.number))
            if not outdated:
                self._set(it, "merged" if it in repeated else how, number)
        (added,) = self.where("number = ?", number)
        if not outdated:
            self._shelve(added, vector)
        return added

    def _rivals(self, new: Memory, said: str | None, replaces: Memory | None) -> list[Memory]:
        """The same words are another fact if they have another subject or, in a team, another author."""
        topic = _topic(new)
        alike = self.where("+state = 'current' AND (gist = ? OR topic = ?)", said, topic)
        rivals = [it for it in alike if (_topic(it) == topic if topic and it.about else it.by == new.by)]
        return rivals + ([replaces] if replaces and replaces not in rivals else [])

    def _bound_by_its_run(self, new: Memory) -> None:
        """An account of a conversation must not outlast a fact that was taken from it."""
        if self.db.execute("SELECT 1 FROM untold WHERE run = ?", [new.run]).fetchone():
            raise UsageError("A memory from this conversation has been forgotten, so no account of it is kept.")
        query = "SELECT min(expires) FROM memories WHERE run = ? AND body ->> 'kind' IN ('fact', 'preference')"
        new.expires = min(filter(None, [new.expires, *self.db.execute(query, [new.run]).fetchone()]), default=None)

    def _set(self, memory: Memory, state: str, successor: int | None) -> None:
        query = "UPDATE memories SET state = ?, successor = ?, model = '' WHERE number = ?"
        self.db.execute(query, (state, successor, memory.number))
        self.shelf.drop(memory.number)

    def _shelve(self, memory: Memory, vector: Vector | None) -> None:
        self.shelf.put(
            memory.number << BITS, memory.about or "", memory.text, f"{memory.month} {memory.date[:4]}", vector
        )

    def embed(self, memory: Memory, vector: Vector) -> None:
        query = "UPDATE memories SET model = ? WHERE number = ? AND state = 'current'"
        if self.db.execute(query, (vector.model, memory.number)).rowcount:
            self.shelf.put_vector(memory.number << BITS, vector)

    def withdraw(self, condition: str, value: object) -> list[Memory]:
        """Deletes memories as if they had never been: what they replaced comes back."""
        for memory in (found := self.where(condition, value)):
            query = "SELECT line, successor FROM memories WHERE number = ?"
            line, successor = self.db.execute(query, [memory.number]).fetchone()
            for earlier in self.where("line = ? AND successor = ?", line, memory.number):
                self._set(earlier, earlier.state if successor else "current", successor)
                if not successor:
                    self._shelve(earlier, None)
        self._delete(found)
        return found

    def forget(self, number: int) -> list[Memory]:
        """Deletes a memory and its history, and the summaries and lessons that would bring it back."""
        doomed = self.line(number)
        runs = {it.run for it in doomed} - {None}
        said = [set(terms(it.text)) - {"user"} for it in doomed]
        if doomed and doomed[-1].kind != "summary":
            for it in self.where("body ->> 'kind' IN ('summary', 'lesson')"):
                words = set(stemmed(it.text).split())
                if it.run in runs or any(len(wanted & words) > len(wanted) * 0.6 for wanted in said):
                    doomed += [other for other in self.line(it.number) if other not in doomed]
        self.db.executemany("INSERT INTO untold VALUES (?) ON CONFLICT DO NOTHING", [[run] for run in runs if run])
        self._delete(doomed)
        return doomed

    def expire(self) -> None:
        self.withdraw("expires <= ?", time.time())

    def erase(self, user: str) -> None:
        """What they wrote, and their name in the log."""
        logged = self.db.execute('UPDATE log SET "user" = ?, run = NULL WHERE "user" = ?', ("(erased)", user)).rowcount
        if not self.withdraw("body ->> 'by' = ?", user) and logged:
            self.shelf.scrub()

    def _delete(self, memories: list[Memory]) -> None:
        for it in memories:
            self.db.execute("DELETE FROM memories WHERE number = ?", [it.number])
            self.shelf.drop(it.number)
        if memories:
            self.shelf.scrub()

    def note(self, user: str, action: str, memories: list[Memory], run: str | None) -> None:
        ids = " ".join(it.id for it in memories)
        self.db.execute("INSERT INTO log VALUES (?, ?, ?, ?, ?)", (now := time.time(), user, action, ids, run))
        if action == "recall":
            self.db.executemany("UPDATE memories SET used = ? WHERE number = ?", [(now, it.number) for it in memories])

    def log(self) -> list[Access]:
        rows = self.db.execute('SELECT at, "user", action, ids, run FROM log ORDER BY rowid')
        return [Access(at, user, action, ids.split(), run) for at, user, action, ids, run in rows]


def _topic(memory: Memory) -> str | None:
    return gist(memory.about)[1] if memory.about else None
