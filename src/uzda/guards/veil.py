"""What a watcher of a guarded run is shown. Events come as they happen, before any guard has seen them."""

from collections.abc import Collection

from msgspec.structs import replace

from uzda.journal.events import Answered, Asked, Checked, Delta, Doubted, Event, Judged, Replied, Said, Settled
from uzda.run.screening import ACCEPTED
from uzda.types import Place


def veiled(places: Collection[Place], event: Event) -> Event | None:
    answers = "answer" in places
    match event:
        case Delta():
            return event if answers == (event.step == ACCEPTED) else None
        case Replied(reply) if answers:
            calls = tuple(replace(it, args={}) for it in reply.calls)
            return replace(event, reply=replace(reply, text="", calls=calls, echo={}))
        case Said() | Answered() if "input" in places or "attachment" in places:
            return replace(event, text="", inputs=None, files=())
        case Settled() if answers or "result" in places:
            return replace(event, result=None, note="" if event.declined else event.note)
        case Doubted():
            return replace(event, result=None)
        case Judged():
            return replace(event, lookups=())
        case Checked(about="guard"):
            verdicts = [{"guard": it["guard"], "verdict": it["verdict"], "why": ""} for it in event.value["verdicts"]]
            return replace(event, value={"at": event.value["at"], "verdicts": verdicts})
        case Checked(about="answer" | "value" | "python" | "say" | "ask" | "args" | "note" | "pseudonyms"):
            return replace(event, value=None, lookups=(), error=event.error and "It was not accepted.")
        case Asked(request) if request.tool == "guard" and event.step.endswith("/person"):
            return replace(event, request=replace(request, args={}))
        case Asked(request) if answers and request.kind == "handover":
            return replace(event, request=replace(request, why=""))
    return event
