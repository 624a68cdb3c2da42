"""What people can do to a run without owning it: see what it waits for, answer, and call it off."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from uzda.data import clean, explain, plain
from uzda.journal.events import Answered, Cancelled, Ended, Verdict
from uzda.journal.journal import Busy, Watch, check_id, mail_key, mask, own, read, read_many
from uzda.journal.ledger import Ledger
from uzda.journal.store import Store
from uzda.masking import environment
from uzda.types import UNFINISHED, Args, Request, UsageError

if TYPE_CHECKING:
    from uzda.run.terms import Terms

_HOW = {
    "approval": ("approved", "rejected"),
    "question": ("answered", "rejected"),
    "handover": ("answered", "approved", "rejected"),
    "doubt": ("answered", "approved", "rejected"),
}


async def inbox(store: Store, agent: str | None = None) -> list[Request]:
    """The open requests, the oldest run's first."""
    runs = await store.runs(statuses=UNFINISHED, agent=agent)
    return [request async for ledger in read_many(store, runs[::-1]) for request in ledger.open_requests()]


async def due_runs(store: Store, agent: str | None = None) -> list[str]:
    """The waiting runs that could go on now, the oldest first."""
    return [ledger.run async for ledger in read_many(store, await store.due(agent)) if ledger.due]


async def find(store: Store, id: str) -> tuple[Ledger, Request]:
    """An open request, and its run."""
    run = check_id(id).partition("-")[0]
    try:
        ledger = await read(store, run)
    except UsageError:
        raise UsageError(f"There is no request '{id}' in {store}. `uzda inbox` lists them.") from None
    if id not in ledger.requests:
        open_ids = " and ".join(it.id for it in ledger.open_requests())
        raise UsageError(f"There is no request '{id}'. That run waits for {open_ids or 'nobody'}.")
    request = ledger.requests[id].request
    if answer := ledger.answers.get(id):
        how = "has expired" if answer.verdict == "expired" else f"was {answer.verdict} by {answer.by or 'the owner'}"
        raise UsageError(f"Request {id} is already settled: it {how}.")
    if request not in ledger.open_requests():
        raise UsageError(
            f"Request {id} is closed, as its {'run was cancelled' if ledger.cancelled else 'turn is over'}."
        )
    return ledger, request


async def settle(
    store: Store,
    id: str,
    verdict: Verdict,
    *,
    by: str | None = None,
    roles: Sequence[str] = (),
    text: str = "",
    args: dict[str, Any] | None = None,
    terms: "Terms | None" = None,
) -> None:
    """Puts a decision on disk for the run's next owner. `by` None is the store's owner, who may settle anything."""
    roles = (roles,) if isinstance(roles, str) else tuple(roles)
    while True:
        ledger, request = await find(store, id)
        check_person(request, ledger.started.user, by, roles)
        _check_verdict(request, verdict, text)
        edited = None if args is None else _edited(ledger, request, plain(args), terms)
        answer = Answered(id, verdict, by, roles, text, edited, at=time.time())
        if request.expired:
            answer = Answered(id, "expired", at=answer.at)
        mask(answer, environment(terms.secrets if terms else ()))
        if await store.post(ledger.run, id, answer, ledger.seq):
            return


def check_person(request: Request, user: str | None, by: str | None, roles: Sequence[str]) -> None:
    if by is None:
        if roles:
            raise UsageError("A role needs a person: say who decides.")
    elif request.by == "user":
        if by != user:
            raise UsageError(f"Request {request.id} is for the run's own user, not for '{by}'.")
    elif by == user:
        raise UsageError(f"Request {request.id} is for an operator, and '{by}' is the run's own user.")
    elif request.by and request.by not in roles:
        raise UsageError(f"Request {request.id} needs the role '{request.by}', which '{by}' does not have.")


def _check_verdict(request: Request, verdict: Verdict, text: str) -> None:
    if verdict not in _HOW[request.kind]:
        raise UsageError(f"Request {request.id} can be {' or '.join(_HOW[request.kind])}, not {verdict}.")
    if verdict == "answered" and request.kind == "doubt" and text.strip().lower() != "done":
        raise UsageError("Answer `done` if the call took effect. Approve to run it again, or reject to leave it open.")
    if clean(text) != text:
        raise UsageError("The text is not UTF-8.")
    if verdict == "answered" and not text.strip():
        raise UsageError("The answer is empty.")


def _edited(ledger: Ledger, request: Request, changes: Args, terms: "Terms | None") -> Args:
    if request.kind != "approval" or not isinstance(changes, dict):
        raise UsageError('Only an approval takes changed arguments, as an object such as {"amount": 50}.')
    call = ledger.calls[ledger.requests[request.id].step]
    if call.intents:
        raise UsageError("This call has been attempted already, so its arguments cannot change. Approve or reject it.")
    if request.tool == "guard" and [(key, type(it)) for key, it in changes.items()] not in (
        [],
        [("text", type((request.args or {}).get("text")))],
    ):
        raise UsageError("Only `text` can be changed, to a value of the same type. The request is still open.")
    args = ((call.given if call.judged else request.args) or {}) | changes
    try:
        if terms and (tool := terms.of(request.agent or "").tools.get(call.tool)):
            tool.arguments.validate(args)
        return args
    except ValueError as error:
        raise UsageError(f"The changed arguments are not valid: {explain(error)}. The request is still open.") from None


async def call_off(store: Store, run: str, by: str | None, *, undo: bool = False) -> None:
    while not (ledger := await read(store, run)).cancelled or undo > ledger.cancelled.undo:
        if ledger.status in ("done", "stopped") and not undo:
            raise UsageError(f"Run {run} is already {ledger.status}, so there is nothing to cancel.")
        event = Cancelled(by, undo, at=time.time())
        if await store.post(run, mail_key(event), event, ledger.seq):
            return


async def deliver(store: Store, run: str, watch: Watch | None = None) -> Ledger:
    """Journals what was posted to a run, without carrying it on. A run at work does that itself."""
    try:
        async with own(store, run, watch, patience=2) as journal:
            journal.heralds = any(it.via for it in journal.ledger.said)
            if (cancelled := journal.ledger.cancelled) and not cancelled.undo and journal.ledger.status != "cancelled":
                journal.record(Ended("cancelled", why=f"Cancelled by {cancelled.by or 'the owner'}."))
            await journal.commit()
            return journal.ledger
    except Busy:
        return await read(store, run)
