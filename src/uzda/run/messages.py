"""Whether a run takes a message from its user, and how: as a new turn, as an answer, or as a repeat."""

from itertools import takewhile
from typing import NamedTuple

from msgspec.structs import replace

from uzda.journal.events import Answered, Checked, Resumed, Said
from uzda.journal.journal import Journal, mask
from uzda.journal.ledger import Ledger
from uzda.types import Ceiling, Request, UsageError


class MidTurn(UsageError):
    """The run has no owner, and its last turn is not over."""


class Speaker(NamedTuple):
    user: str | None
    team: str | None
    ceiling: Ceiling | None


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


def _check_open(ledger: Ledger, said: Said, requests: list[Request], question: Request | None) -> None:
    run = ledger.run
    if ledger.cancelled or ledger.status == "cancelled":
        raise UsageError(f"Run {run} was cancelled. Start a new one.")
    if ledger.status not in ("done", "stopped") and not requests:
        if ledger.ended and ledger.ended.until:
            raise UsageError(f"Run {run} is asleep in the middle of a turn. Wait until it has woken, or cancel it.")
        raise MidTurn(f"Run {run} is in the middle of a turn. Resume it first.")
    if said.call and requests:
        raise UsageError(f"An earlier call waits for a person to settle {requests[0].id}. No other is made until then.")
    if question and said.secret:
        raise UsageError("An answer to a question cannot be marked secret.")
    if question:
        return
    if others := [request for request in requests if request.by != "user"]:
        raise UsageError(f"Run {run} is waiting for an operator to settle {others[0].id}.")
    marks = ((it, ledger.steps.get(f"{ledger.requests[it.id].step}/is")) for it in requests)
    in_code = [it for it, mark in marks if isinstance(mark, Checked) and mark.about == "step"]
    if in_code and any(call.acted for call in ledger.made.under(str(len(ledger.said)))):
        raise UsageError(f"A new turn would begin the work again, effects and all. Approve or reject {in_code[0].id}.")


async def speak(journal: Journal, said: Said) -> None:
    """Gives an owned run its user's next message: as the answer to its question, or else as a new turn."""
    ledger, run, requests = journal.ledger, journal.ledger.run, journal.ledger.open_requests()
    question = next((request for request in requests if request.kind == "question"), None)
    _check_open(ledger, said, requests, question)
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
