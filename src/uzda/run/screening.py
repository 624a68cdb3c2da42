"""Where a run meets its guards. Those of every agent above a scope hold in it too."""

import re
from typing import TYPE_CHECKING, Any, Protocol

from msgspec.structs import replace

from uzda.data import as_text
from uzda.journal.events import Settled
from uzda.models.base import Message, Model
from uzda.run.stops import Blocked
from uzda.types import Attachment, Json, Place

if TYPE_CHECKING:
    from uzda.run.run import Run

ACCEPTED = "answer"
"""The step of the one delta that gives an answer which has passed its guards."""
_ONE_WORD = re.compile(r"[a-z]{1,12}\.[a-z]{1,4}")
WITHHELD = Message("user", "(This message was withheld.)")


class Guards(Protocol):
    places: set[Place]

    def shield(self, run: "Run", model: Model) -> Model: ...

    async def screen(self, run: "Run", step: str, at: Place, value: Any, *, aside: bool = False) -> Any: ...


async def screen(run: "Run", step: str, at: Place, value: Any, *, aside: bool = False, own: bool = False) -> Any:
    """An `aside` is no whole message, file or answer, but a question, a file's name or a message heard before."""
    for level, meter in reversed([*enumerate(run.meters)][-1 if own else 0 :]):
        for number, terms in enumerate([meter.terms, meter.terms.today]):
            if terms and terms.guards:
                (scope := run.scope()).terms = terms
                value = await terms.guards.screen(scope, f"{step}/guard{level}{'t' * number}", at, value, aside=aside)
    return value


async def screen_message(
    run: "Run", step: str, text: str, inputs: Json, files: tuple[Attachment, ...], *, own: bool, aside: bool = False
) -> Any:
    """The same three, as they may pass."""
    passed = []
    said = await screen(run, step, "input", {"text": text, "inputs": inputs} if inputs else text, own=own, aside=aside)
    text, inputs = (said.get("text", ""), said.get("inputs")) if inputs and isinstance(said, dict) else (said, None)
    for number, file in enumerate(files):
        if not _ONE_WORD.fullmatch(file.name):
            name = await screen(run, f"{step}/name{number}", "attachment", file.name, aside=True)
            file = replace(file, name=as_text(name))
        if file.media_type == "text/plain":
            content = await screen(run, f"{step}/file{number}", "attachment", file.data.decode())
            passed.append(replace(file, data=as_text(content).encode()))
        else:
            passed.append(await screen(run, f"{step}/file{number}", "attachment", file))
    return as_text(text), inputs, tuple(passed)


async def screen_result(run: "Run", settled: Settled, *, reads: bool) -> Settled:
    """What the caller of a tool gets. Rules still see the result itself."""
    key = "note" if settled.declined else "result"
    if (value := getattr(settled, key)) is None:
        return settled
    try:
        passed = await screen(run, settled.step, "result", value)
    except Blocked as blocked:
        lead = "" if settled.declined or reads else "It took effect. "
        note = f"{lead}What it gave was withheld by the guard {blocked.guard}."
        return replace(settled, outcome="failed" if reads else settled.outcome, result=None, note=note)
    return settled if passed is value else replace(settled, **{key: as_text(passed) if key == "note" else passed})
