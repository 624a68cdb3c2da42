"""A run's journal in the hands of its one owner."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import TypeAlias, TypeVar

from msgspec.structs import replace

from uzda.data import clean, decode, encode
from uzda.journal.alarms import Alarm, News
from uzda.journal.events import (
    Answered,
    Asked,
    Cancelled,
    Disproved,
    Ended,
    Event,
    Intended,
    Resumed,
    Said,
    Settled,
    Started,
    decode_event,
)
from uzda.journal.ledger import Ledger
from uzda.journal.store import Batch, Claim, Exhausted, Store
from uzda.masking import Mask, environment
from uzda.types import StoreError, UsageError

E = TypeVar("E", bound=Event)
_WAITS = {Asked, Answered, Cancelled, Resumed}
_NO_TEXT = {"kind", "run", "seq", "at", "step", "files", "user", "tool", "outcome", "status", "key", "via"}
Watch: TypeAlias = Callable[[Event], None]


class Busy(UsageError):
    """The run has another owner."""


class Journal:
    """Events are recorded at once in memory, and committed together before anything slow or irreversible."""

    def __init__(self, store: Store, ledger: Ledger, watch: Watch | None) -> None:
        self.store, self.ledger, self.watch = store, ledger, watch
        self.secrets = environment()
        self.veil: Callable[[Event], Event | None] | None = None
        """What a watcher may be shown of an event."""
        self.heralds = False
        """Whether each stop leaves an alarm, so that people are told of it."""
        self._stored = ledger.seq
        self._pending: list[Event] = []
        self._newest: Event | None = None
        self._committing = asyncio.Lock()
        self._broken: StoreError | None = None

    def record(self, event: E) -> E:
        event.at = event.at or time.time()
        if self.secrets.forms:
            mask(event, self.secrets)
        self.ledger.apply(event)
        self._pending.append(event)
        self._newest = event
        return event

    def key(self, step: str) -> str:
        """What names the call at `step` to the outside world, and holds its claims."""
        return call_key(self.ledger.run, step)

    async def commit(self, intent: Intended | None = None, claims: Sequence[Claim] = ()) -> None:
        """Stores what is recorded. An `intent` is stored with its `claims` or, on `Exhausted`, not at all."""
        newest = self._newest
        async with self._committing:
            if self._broken:
                raise self._broken
            if not intent and (newest is None or newest.seq):
                return  # another branch has stored it all meanwhile
            events, self._pending = self._pending, []
            if intent:
                intent.at = time.time()
                events.append(intent)
            if not events:
                return
            batch = self._batch(events, claims)
            try:
                await self.store.append(batch)
            except Exhausted:
                self._pending[:0] = events[:-1]
                raise
            except StoreError as error:
                self._broken = error
                raise
            self._stored += len(events)
            if intent:
                self.ledger.apply(intent)
            for event, (run, seq, _, _) in zip(events, batch.rows, strict=True):
                event.run, event.seq = run, seq
                self.show(event)

    def show(self, event: Event) -> None:
        try:
            if self.watch and (shown := self.veil(event) if self.veil else event):
                self.watch(shown)
        except Exception as error:  # a closed pipe, say, must not break off a payment
            self.watch = None
            logging.getLogger("uzda").warning("Run %s is no longer watched: %r", self.ledger.run, error)

    def _batch(self, events: list[Event], claims: Sequence[Claim]) -> Batch:
        batch = Batch(self.ledger.run, claims=claims)
        for seq, event in enumerate(events, self._stored + 1):
            batch.rows.append((batch.run, seq, event.kind, encode(event)))
            match event:
                case Settled() if event.declined and self.ledger.calls[event.step].intents:
                    batch.freed.append(self.key(event.step))
                case Disproved():
                    batch.freed.append(self.key(event.step))
                case Intended():
                    batch.flush = True
                case Answered() | Cancelled():
                    batch.collected.append(mail_key(event))
                    batch.flush = True
                case Started():
                    batch.started, batch.status = event, "running"
                case Said() | Resumed():
                    batch.status = "running"
                case Ended():
                    batch.status = event.status
                    if self.heralds:
                        run, agent = batch.run, self.ledger.started.agent
                        batch.alarms.append(Alarm(f"{run}/{seq}", agent, event.at, News(run, seq), lane=run))
        if batch.status == "waiting" or not _WAITS.isdisjoint(map(type, events)):
            batch.waits = self.ledger.next_look, any(it.by != "user" for it in self.ledger.open_requests())
        return batch

    async def collect(self) -> None:
        """Records the answers and cancellations that others have left in the store."""
        for event in await self.store.mail(self.ledger.run):
            if not _known(self.ledger, event):
                self.record(event)


def mask(event: Event, secrets: Mask) -> None:
    """In place, and before anything reads it: so what the model is shown has no secret either."""
    if isinstance(event, Said | Answered) and event.files:
        event.files = tuple(
            replace(it, data=secrets(it.data.decode()).encode()) if it.media_type == "text/plain" else it
            for it in event.files
        )
    if secrets.found_in(encoded := encode(event)):
        fields = {name: it if name in _NO_TEXT else secrets(it) for name, it in decode(encoded).items()}
        masked = decode_event(encode(fields))
        for name in fields.keys() - _NO_TEXT:
            setattr(event, name, getattr(masked, name))


def call_key(run: str, step: str) -> str:
    return f"{run}.{step.replace('/', '.')}"


def mail_key(event: Answered | Cancelled) -> str:
    return event.request if isinstance(event, Answered) else "undo" if event.undo else "cancel"


def _known(ledger: Ledger, mail: Event) -> bool:
    if isinstance(mail, Answered):
        return mail.request in ledger.answers
    assert isinstance(mail, Cancelled)
    return ledger.cancelled is not None and ledger.cancelled.undo >= mail.undo


def check_id(id: object) -> str:
    if not isinstance(id, str):
        raise UsageError(f"Expected an id, such as `result.run` or `request.id`, and got a {type(id).__name__}.")
    return clean(id)


def no_such_run(store: Store, run: str) -> UsageError:
    return UsageError(f"There is no run '{clean(run)}' in {store}. `uzda runs` lists them.")


async def read(store: Store, run: str) -> Ledger:
    """The run as anyone may see it, with what has been posted to it."""
    run = check_id(run)
    mail = await store.mail(run)  # first, or an owner could move it into the journal between the two reads
    if not (events := await store.events(run)):
        raise no_such_run(store, run)
    return _with_mail(Ledger(run, events), mail)


async def read_many(store: Store, runs: Sequence[str]) -> AsyncIterator[Ledger]:
    """Likewise, with few queries. A run that has been erased meanwhile is left out."""
    mail = {run: await store.mail(run) for run in {*await store.mailed()}.intersection(runs)}
    async for run, events in store.journals(runs):
        yield _with_mail(Ledger(run, events), mail.get(run, ()))


def _with_mail(ledger: Ledger, mail: Sequence[Event]) -> Ledger:
    for event in mail:
        if not _known(ledger, event):
            ledger.apply(event)
    return ledger


@asynccontextmanager
async def own(store: Store, run: str, watch: Watch | None = None, patience: float = 0) -> AsyncIterator[Journal]:
    """Takes the run, waiting up to `patience` seconds for another owner to finish, and then reads it."""
    run, deadline = check_id(run), time.monotonic() + max(patience, store.lag)
    pause = 0.002
    while not (release := await store.hold(run)):
        if time.monotonic() >= deadline:
            raise Busy(f"Run {run} is at work elsewhere. Try again when it has stopped.")
        await asyncio.sleep(pause := min(pause * 2, 0.05))
    try:
        journal = Journal(store, Ledger(run, await store.events(run)), watch)
        await journal.collect()
        yield journal
    finally:
        release()
