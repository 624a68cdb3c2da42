"""What a caller is shown. An operator sees the journal, and a user only their conversation."""

import logging
import re
from collections.abc import Collection

from starlette.exceptions import HTTPException

from uzda.data import clean, plain
from uzda.journal.events import Answered, Asked, Delta, Ended, Event, Said, Started
from uzda.journal.journal import Busy
from uzda.run.result import Result, request_json
from uzda.run.screening import ACCEPTED
from uzda.server.tokens import Caller
from uzda.types import ContractError, Json, Status, UsageError, UzdaError

_SPOKEN = re.compile(rf"\d+(?:~\d+)?/\d+|{ACCEPTED}")  # a reply of the loop itself, and not of a node or a step
_WHY = {"failed": "Something went wrong.", "cancelled": "Cancelled.", "stopped": "The work was stopped."}


def refusal(error: Exception, bad: int = 400) -> tuple[int, str]:
    """A status and a text. What is not the caller's fault goes only to the log."""
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    # A request's validation, and not a `ValueError` of our own. The usual answer repeats input that may not be JSON.
    if hasattr(error, "errors") and not isinstance(error, ValueError):
        return bad, clean(" ".join(f"{'.'.join(map(str, it['loc']))}: {it['msg']}." for it in error.errors()[:10]))
    if isinstance(error, UsageError) and not isinstance(error, ContractError):
        return 409 if isinstance(error, Busy) else bad, clean(str(error))
    logging.getLogger("uzda").error("%s", error, exc_info=None if isinstance(error, UzdaError) else error)
    return 503, "The server cannot do this now. Its log says why."


def may_see(caller: Caller, started: Started) -> bool:
    """A dry fork bears the user's name, but is an operator's trial."""
    return caller.operates or (started.user == caller.user and (not started.fork or started.ceiling == "act"))


def _error(status: Status, why: str | None, sayings: Collection[str]) -> str | None:
    """Only a guard's `say` was written for the user. Other causes name costs, nodes, hosts and staff."""
    return why if why in sayings else _WHY.get(status)


def run_view(result: Result, caller: Caller, sayings: Collection[str]) -> Json:
    whole = result.as_json()
    first = next(it for it in result.events if isinstance(it, Said))
    whole |= {"at": first.at, "text": first.text[:200]}
    if caller.operates:
        return whole
    return {key: whole[key] for key in ("run", "agent", "user", "status", "at", "text")} | {
        "output": whole["output"] if result.status == "done" else None,
        "error": _error(result.status, result.error, sayings),
        "requests": [request_json(it) for it in result.requests if it.by == "user"],
    }


def event_view(event: Event, caller: Caller, sayings: Collection[str]) -> Json:
    if caller.operates:
        return plain(event)
    head = {"kind": event.kind, "seq": event.seq, "at": event.at}
    match event:
        case Delta() if _SPOKEN.fullmatch(event.step):
            return {"kind": "delta", "step": event.step, "text": event.text}
        case Said():
            return head | {"text": event.text, "files": [it.name for it in event.files]}
        case Asked(request) if request.by == "user":
            return head | {"request": request_json(request)}
        case Answered() if event.by == caller.user:
            return head | {"request": event.request, "verdict": event.verdict, "text": event.text}
        case Ended(status):
            output = event.output if status == "done" else None
            return head | {"status": status, "output": output, "why": _error(status, event.why, sayings)}
    return None
