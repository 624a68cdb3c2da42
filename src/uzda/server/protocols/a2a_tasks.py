"""A run as A2A sees it: a context, whose turns are its tasks. They hold only what its user may be shown."""

from collections.abc import Collection
from dataclasses import dataclass

from a2a import types as a2a
from a2a.types import Role, TaskState

from uzda.journal.events import Answered, Asked, Ended, Event, Said
from uzda.run.driver import INTERRUPTED
from uzda.run.result import Result
from uzda.server.protocols.telling import wording
from uzda.server.tokens import Caller
from uzda.server.views import event_view
from uzda.toolkits.a2a.parts import part_of
from uzda.types import Json


@dataclass
class Turn:
    run: Result
    number: int
    events: list[Event]
    sayings: Collection[str]
    last: bool = True

    @property
    def id(self) -> str:
        return f"{self.run.run}.{self.number}"

    def heard(self, key: str) -> bool:
        return any(isinstance(it, Said | Answered) and it.key == key for it in self.events)

    def task(self) -> a2a.Task:
        task = a2a.Task(id=self.id, context_id=self.run.run, history=self._history())
        end = self._end()
        if end and end.status == "done":
            task.artifacts.add(artifact_id="answer", parts=[part_of(end.output)])
        task.status.state, text = self._ended(end) if end else self._open()
        at = end.at if end else self.events[-1].at
        task.status.timestamp.FromMilliseconds(int(at * 1000))
        if text:
            task.status.message.CopyFrom(self._message(f"status.{len(self.events)}", Role.ROLE_AGENT, text))
        return task

    def _end(self) -> Ended | None:
        """The first that is final, as an undo ends a turn again. What a shutdown broke off is resumed."""
        ends = [it for it in self.events if isinstance(it, Ended)]
        if self.last and self.run.status == "failed" and not (self.run.error or "").startswith(INTERRUPTED):
            return ends[-1]
        return next((it for it in ends if it.status in ("done", "stopped", "cancelled")), None)

    def _ended(self, end: Ended) -> tuple[TaskState, str | None]:
        why = event_view(end, Caller(self.run.user or ""), self.sayings)["why"]
        if end.status == "done":
            return TaskState.TASK_STATE_COMPLETED, None
        if end.status == "cancelled":
            return TaskState.TASK_STATE_CANCELED, why
        return TaskState.TASK_STATE_REJECTED if why in self.sayings else TaskState.TASK_STATE_FAILED, why

    def _open(self) -> tuple[TaskState, str | None]:
        if not self.last:
            return TaskState.TASK_STATE_CANCELED, "A later message has taken its place."
        if self.run.status != "waiting" or not (requests := self.run.requests):
            return TaskState.TASK_STATE_WORKING, None
        if question := next((it for it in requests if it.kind == "question"), None):
            return TaskState.TASK_STATE_INPUT_REQUIRED, question.why
        lines = [
            f"A person must approve this, at POST /requests/{it.id}. No message can.\n{wording(it)}"
            for it in requests
            if it.by == "user"
        ]
        return TaskState.TASK_STATE_AUTH_REQUIRED, "\n".join(lines).strip() or "It waits for an operator."

    def _history(self) -> list[a2a.Message]:
        said, questions = [], set()
        for number, event in enumerate(self.events):
            if isinstance(event, Asked) and event.request.kind == "question":
                questions.add(event.request.id)
                said.append(self._message(number, Role.ROLE_AGENT, event.request.why))
            elif isinstance(event, Said) or (isinstance(event, Answered) and event.request in questions and event.text):
                said.append(self._message(number, Role.ROLE_USER, event.text))
        return said

    def _message(self, name: Json, role: Role, text: str) -> a2a.Message:
        return a2a.Message(
            message_id=f"{self.id}.{name}", context_id=self.run.run, task_id=self.id, role=role, parts=[part_of(text)]
        )


def turns(run: Result, sayings: Collection[str]) -> list[Turn]:
    starts = [i for i, it in enumerate(run.events) if isinstance(it, Said)]
    return [
        Turn(run, number, run.events[start:end], sayings, last=end is None)
        for number, (start, end) in enumerate(zip(starts, [*starts[1:], None], strict=True), 1)
    ]
