"""Finds the run of a chat that has no id. A message's key is the digest of the chat up to it, so nothing is added."""

import asyncio
import re
import secrets
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

from uzda.data import as_text
from uzda.journal.events import Asked, Ended
from uzda.journal.journal import read
from uzda.journal.ledger import Ledger
from uzda.run.claims import digest
from uzda.run.result import Result
from uzda.server.floor import Job
from uzda.server.protocols.guest import Guest
from uzda.server.protocols.telling import delay
from uzda.types import UsageError

VIA = "openai"
_NOTICE = re.compile(r"Write anything here to see how run (\w+) stands\.\s*\Z")
_NEWEST = 200
_RETRIES_END = 1800  # the SDK tries three times, for ten minutes each
_choosing: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


def notice(result: Result) -> str:
    """The reply while there is no answer. This protocol cannot send one later, so the user must ask."""
    return f"{delay(result)}\nWrite anything here to see how run {result.run} stands."


class Chat:
    """`lines` are the user's messages and the replies in turn, as the client has them. They only ever find a run."""

    def __init__(self, guest: Guest, messages: Iterable[tuple[str, str]]) -> None:
        self.guest, self.lines, self.asks_after = guest, list[str](), ""
        for role, text in messages:
            if role == "assistant" and (noticed := _NOTICE.search(text)):
                self.asks_after = noticed[1]
            elif role == "assistant" and len(self.lines) % 2:
                self.lines, self.asks_after = [*self.lines, text.strip()], ""
            elif role == "user" and not self.asks_after:
                self.lines[len(self.lines) // 2 * 2 :] = [text]  # in place of one that got no reply
        self.home = f"{VIA}:{digest(*self.lines[:1])}"

    async def go_on(self, retries: int | None, name: str | None, **options: Any) -> tuple[str, Job | None]:
        """`retries` is the client's count of its earlier tries, and `name` its own key for this request."""
        guest, repeats = self.guest, None
        if self.asks_after:
            return self.asks_after, await guest.retry(await guest.look(self.asks_after))
        # Or two chats that read alike could take the same run.
        async with _choosing.setdefault(guest.agent.thread(self.home, guest.user), asyncio.Lock()):
            if retries != 0 and not (name and len(self.lines) == 1):
                repeats = await self._repeated(time.time() - _RETRIES_END if retries else None, options)
            before = None if repeats else await self._continued()
            if not repeats and not before and len(self.lines) > 1:
                repeats = await self._repeated(0, options)
            if repeats:
                return repeats.run, await guest.retry(Result(repeats))
            where = (
                {"run": before} if before else {"thread": f"{self.home}:{name}" if name else await self._new_thread()}
            )
            job = await self._say(**where, **options)
            return job.run, job

    async def _say(self, **options: Any) -> Job:
        return await self.guest.begin(self.lines[-1], key=digest(self.lines), via=VIA, **options)

    async def _new_thread(self) -> str:
        taken = await self.guest.agent.store.status(self.guest.agent.thread(self.home, self.guest.user))
        return f"{VIA}:{secrets.token_hex(16)}" if taken else self.home

    async def _repeated(self, since: float | None, options: dict[str, Any]) -> Ledger | None:
        """The run whose last message this is, if that came after `since` or is still being worked on."""
        async for ledger in self._ending_with(self.lines, at_work=since is None):
            if since is None or ledger.status == "running" or ledger.messages[-1].at >= since:
                with suppress(UsageError):  # the same words, with other files or inputs
                    await self._say(run=ledger.run, **options)  # the run has had this key, so it only compares
                    return ledger
        return None

    async def _continued(self) -> str | None:
        """Of the runs that have heard all but the last message, the one that gave the reply in between."""
        found = None
        if len(self.lines) > 1:
            async for ledger in self._ending_with(self.lines[:-2]):
                if self.lines[-2] in _replies(ledger):
                    return ledger.run
                if ledger.status in ("done", "stopped") or ledger.open_requests():  # a client may touch replies up
                    found = found or ledger.run
        return found

    async def _ending_with(self, lines: list[str], *, at_work: bool = False) -> AsyncIterator[Ledger]:
        agent, user = self.guest.agent, self.guest.user
        key = agent.key(digest(lines), user, VIA)
        newest = await agent.store.runs(agent=agent.name, user=user, statuses=["running"] * at_work, limit=_NEWEST)
        for run in newest if at_work else [*newest, agent.thread(self.home, user)]:
            await asyncio.sleep(0)  # reading SQLite never yields
            with suppress(UsageError):  # it is not there
                ledger = await read(agent.store, run)
                if ledger.messages[-1].key == key and not ledger.started.fork:
                    yield ledger


def _replies(ledger: Ledger) -> set[str]:
    outputs = (as_text(it.output) for it in ledger.events if isinstance(it, Ended) and it.status == "done")
    questions = (it.request.why for it in ledger.events if isinstance(it, Asked) and it.request.kind == "question")
    return {it.strip() for it in (*outputs, *questions)}
