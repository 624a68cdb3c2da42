"""AG-UI: a thread is a run, and what that waits for is an interrupt."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from itertools import pairwise

from ag_ui import core as ui
from fastapi import HTTPException, Request, Response
from pydantic import BaseModel, TypeAdapter

from uzda.data import BAD_JSON, decode, explain
from uzda.journal.events import Answered, Delta, Verdict
from uzda.run.result import Result, request_json
from uzda.server.bodies import Data
from uzda.server.floor import Job
from uzda.server.protocols.guest import PULSE, Guest, attachment, data, pulses, stream
from uzda.server.protocols.telling import REFUSALS, answer, delay, theirs, turn_of, until_turn, wording
from uzda.server.tokens import Caller
from uzda.server.views import event_view, refusal
from uzda.types import Json, UsageError

VIA = "ag-ui"
_ELSEWHERE = "elsewhere"
_STORABLE: TypeAdapter[Json] = TypeAdapter(Data)
_APPROVAL = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}, "editedArgs": {"type": "object"}},
    "required": ["approved"],
}


class _Props(BaseModel):
    inputs: Data | None = None
    untrusted: bool = False


async def respond(request: Request, agent: str) -> Response:
    try:
        given = ui.RunAgentInput.model_validate(_STORABLE.validate_python(decode(await request.body())))
        props = _Props.model_validate(given.forwarded_props or {})
    except BAD_JSON as error:
        why = explain(error) if isinstance(error, ValueError) else "it is out of range"
        raise HTTPException(422, f"This is not a RunAgentInput: {why}.") from None
    return stream(Turn(Guest(request, agent, via=VIA, **dict(props)), given).lines())


def _line(event: ui.BaseEvent) -> bytes:
    return data(event.model_dump(by_alias=True))  # the SDK's encoder would write a `Decimal` as a string


class Turn:
    def __init__(self, guest: Guest, given: ui.RunAgentInput) -> None:
        self.guest, self.given, self.thread = guest, given, f"{VIA}:{given.thread_id}"
        self.run = guest.agent.thread(self.thread, guest.user)
        self.draft, self.key = Draft(given.messages), ""

    async def lines(self) -> AsyncIterator[bytes]:
        guest, given = self.guest, self.given
        yield _line(ui.RunStartedEvent(thread_id=given.thread_id, run_id=given.run_id, protocol_version="1.0"))
        try:
            before = await guest.look(self.run) if await guest.agent.store.status(self.run) else None
            job = await (self._resume(before) if given.resume else self._say(before))
            async for line in self._drafts(max(it.seq for it in before.events) if before else 0):
                yield line
            async for pulse in pulses(ending := asyncio.ensure_future(guest.end(self.run, job))):
                yield pulse
            result = ending.result()
            last = [*self._finish(until_turn(result, turn_of(result, self.key)))]
        except REFUSALS as error:
            status, text = refusal(error)
            last = [*self.draft.settle(None), ui.RunErrorEvent(message=text, code=str(status))]
        yield b"".join(map(_line, last))

    async def _say(self, before: Result | None) -> Job | None:
        """Only the last message is read, and its id makes it count once."""
        if not self.given.messages or not isinstance(message := self.given.messages[-1], ui.UserMessage):
            if not before:
                raise UsageError("The last message must be the user's.")
            return await self.guest.retry(before)
        parts = [ui.TextPart(text=message.content)] if isinstance(message.content, str) else message.content
        text = "\n".join(it.text for it in parts if isinstance(it, ui.TextPart))
        files = [
            attachment(it.type, it.source.value if isinstance(it.source, ui.DataSource) else None)
            for it in parts
            if not isinstance(it, ui.TextPart)
        ]
        name = f"{self.thread}:{message.id}"
        self.key = self.guest.agent.key(name, self.guest.user, VIA)
        job = await self.guest.begin(text, thread=self.thread, key=name, attach=files)
        return (before and await self.guest.retry(before)) or job  # a failed run takes nothing but a repeat

    async def _resume(self, before: Result | None) -> Job | None:
        if not before:
            raise UsageError("This thread has no interrupts.")
        asked, job = {it.id: it.kind for it in theirs(before)}, None
        settled = {it.request for it in before.events if isinstance(it, Answered)}
        # One that is settled already comes with a request that is sent again, or has been decided in the inbox.
        entries = {it.interrupt_id: it for it in self.given.resume or () if it.interrupt_id not in settled}
        entries.pop(_ELSEWHERE, None)
        decisions = {id: _decision(it, asked.get(id)) for id, it in entries.items()}
        # A message answers the oldest open question, whichever it was meant for.
        questions = [id for id, kind in asked.items() if kind == "question"]
        for earlier, later in pairwise(questions):
            if later in decisions and earlier not in decisions:
                raise UsageError(f"Resume {earlier} too, as it was asked before {later}.")
        for id, (verdict, text, args) in [(id, decisions[id]) for id in asked if id in decisions]:
            if verdict == "answered":  # as a message, which can be marked untrusted
                job = await self.guest.begin(text, thread=self.thread, key=id)
            else:
                job = await self.guest.visit.decide(id, verdict, text, args)
        return job or await self.guest.retry(before)

    async def _drafts(self, after: int) -> AsyncIterator[bytes]:
        async with aclosing(self.guest.visit.floor.follow(self.run, after)) as following:
            async for event in following:
                if not event:
                    yield PULSE
                elif isinstance(event, Delta) and event_view(event, Caller(self.guest.user), ()):
                    yield b"".join(map(_line, self.draft.add(event.step, event.text)))

    def _finish(self, result: Result) -> Iterator[ui.BaseEvent]:
        text = answer(result, self.guest.sayings)
        yield from self.draft.settle(text if result.status == "done" else None)
        finished = ui.RunFinishedEvent(thread_id=self.given.thread_id, run_id=self.given.run_id)
        match result.status:
            case "done":
                finished.outcome, finished.result = ui.RunFinishedSuccessOutcome(), result.as_json()["output"]
            case "waiting" | "running":
                finished.outcome = ui.RunFinishedInterruptOutcome(interrupts=_interrupts(result))
            case "cancelled":
                finished.outcome = ui.RunFinishedCancelledOutcome()
        yield finished if finished.outcome else ui.RunErrorEvent(message=text or "", code=result.status)


def _interrupts(result: Result) -> list[ui.Interrupt]:
    return [
        ui.Interrupt(
            id=it.id,
            reason="input_required" if it.kind == "question" else "confirmation",
            message=wording(it),
            response_schema={"type": "string"} if it.kind == "question" else _APPROVAL,
            expires_at=(expires := request_json(it)["expires"]) and expires.isoformat(),
            metadata={"tool": it.tool, "args": it.args} if it.tool else None,
        )
        for it in theirs(result)
    ] or [ui.Interrupt(id=_ELSEWHERE, reason="uzda:waiting", message=delay(result))]


def _decision(entry: ui.ResumeEntry, kind: str | None) -> tuple[Verdict, str, Json]:
    match kind, entry.status, entry.payload:
        case None, _, _:
            raise UsageError(f"This thread has no open interrupt '{entry.interrupt_id}'.")
        case (_, "cancelled", _) | (_, _, {"approved": False}):
            return "rejected", "", None
        case "question", _, str(text):
            return "answered", text, None
        case "approval" | "doubt", _, {"approved": True, **more}:
            return "approved", "", more.get("editedArgs")
    raise UsageError(f"The payload for {entry.interrupt_id} does not fit its `responseSchema`.")


class Draft:
    """The reply on the user's screen. A snapshot of the client's own messages takes it back."""

    def __init__(self, messages: list[ui.Message]) -> None:
        self.messages, self.id, self.step, self.text = messages, "", "", ""

    def add(self, step: str, piece: str | None) -> Iterator[ui.BaseEvent]:
        if piece is None or step != self.step:
            yield from self.settle(None)
        if piece and not self.text:
            self.id = secrets.token_hex(12)
            yield ui.TextMessageStartEvent(message_id=self.id, role="assistant")
        if piece:
            self.step, self.text = step, self.text + piece
            yield ui.TextMessageContentEvent(message_id=self.id, delta=piece)

    def settle(self, accepted: str | None) -> Iterator[ui.BaseEvent]:
        """Leaves exactly that on the screen."""
        if accepted and accepted != self.text:
            yield from self.add("accepted", accepted)
        if self.text:
            yield ui.TextMessageEndEvent(message_id=self.id)
            if not accepted:
                yield ui.MessagesSnapshotEvent(messages=self.messages)
        self.text = ""
