"""What a caller is shown. An operator sees the journal, and a user only their conversation."""

from uzda.data import plain
from uzda.journal.events import Answered, Asked, Delta, Ended, Event, Said
from uzda.run.result import Result, request_json
from uzda.server.tokens import Caller
from uzda.types import Json, Status


def _error(status: Status, why: str | None) -> str | None:
    """A guard's words and a limit are for the user. A failure's may name hosts and files, and a cancellation staff."""
    return why if status == "stopped" else {"failed": "Something went wrong.", "cancelled": "Cancelled."}.get(status)


def run_view(result: Result, caller: Caller) -> Json:
    whole = result.as_json()
    if caller.operates:
        return whole
    return {key: whole[key] for key in ("run", "agent", "user", "status")} | {
        "output": whole["output"] if result.status == "done" else None,
        "error": _error(result.status, result.error),
        "requests": [request_json(it) for it in result.requests if it.by == "user"],
    }


def event_view(event: Event, caller: Caller) -> Json:
    if caller.operates:
        return plain(event)
    head = {"kind": event.kind, "seq": event.seq, "at": event.at}
    match event:
        case Delta():
            return {"kind": "delta", "step": event.step, "text": event.text}
        case Said():
            return head | {"text": event.text, "files": [it.name for it in event.files]}
        case Asked(request) if request.by == "user":
            return head | {"request": request_json(request)}
        case Answered() if event.by == caller.user:
            return head | {"request": event.request, "verdict": event.verdict, "text": event.text}
        case Ended(status):
            output = event.output if status == "done" else None
            return head | {"status": status, "output": output, "why": _error(status, event.why)}
    return None
