"""The one way for a section of the contract to take part in every turn."""

from typing import TYPE_CHECKING

from uzda.models.base import Message
from uzda.types import Json

if TYPE_CHECKING:
    from uzda.run.run import Run
    from uzda.run.stops import Halt


class Aid:
    """It holds no state. Whatever it does that is slow or has an effect must be a step of the run."""

    instructions = ""
    """Added to the system prompt."""

    async def open(self, run: "Run", step: str) -> str:
        """What the model should read before the user's message."""
        return ""

    async def hear(self, run: "Run", step: str, answer: Message | None) -> None:
        """The user has opened a turn, or given this `answer` to a question. No guard has seen it yet."""

    def objection(self, run: "Run", answer: Json, *, final: bool) -> str | None:
        """Why the model's answer goes back to it, if it does."""
        return None

    async def close(self, run: "Run", step: str, answer: Json, halt: "Halt | None") -> None:
        """The turn is over, with `answer` or by `halt`."""
