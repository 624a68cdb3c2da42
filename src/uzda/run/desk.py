"""What people can do to a run without owning it: see what it waits for, answer, and call it off."""

import time
from collections.abc import Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import replace

from uzda.data import clean, explain, plain
from uzda.journal.events import Answered, Cancelled, Checked, Ended, Resumed, Said, Verdict
from uzda.journal.journal import Busy, Journal, Watch, check_id, mail_key, mask, own, read
from uzda.journal.ledger import Ledger
from uzda.journal.store import Store
from uzda.masking import environment
from uzda.types import UNFINISHED, Args, Ceiling, Request, UsageError

if TYPE_CHECKING:
    from uzda.run.terms import Terms

_HOW = {
    "approval": ("approved", "rejected"),
    "question": ("answered", "rejected"),
    "handover": ("answered", "approved", "rejected"),
    "doubt": ("answered", "approved", "rejected"),
}


class MidTurn(UsageError):
    """The run has no owner, and its last turn is not over."""


class Speaker(NamedTuple):
    user: str | None
    team: str | None
    ceiling: Ceiling | None


async def inbox(store: Store, agent: str | None = None) -> list[Request]:
    """The open requests, the oldest run's first."""
    runs = await store.runs(statuses=UNFINISHED, agent=agent)
    return [request for run in reversed(runs) for request in (await read(store, run)).open_requests()]


async def due_runs(store: Store, agent: str | None = None) -> list[str]:
    """The waiting runs that could go on now, the oldest first."""
    return [run for run in await store.due(agent) if (await read(store, run)).due]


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


def check_speaker(ledger: Ledger, who: Speaker) -> None:
    if who.user != ledger.started.user:
        raise UsageError(f"Run {ledger.run} is another user's conversation.")
    if who.team not in (None, ledger.started.team):
        raise UsageError(f"Run {ledger.run} keeps the team that it started with.")
    if who.ceiling not in (None, ledger.started.ceiling):
        raise UsageError(f"Run {ledger.run} keeps the ceiling that it started with, `{ledger.started.ceiling}`.")


def repeated(ledger: Ledger, said: Said) -> bool:
    """Whether the run has had this message under its key. In format 2, only the id of the run told of the key."""
    keyed = (it for it in ledger.messages if said.key and it.key == said.key)
    if not (first := ledger.said[0] if said.key == ledger.run else next(keyed, None)):
        return False
    compared = "text", "inputs", "files", "untrusted", "call"
    if any(getattr(first, it, None) != getattr(said, it) for it in compared if it != "inputs" or said.inputs):
        raise UsageError("This key has been used for another message. Give each new message a key of its own.")
    return True


def asks_again(ledger: Ledger, said: Said) -> bool:
    """Whether a call repeats the last one, whose caller may never have learnt how that ended."""
    if not said.call or said.call != ledger.said[-1].call:
        return False
    since = [*takewhile(lambda it: not isinstance(it, Said), reversed(ledger.events))][:-1]  # a worker's start is none
    return ledger.status not in ("done", "stopped") or any(isinstance(it, Resumed) for it in since)


def may_end_first(ledger: Ledger, said: Said) -> bool:
    """Whether nothing holds the last turn up any more. A caller of tools has no other way to resume it."""
    if not ledger.due or not (ledger.status == "waiting" or said.call):
        return False
    return all(it.expired and it.by != "user" for it in ledger.open_requests())


async def speak(journal: Journal, said: Said) -> None:
    """Gives an owned run its user's next message: as the answer to its question, or else as a new turn."""
    ledger, run, requests = journal.ledger, journal.ledger.run, journal.ledger.open_requests()
    if ledger.cancelled or ledger.status == "cancelled":
        raise UsageError(f"Run {run} was cancelled. Start a new one.")
    if ledger.status not in ("done", "stopped") and not requests:
        if ledger.ended and ledger.ended.until:
            raise UsageError(f"Run {run} is asleep in the middle of a turn. Wait until it has woken, or cancel it.")
        raise MidTurn(f"Run {run} is in the middle of a turn. Resume it first.")
    if said.call and requests:
        raise UsageError(f"An earlier call waits for a person to settle {requests[0].id}. No other is made until then.")
    question = next((request for request in requests if request.kind == "question"), None)
    if question and said.secret:
        raise UsageError("An answer to a question cannot be marked secret.")
    if not question and (others := [request for request in requests if request.by != "user"]):
        raise UsageError(f"Run {run} is waiting for an operator to settle {others[0].id}.")
    marks = ((it, ledger.steps.get(f"{ledger.requests[it.id].step}/is")) for it in requests)
    in_code = [it for it, mark in marks if isinstance(mark, Checked) and mark.about == "step"]
    if not question and in_code and any(call.acted for call in ledger.made.under(str(len(ledger.said)))):
        raise UsageError(f"A new turn would begin the work again, effects and all. Approve or reject {in_code[0].id}.")
    for request in [question] if question else requests:
        answer = Answered(request.id, "rejected", ledger.started.user, text="The user sent a new message instead.")
        if question:
            answer = replace(answer, verdict="answered", text=said.text, inputs=said.inputs, untrusted=said.untrusted)
            answer.files, answer.roles, answer.key = said.files, said.roles, said.key
        mask(answer, journal.secrets)
        if not await journal.store.post(run, request.id, answer, ledger.seq):  # like anyone's, so that one wins
            raise UsageError(f"Request {request.id} has just been settled. Send the message again.")
    await journal.collect()
    if not question:
        journal.record(said)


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
