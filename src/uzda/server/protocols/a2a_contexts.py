"""What one caller can do with the A2A tasks of one agent. All of it is read from the journal."""

import asyncio
from collections.abc import AsyncGenerator, Collection
from contextlib import aclosing, suppress
from dataclasses import dataclass

from a2a import types as a2a
from a2a.utils import errors
from a2a.utils.constants import TERMINAL_TASK_STATES
from fastapi import HTTPException

from uzda.agent import Agent
from uzda.data import as_text, explain
from uzda.journal.events import Ended
from uzda.run.result import Result
from uzda.server import bodies
from uzda.server.protocols.a2a_tasks import Turn, turns
from uzda.server.visit import Visit
from uzda.toolkits.a2a.parts import data_in
from uzda.types import Json, UsageError

VERBATIM = "verbatim"
"""The role of a caller that passes on only what people have typed."""
MAX_PARTS, MAX_LISTED, _VIA = 100, 200, "a2a"


@dataclass
class Contexts:
    visit: Visit
    agent: Agent

    async def turns(self, context: str) -> list[Turn]:
        """None at all of another's run, even for an operator."""
        with suppress(HTTPException):
            agent, ledger = await self.visit.run(context, own=True)
            if agent is self.agent:
                return turns(Result(ledger), self.visit.floor.sayings)
        return []

    async def recent(self) -> list[Turn]:
        runs, _ = await self.visit.page(self.agent.name, None, MAX_LISTED, user=self.visit.caller.user)
        return [turn for run in runs for turn in turns(run, self.visit.floor.sayings)]

    async def turn(self, id: str) -> Turn:
        for turn in await self.turns(id.partition(".")[0]):
            if turn.id == id:
                return turn
        raise errors.TaskNotFoundError

    async def send(self, message: a2a.Message) -> Turn:
        """The turn that has the message, now or from an earlier sending."""
        caller = self.visit.caller
        key = self.agent.key(message.message_id, caller.user, _VIA)
        options: Json = self._content(message) | {"untrusted": VERBATIM not in caller.roles}
        run = await self._addressed(message, key)
        job = await self.visit.say(self.agent, run=run, key=message.message_id, via=_VIA, **options)
        found = await self.turns(job.run)
        return next((it for it in found if it.heard(key)), found[-1])

    async def _addressed(self, message: a2a.Message, key: str) -> str | None:
        if message.task_id:
            turn = await self.turn(message.task_id)
            if message.context_id not in ("", turn.run.run):
                raise errors.InvalidParamsError("This task is of another context.")
            if not turn.heard(key) and turn.task().status.state != a2a.TaskState.TASK_STATE_INPUT_REQUIRED:
                raise errors.UnsupportedOperationError("Only a task that has asked a question takes a message.")
            return turn.run.run
        if message.context_id:
            if not (found := await self.turns(message.context_id)):
                raise errors.InvalidParamsError("There is no such context. Leave `contextId` out to be given one.")
            # Left to wait its turn, it could be taken for the answer to a question that its sender never saw.
            if found[-1].run.status == "running" and not any(it.heard(key) for it in found):
                raise errors.UnsupportedOperationError(f"Task {found[-1].id} of this context is still at work.")
        return message.context_id or None

    def _content(self, message: a2a.Message) -> Json:
        if message.role != a2a.Role.ROLE_USER or len(message.parts) > MAX_PARTS:
            raise errors.InvalidParamsError(f"A message has the user's role, and {MAX_PARTS} parts at most.")
        inputs: Json = {}
        texts, files = [], []
        try:
            for part in message.parts:
                match part.WhichOneof("content"):
                    case "text":
                        texts.append(part.text)
                    case "raw":
                        files.append((part.filename[:255] or "file", part.raw))
                    case "data" if isinstance(data := data_in(part), dict) and self.agent.binding.terms.contract.inputs:
                        inputs |= data
                    case "data":
                        texts.append(as_text(data))
                    case _:
                        raise errors.ContentTypeNotSupportedError("Send `text`, `data` or `raw`. No `url` is fetched.")
            return {"text": "\n\n".join(texts), "inputs": bodies.Message(inputs=inputs).inputs or None, "attach": files}
        except ValueError as error:
            raise errors.InvalidParamsError(f"A data part is not valid: {explain(error)}") from None

    async def cancel(self, id: str) -> a2a.Task:
        if (turn := await self.turn(id)).task().status.state not in TERMINAL_TASK_STATES:
            with suppress(UsageError):  # it has ended meanwhile
                await self.agent.cancel(turn.run.run, by=self.visit.caller.user)
                return (await self.turn(id)).task()
        raise errors.TaskNotCancelableError("This task is over.")

    async def watch(self, turn: Turn, until: Collection[int]) -> AsyncGenerator[a2a.Task, None]:
        """The task now, and at each stop that changes it, until it is in one of these states."""
        floor = self.visit.floor
        yield (task := turn.task())
        while task.status.state not in until:
            if turn.run.status == "running":
                seen = max(it.seq for it in turn.events)
                async with aclosing(floor.follow(turn.run.run, seen)) as events:
                    async for event in events:
                        if isinstance(event, Ended):
                            break
            else:
                await asyncio.sleep(1)
            before, task = task, (turn := await self.turn(turn.id)).task()
            if (task.status.state, task.status.message.parts) != (before.status.state, before.status.message.parts):
                yield task
            if floor.closes:
                return
