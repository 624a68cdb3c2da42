"""What the journal asks of a database, in the SQL that SQLite and PostgreSQL share.

A `+` before a column keeps SQLite from using its index, and is taken out for PostgreSQL.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from math import inf
from typing import TypeVar

from msgspec import DecodeError

from uzda.data import decode, encode
from uzda.journal.alarms import Alarm, decode_alarm
from uzda.journal.claims import settle, weigh
from uzda.journal.database import BODY, Sql
from uzda.journal.events import Event, decode_event, decode_events
from uzda.journal.sealing import subject
from uzda.journal.store import Batch, Claim, Notice, Store
from uzda.journal.tallies import Tallies, forget
from uzda.types import Status, StoreError

T = TypeVar("T")
_ALL, _AT_ONCE = 2**62, 32


def _marks(values: Sequence[object]) -> str:
    return ",".join("?" * len(values))


class SqlStore(Tallies, Store):
    _kept: set[str]

    async def append(self, batch: Batch) -> None:
        await self._write(partial(self._append, batch), batch.flush)

    def _append(self, batch: Batch, db: Sql) -> None:
        if batch.freed or batch.claims:
            settle(db, batch)
        rows = [(run, seq, kind, self._closed(body, run)) for run, seq, kind, body in batch.rows]
        db.executemany("INSERT INTO events VALUES (?, ?, ?, ?)", rows)
        if started := batch.started:
            row = batch.run, started.agent, self._user(started.user), batch.status, time.time()
            db.execute('INSERT INTO runs (id, agent, "user", status, touched) VALUES (?, ?, ?, ?, ?)', row)
        elif batch.status:
            db.execute("UPDATE runs SET status = ?, touched = ? WHERE id = ?", (batch.status, time.time(), batch.run))
        if batch.waits:
            due, asks = batch.waits
            db.execute("UPDATE runs SET due = ?, asks = ? WHERE id = ?", (due, asks, batch.run))
        if batch.alarms:
            self._arm(db, batch.alarms)
        for key in batch.collected:
            db.execute("DELETE FROM mail WHERE run = ? AND key = ?", (batch.run, key))

    async def check(self, claims: Sequence[Claim]) -> None:
        for claim in claims:
            await self._read(partial(weigh, claim=claim))

    async def status(self, run: str) -> Status | None:
        return next(iter(await self._column("SELECT status FROM runs WHERE id = ?", run)), None)

    def _decoded(self, decoder: Callable[[bytes], T], bodies: list[bytes]) -> list[T]:
        try:
            return [*map(decoder, bodies)]
        except DecodeError as error:
            raise StoreError(f"Cannot read the store in {self}: {error}.") from error

    async def events(self, run: str, after: int = 0) -> list[Event]:
        rows = await self._rows(f"SELECT seq, {BODY} FROM events WHERE run = ? AND seq > ? ORDER BY seq", run, after)
        events: list[Event] = self._decoded(decode_event, [self._opened(body, run) for _, body in rows])
        for event, (seq, _) in zip(events, rows, strict=True):
            event.run, event.seq = run, seq
        return events

    async def journals(self, runs: Sequence[str]) -> AsyncIterator[tuple[str, list[Event]]]:
        for start in range(0, len(runs), _AT_ONCE):
            found: dict[str, bytes] = await self._read_whole(some := runs[start : start + _AT_ONCE], dict)
            for run in filter(found.get, some):
                (events,) = self._decoded(decode_events, [b"[%b]" % found[run]])
                for seq, event in enumerate(events, 1):
                    event.run, event.seq = run, seq
                yield run, events
            await asyncio.sleep(0)  # reading SQLite never yields

    async def _read_whole(self, runs: Sequence[str], take: Callable[[Iterator[tuple[str, bytes]]], T]) -> T:
        found = self._whole_runs(f"id IN ({_marks(runs)})", runs)
        return await self._read(lambda db: take(found(db)))

    async def runs(
        self,
        *,
        statuses: Sequence[Status] = (),
        agent: str | Sequence[str] | None = None,
        user: str | None = None,
        before: float = inf,
        asking: bool = False,
        after: str | None = None,
        limit: int = -1,
    ) -> list[str]:
        agents = [agent] if isinstance(agent, str) else agent or ()
        filters: dict[str, Sequence[object]] = {
            "touched < ?": [before],
            f"{'+' * (asking or user is not None)}status IN ({_marks(statuses)})": statuses,
            f"agent IN ({_marks(agents)})": agents,
            '"user" = ?': [] if user is None else [self._user(user)],
            "number < (SELECT number FROM runs WHERE id = ?)": [] if after is None else [after],
        }
        where = " AND ".join([*(test for test, values in filters.items() if values), *["asks"] * asking])
        query = f"SELECT id FROM runs WHERE {where} ORDER BY number DESC LIMIT ?"
        return await self._column(query, *chain(*filters.values()), limit % _ALL)

    async def mentioning(self, runs: Sequence[str], text: str) -> set[str]:
        wanted = encode(text).decode()[1:-1].lower()
        return await self._read_whole(runs, lambda found: {run for run, it in found if wanted in it.decode().lower()})

    async def due(self, agent: str | None) -> list[str]:
        return await self._column(
            """SELECT id FROM runs WHERE id IN (SELECT id FROM runs WHERE due <= ? UNION SELECT run FROM mail)
               AND +status = 'waiting' AND agent = coalesce(?, agent) ORDER BY +number""",
            *(time.time(), agent),
        )

    async def alarms(
        self,
        *,
        agent: str | None = None,
        user: str | None = None,
        key: str | None = None,
        before: float = inf,
        limit: int = -1,
    ) -> list[Alarm]:
        whose = user and subject(user, self._salt)
        tests = {"at <= ?": before, f"{'+' * bool(user or key)}agent = ?": agent, "subject = ?": whose, "key = ?": key}
        tests = {test: value for test, value in tests.items() if value is not None}
        rest = f"WHERE {' AND '.join(tests)} ORDER BY at, rowid LIMIT ?"
        return self._decoded(decode_alarm, await self._bodies("alarms", rest, *tests.values(), limit % _ALL))

    async def rearm(self, old: Alarm | None, new: Sequence[Alarm]) -> bool:
        def work(db: Sql) -> bool:
            if old and not db.execute("DELETE FROM alarms WHERE key = ? AND at = ?", (old.key, old.at)).rowcount:
                return False
            self._arm(db, new)
            return True

        return await self._write(work, flush=True)

    def _arm(self, db: Sql, alarms: Sequence[Alarm]) -> None:
        for it in alarms:
            whose, body = it.user and subject(it.user, self._salt), self._closed(encode(it), it.key)
            row = it.key, it.agent, it.at, whose, it.lane and subject(it.lane, self._salt), body
            db.execute("INSERT INTO alarms VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", row)

    async def grant(self, digest: str, user: str, token: bytes) -> None:
        row = digest, subject(user, self._salt), self._closed(token, digest)
        await self._write(lambda db: db.execute("INSERT INTO tokens VALUES (?, ?, ?)", row).rowcount, flush=True)

    async def revoke(self, digest: str) -> None:
        await self._write(lambda db: db.execute("DELETE FROM tokens WHERE digest = ?", [digest]).rowcount, flush=True)

    async def tokens(self, digest: str | None = None) -> list[bytes]:
        return await self._bodies("tokens", *(("WHERE digest = ?", digest) if digest else ("ORDER BY rowid",)))

    async def drop(self, runs: Sequence[str]) -> None:
        def work(db: Sql) -> None:
            forget(db, runs)
            db.executemany("DELETE FROM alarms WHERE key BETWEEN ? AND ?", [(f"{run}/", f"{run}0") for run in runs])
            for table, column in (("events", "run"), ("mail", "run"), ("runs", "id")):
                db.executemany(f"DELETE FROM {table} WHERE {column} = ?", [[run] for run in runs])

        await self._write(work, flush=True)

    async def drop_user(self, user: str) -> None:
        def work(db: Sql) -> None:
            for rows in ("notices WHERE action IN ('consent', 'withdraw') AND", "tokens WHERE", "alarms WHERE"):
                db.execute(f"DELETE FROM {rows} subject = ?", [subject(user, self._salt)])

        await self._write(work, flush=True)

    async def notice(self, action: str, user: str | None, by: str | None, detail: str) -> None:
        row = time.time(), action, user and subject(user, self._salt), "the user" if by and by == user else by, detail
        await self._write(lambda db: db.execute("INSERT INTO notices VALUES (?, ?, ?, ?, ?)", row).rowcount, flush=True)

    async def notices(self, user: str | None) -> list[Notice]:
        which, values = ("WHERE subject = ?", [subject(user, self._salt)]) if user else ("", [])
        query = f'SELECT at, action, subject, "by", detail FROM notices {which} ORDER BY rowid'
        return [Notice(*it) for it in await self._rows(query, *values)]

    async def agents(self) -> list[str]:
        return await self._column("SELECT DISTINCT agent FROM runs ORDER BY agent")

    async def record(self, agent: str, under: str, runs: int) -> tuple[int, int]:
        last = "(SELECT id, status FROM runs WHERE agent = ? ORDER BY number DESC LIMIT ?) AS latest"
        query = f"SELECT status = 'done' FROM {last} WHERE status IN ('done', 'stopped', 'cancelled')"
        good = await self._column(query, agent, runs)
        query = f"SELECT run, status, {BODY} FROM {last} JOIN events ON run = id WHERE kind = 'settled'"
        for run, status, body in await self._rows(query, under, runs):
            if (call := decode(self._opened(body, run)))["tool"] == agent and call["outcome"] in ("done", "failed"):
                good.append(call["outcome"] == "done" and status != "cancelled")
        return sum(good), len(good) - sum(good)

    async def post(self, run: str, key: str, event: Event, seen: int) -> bool:
        query = """INSERT INTO mail SELECT ?1, ?2, ?3
                   WHERE NOT EXISTS (SELECT 1 FROM events WHERE run = ?1 AND seq > ?4 AND kind = 'answered')
                   ON CONFLICT DO NOTHING"""

        def work(db: Sql) -> bool:
            db.execute("UPDATE runs SET asks = asks WHERE id = ?", [run])  # waits for an owner who is collecting
            return bool(db.execute(query, (run, key, self._closed(encode(event), run), seen)).rowcount)

        return await self._write(work, flush=True)

    async def mail(self, run: str) -> list[Event]:
        return self._decoded(decode_event, await self._bodies("mail", "WHERE run = ? ORDER BY rowid", run))

    async def mailed(self) -> list[str]:
        return await self._column("SELECT DISTINCT run FROM mail")

    async def keep(self, digest: str, contract: bytes) -> None:
        if digest not in self._kept:
            query, body = "INSERT INTO contracts VALUES (?, ?) ON CONFLICT DO NOTHING", self._closed(contract, digest)
            await self._write(lambda db: db.execute(query, (digest, body)).rowcount, flush=True)
            self._kept.add(digest)

    async def contract(self, digest: str) -> bytes:
        return (await self._bodies("contracts", "WHERE digest = ?", digest))[0]
