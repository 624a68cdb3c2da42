"""What the journal asks of a database, in SQLite."""

import sqlite3
import time
from collections.abc import Sequence
from functools import partial
from itertools import chain
from math import inf

from uzda.data import encode
from uzda.journal.alarms import Alarm, decode_alarm
from uzda.journal.claims import settle, weigh
from uzda.journal.events import Event, decode_event
from uzda.journal.sealing import subject
from uzda.journal.store import Batch, Claim, Notice, Store
from uzda.journal.tallies import Tallies, forget
from uzda.types import Status


class SqliteStore(Tallies, Store):
    async def append(self, batch: Batch) -> None:
        await self._write(partial(self._append, batch), batch.flush)

    def _append(self, batch: Batch, db: sqlite3.Connection) -> None:
        if batch.freed or batch.claims:
            settle(db, batch)
        rows = [(run, seq, kind, self._closed(body, run)) for run, seq, kind, body in batch.rows]
        db.executemany("INSERT INTO events VALUES (?, ?, ?, ?)", rows)
        if started := batch.started:
            row = batch.run, started.agent, self._user(started.user), batch.status, time.time()
            db.execute("INSERT INTO runs (id, agent, user, status, touched) VALUES (?, ?, ?, ?, ?)", row)
        elif batch.status:
            db.execute("UPDATE runs SET status = ?, touched = ? WHERE id = ?", (batch.status, time.time(), batch.run))
        if batch.waits:
            db.execute("UPDATE runs SET due = ?, asks = ? WHERE id = ?", (*batch.waits, batch.run))
        if batch.alarms:
            self._arm(db, batch.alarms)
        for key in batch.collected:
            db.execute("DELETE FROM mail WHERE run = ? AND key = ?", (batch.run, key))

    async def check(self, claims: Sequence[Claim]) -> None:
        def work(db: sqlite3.Connection) -> None:
            with db:
                db.execute("BEGIN")
                for claim in claims:
                    weigh(db, claim)

        self._read(work)

    async def exists(self, run: str) -> bool:
        return bool(self._column("SELECT 1 FROM runs WHERE id = ?", run))

    async def events(self, run: str, after: int = 0) -> list[Event]:
        def work(db: sqlite3.Connection) -> list[Event]:
            events: list[Event] = []
            for seq, body in db.execute(
                f"SELECT seq, {self._body.format('run')} FROM events WHERE run = ? AND seq > ? ORDER BY seq",
                [run, after],
            ):
                events.append(event := decode_event(body))
                event.run, event.seq = run, seq
            return events

        return self._read(work)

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
            f"{'+' * (asking or user is not None)}status IN ({','.join('?' * len(statuses))})": statuses,
            f"agent IN ({','.join('?' * len(agents))})": agents,
            "user = ?": [] if user is None else [self._user(user)],
            "number < (SELECT number FROM runs WHERE id = ?)": [] if after is None else [after],
        }
        where = " AND ".join([*(test for test, values in filters.items() if values), *["asks"] * asking])
        return self._column(
            f"SELECT id FROM runs WHERE {where} ORDER BY number DESC LIMIT ?", *chain(*filters.values()), limit
        )

    async def mentioning(self, runs: Sequence[str], text: str) -> set[str]:
        cases = (f"[{it}{it.swapcase()}]" if it.isalnum() else "?" for it in encode(text).decode()[1:-1])
        return {
            *self._column(
                f"""SELECT value FROM json_each(?) WHERE EXISTS
                    (SELECT 1 FROM events WHERE run = value AND CAST({self._body.format("run")} AS TEXT) GLOB ?)""",
                *(encode(runs).decode(), f"*{''.join(cases)}*"),
            )
        }

    async def due(self, agent: str | None) -> list[str]:
        return self._column(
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
        tests = {
            "at <= ?": before,
            f"{'+' * bool(user or key)}agent = ?": agent,
            "subject = ?": user and subject(user, self._salt),
            "key = ?": key,
        }
        tests = {test: value for test, value in tests.items() if value is not None}
        query = f"SELECT {self._body.format('key')} FROM alarms WHERE {' AND '.join(tests)} ORDER BY at, rowid LIMIT ?"
        return [*map(decode_alarm, self._column(query, *tests.values(), limit))]

    async def rearm(self, old: Alarm | None, new: Sequence[Alarm]) -> bool:
        def work(db: sqlite3.Connection) -> bool:
            if old and not db.execute("DELETE FROM alarms WHERE key = ? AND at = ?", (old.key, old.at)).rowcount:
                return False
            self._arm(db, new)
            return True

        return await self._write(work, flush=True)

    def _arm(self, db: sqlite3.Connection, alarms: Sequence[Alarm]) -> None:
        for it in alarms:
            row = it.key, it.agent, it.at, it.user and subject(it.user, self._salt), self._closed(encode(it), it.key)
            db.execute("INSERT OR IGNORE INTO alarms VALUES (?, ?, ?, ?, ?)", row)

    async def grant(self, digest: str, user: str, token: bytes | None) -> None:
        def work(db: sqlite3.Connection) -> None:
            db.execute("DELETE FROM tokens WHERE digest = ?", [digest])
            if token:
                row = digest, subject(user, self._salt), self._closed(token, digest)
                db.execute("INSERT INTO tokens VALUES (?, ?, ?)", row)

        await self._write(work, flush=True)

    async def tokens(self, digest: str | None = None) -> list[bytes]:
        which, values = ("WHERE digest = ?", [digest]) if digest else ("", [])
        return self._column(f"SELECT {self._body.format('digest')} FROM tokens {which} ORDER BY rowid", *values)

    async def drop(self, runs: Sequence[str]) -> None:
        def work(db: sqlite3.Connection) -> None:
            forget(db, runs)
            db.executemany("DELETE FROM alarms WHERE key BETWEEN ?1 || '/' AND ?1 || '0'", [[run] for run in runs])
            for table, column in (("events", "run"), ("mail", "run"), ("runs", "id")):
                db.executemany(f"DELETE FROM {table} WHERE {column} = ?", [[run] for run in runs])

        await self._write(work, flush=True)

    async def notice(self, action: str, user: str | None, by: str | None, detail: str) -> None:
        whose = user and subject(user, self._salt)

        def work(db: sqlite3.Connection) -> None:
            if action == "erase":
                db.execute("DELETE FROM notices WHERE subject = ? AND action IN ('consent', 'withdraw')", [whose])
                db.execute("DELETE FROM tokens WHERE subject = ?", [whose])
                db.execute("DELETE FROM alarms WHERE subject = ?", [whose])
            row = time.time(), action, whose, "the user" if by and by == user else by, detail
            db.execute("INSERT INTO notices VALUES (?, ?, ?, ?, ?)", row)

        await self._write(work, flush=True)

    async def notices(self, user: str | None) -> list[Notice]:
        which, values = ("WHERE subject = ?", [subject(user, self._salt)]) if user else ("", [])
        return self._read(
            lambda db: [Notice(*it) for it in db.execute(f"SELECT * FROM notices {which} ORDER BY rowid", values)]
        )

    async def agents(self) -> list[str]:
        return self._column("SELECT DISTINCT agent FROM runs ORDER BY agent")

    async def record(self, agent: str, under: str, runs: int) -> tuple[int, int]:
        body = f"CAST({self._body.format('run')} AS TEXT)"
        good = self._column(
            f"""SELECT status = 'done' FROM (SELECT status FROM runs WHERE agent = ?1 ORDER BY number DESC LIMIT ?3)
               WHERE status IN ('done', 'stopped', 'cancelled')
               UNION ALL
               SELECT {body} ->> 'outcome' = 'done' AND status != 'cancelled'
               FROM (SELECT id, status FROM runs WHERE agent = ?2 ORDER BY number DESC LIMIT ?3) JOIN events ON run = id
               WHERE kind = 'settled' AND {body} ->> 'tool' = ?1
               AND {body} ->> 'outcome' IN ('done', 'failed')""",
            *(agent, under, runs),
        )
        return sum(good), len(good) - sum(good)

    async def post(self, run: str, key: str, event: Event, seen: int) -> bool:
        query = """INSERT OR IGNORE INTO mail SELECT ?1, ?2, ?3
                   WHERE NOT EXISTS (SELECT 1 FROM events WHERE run = ?1 AND seq > ?4 AND kind = 'answered')"""
        row = run, key, self._closed(encode(event), run), seen
        return await self._write(lambda db: db.execute(query, row).rowcount == 1, flush=True)

    async def mail(self, run: str) -> list[Event]:
        return [
            decode_event(body)
            for body in self._column(f"SELECT {self._body.format('run')} FROM mail WHERE run = ? ORDER BY rowid", run)
        ]

    async def keep(self, digest: str, contract: bytes) -> None:
        if digest not in self._kept:
            query = "INSERT OR IGNORE INTO contracts VALUES (?, ?)"
            await self._write(
                lambda db: db.execute(query, (digest, self._closed(contract, digest))).rowcount, flush=False
            )
            self._kept.add(digest)

    async def contract(self, digest: str) -> bytes:
        return bytes(self._column(f"SELECT {self._body.format('digest')} FROM contracts WHERE digest = ?", digest)[0])
