"""What a protocol tells its caller. It is the user's view even for an operator, as a model may be the reader."""

import asyncio
import json
import re
import time
from collections.abc import Collection

from starlette.exceptions import HTTPException

from uzda.data import as_text
from uzda.journal.events import Answered, Said
from uzda.journal.journal import read
from uzda.journal.ledger import Ledger
from uzda.journal.store import Store
from uzda.run.result import Result
from uzda.server.tokens import Caller
from uzda.server.views import run_view
from uzda.types import Request, UzdaError

REFUSALS = (HTTPException, UzdaError)
_PAUSE = 0.2
_UNUSUAL = re.compile(r"[^\w\n\t -~]")


def theirs(result: Result) -> list[Request]:
    return [it for it in result.requests if it.by == "user"]


def wording(request: Request) -> str:
    """With the arguments whole, as nobody should approve what they cannot see."""
    call = request.tool and f"{request.tool}({as_text(request.args or {})})"
    return "\n".join(filter(None, [_spelt(call), request.why, _spelt(request.preview)]))


def _spelt(text: str | None) -> str:
    """A character that is invisible, or turns the text round, becomes its JSON escape."""
    return _UNUSUAL.sub(lambda it: it[0] if it[0].isprintable() else json.dumps(it[0])[1:-1], text or "")


def answer(result: Result, sayings: Collection[str]) -> str | None:
    """The accepted answer, the agent's question, or why there will be neither. None while that is open."""
    if result.status == "done":
        return as_text(result.as_json()["output"])
    if result.status in ("running", "waiting"):
        return next((it.why for it in result.requests if it.kind == "question"), None)
    return str(run_view(result, Caller(""), sayings)["error"])


def delay(result: Result) -> str:
    """What holds up a run that has no `answer`."""
    if asked := theirs(result):
        return f"This waits in the inbox for the user to decide: {wording(asked[0])}"
    return "This waits for a person to decide." if result.requests else "The work is not over yet."


def turn_of(result: Result, key: str | None = None) -> int:
    """The number of the last turn, or of the one that has the message with this key."""
    turn = 0
    for event in result.events:
        turn += isinstance(event, Said)
        if key and isinstance(event, Said | Answered) and event.key == key:
            break
    return turn


def until_turn(result: Result, turn: int) -> Result:
    """The run as it stood before the next turn, which another request may have begun."""
    starts = [i for i, it in enumerate(result.events) if isinstance(it, Said)]
    return Result(Ledger(result.run, result.events[: starts[turn]])) if 0 < turn < len(starts) else result


async def at_rest(store: Store, result: Result, seconds: float, *, people: bool = False) -> Result:
    """Waits for whichever process has the turn to stop, and with `people`, for their decisions too."""
    deadline, turn = time.monotonic() + seconds, turn_of(result)
    while (left := deadline - time.monotonic()) > 0 and (
        result.status == "running" or (result.status == "waiting" and (people or _is_due(result)))
    ):
        await asyncio.sleep(min(left, _PAUSE))
        result = until_turn(Result(await read(store, result.run)), turn)
    return result


def _is_due(result: Result) -> bool:
    return Ledger(result.run, result.events).due
