"""What a person needs in order to decide a request: how it stands, what the run had read, and whence each value is."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Literal, NamedTuple

from uzda.data import plain
from uzda.journal.events import Answered, Asked, Event, Judged, Said, Settled
from uzda.journal.ledger import Ledger
from uzda.run import desk
from uzda.run.result import request_json
from uzda.run.values import Haystack
from uzda.server.tokens import Caller
from uzda.types import Json, UsageError


class _Source(NamedTuple):
    origin: Literal["typed", "trusted", "untrusted", "agent"]
    name: str
    holds: Haystack


def byline(ledger: Ledger, asked: Asked) -> Json:
    return {"agent": asked.request.agent or ledger.started.agent, "user": ledger.started.user, "at": asked.at}


def standing(ledger: Ledger, asked: Asked, caller: Caller) -> Json:
    """The request, and whether this caller can decide it now."""
    request, user = asked.request, ledger.started.user
    if answer := ledger.answers.get(request.id):
        state: str = answer.verdict
    else:
        state = "closed" if request not in ledger.open_requests() else "expired" if request.expired else "open"
    barred = None
    try:
        desk.check_person(request, user, caller.user, caller.roles)
    except UsageError:
        barred = "user" if request.by == "user" else "own" if user == caller.user else "role"
    return (
        request_json(request)
        | byline(ledger, asked)
        | {
            "state": state,
            "barred": barred,
            "editable": request.kind == "approval" and bool(request.args) and not ledger.calls[asked.step].intents,
            "answer": answer and {"by": answer.by, "text": answer.text, "args": answer.args},
        }
    )


def evidence(ledger: Ledger, asked: Asked) -> Json:
    """For operators: the run as it stood when it asked."""
    then = Ledger(ledger.run, takewhile(lambda it: it is not asked, ledger.events))
    call, sources = then.calls[asked.step], sorted(_sources(then), key=lambda it: it.origin != "typed")
    return {
        "rule": call.judged and call.judged.rule,
        "lookups": call.judged.lookups if call.judged else (),
        "exposed": then.exposed,
        "origins": _origins(asked.request.args, sources),
        "history": [it for event in then.events if (it := _entry(then, event))],
    }


def _entry(ledger: Ledger, event: Event) -> Json:
    if isinstance(event, Said | Answered) and event in ledger.messages:
        files = [it.name for it in event.files]
        return {"text": event.text, "inputs": event.inputs, "files": files, "untrusted": event.untrusted}
    if isinstance(event, Asked) and event.request.kind == "question":
        return {"question": event.request.why}
    if isinstance(event, Settled):
        return plain(event) | {"args": ledger.calls[event.step].args, "untrusted": _exposes(event)}
    return None


def _exposes(event: Settled) -> bool:
    return bool(event.marks and event.marks.exposed)


def _sources(ledger: Ledger) -> Iterator[_Source]:
    for event in ledger.events:
        if isinstance(event, Said | Answered) and event in ledger.messages:
            if event.untrusted:
                yield _Source("untrusted", "", Haystack([event.text, event.inputs]))
            else:
                yield _Source("typed", "", Haystack(event.text))
                yield _Source("trusted", "inputs", Haystack(event.inputs))
            for file in event.files:
                if file.media_type == "text/plain":
                    yield _Source("untrusted", file.name, Haystack(file.data.decode(errors="replace")))
        elif isinstance(event, Judged):
            yield _Source("agent", "", Haystack(event.args))
        elif isinstance(event, Settled) and _exposes(event):
            yield _Source("untrusted", event.tool, Haystack([event.result, event.note]))
        elif isinstance(event, Settled) and not event.echo:
            yield _Source("trusted", event.tool, Haystack(event.result))


def _origins(value: Json, sources: list[_Source]) -> Json:
    """`value` with each scalar replaced by the first source that held it whole."""
    if isinstance(value, dict):
        return {key: _origins(it, sources) for key, it in value.items()}
    if isinstance(value, list):
        return [_origins(it, sources) for it in value]
    if value is None or isinstance(value, bool):
        return None
    written = False  # what the agent has put into any call, a trusted tool may only be giving back
    for origin, name, holds in (it for it in sources if value in it.holds):
        written = written or origin == "agent"
        if origin == "untrusted" or (not written and (not isinstance(value, str) or holds.has_exactly(value))):
            return {"origin": origin, "source": name}
    return {"origin": "agent"}
