"""Where a run stands, as callers see it."""

from dataclasses import asdict
from datetime import UTC, datetime
from math import ceil
from typing import Any

from msgspec import Struct

from uzda.journal.events import Event
from uzda.journal.ledger import Ledger
from uzda.journal.states import Spent
from uzda.types import Args, Json, Request, Status, UzdaError


class NotDone(UzdaError):
    """The output of a run that is not done was asked for."""


class Decision(Struct, frozen=True):
    """A call at the level `decide`: recorded, and not executed."""

    tool: str
    args: Args
    why: str


class Result:
    def __init__(self, ledger: Ledger, output_type: Any = None) -> None:
        self.run: str = ledger.run
        self.agent: str = ledger.started.agent
        self.user: str | None = ledger.started.user
        self.status: Status = ledger.status
        self.error: str | None = ledger.ended.why if ledger.ended else None
        self.requests: list[Request] = ledger.open_requests()
        self.usage: Spent = ledger.spent
        self.events: list[Event] = ledger.events
        self.decisions = [
            Decision(call.tool, call.judged.args, call.judged.why)
            for call in ledger.calls.values()
            if call.settled and call.judged and call.settled.outcome == "decided"
        ]
        self._output = ledger.ended.output if ledger.ended else None
        self.wakes: float | None = ledger.ended.until if ledger.ended else None
        """When a run that sleeps can go on, as a Unix time."""
        self.handed_to: str | None = (ledger.ended.agent or None) if ledger.ended else None
        self._output_type = None if self.handed_to else output_type

    @property
    def output(self) -> Any:
        """Text, a dict, or an instance of the contract's Pydantic model."""
        if self.status != "done":
            why = self.error or " ".join(f"{it.kind.capitalize()} {it.id}: {it.why}" for it in self.requests)
            raise NotDone(f"Run {self.run} has no output, as it is {self.status}. {why}".strip())
        return self._output_type.model_validate(self._output) if self._output_type else self._output

    @property
    def standing(self) -> list[Json] | None:
        """After an undo: the effects that were not taken back, each with its `tool`, `args` and `why`."""
        return self._output["left"] if self.status == "cancelled" and self._output else None

    def as_json(self) -> Json:
        return {
            "run": self.run,
            "agent": self.agent,
            "user": self.user,
            "status": self.status,
            "output": self._output,
            "error": self.error,
            "decisions": self.decisions,
            "requests": [request_json(request) for request in self.requests],
            "usage": asdict(self.usage),
            **({"wakes": datetime.fromtimestamp(ceil(self.wakes), UTC)} if self.wakes else {}),
            **({"handed_to": self.handed_to} if self.handed_to else {}),
        }

    def __repr__(self) -> str:
        shown = {"done": f"output={self._output!r}", "waiting": f"requests={self.requests!r}"}
        return f"Result(run={self.run!r}, status={self.status!r}, {shown.get(self.status, f'error={self.error!r}')})"


def request_json(request: Request) -> Json:
    expires = datetime.fromtimestamp(round(request.expires), UTC) if request.expires else None
    return {name: getattr(request, name) for name in (*request.__struct_fields__, "run")} | {"expires": expires}
