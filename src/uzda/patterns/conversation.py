"""A run as a whole: one turn for each message of the user, in the loop or through the graph."""

from collections.abc import Mapping

from msgspec.structs import replace

from uzda.data import as_text
from uzda.models.base import Message
from uzda.patterns.graph import walk
from uzda.patterns.loop import Task, loop
from uzda.patterns.room import new_history
from uzda.run.history import History, user_message
from uzda.run.run import Halt, Run
from uzda.tools.hook import Hook
from uzda.types import Json


async def converse(run: Run, functions: Mapping[str, Hook]) -> Json:
    """The answer to the last message. Earlier turns are replayed from the journal, which rebuilds the history."""
    contract, said = run.terms.contract, run.ledger.said
    history = None if contract.graph else new_history(run)
    answer = None
    for turn, message in enumerate(said, 1):
        run.turn = turn
        try:
            await _hear(run, user_message(message.text, message.inputs, message.files), history)
            if history:
                answer = await loop(run, str(turn), history, Task(run.terms.offered, contract.output))
            else:
                answer = await walk(run, str(turn), contract.graph or {}, functions)
        except Halt as halt:
            if turn == len(said):
                if halt.status != "waiting" and not run.ledger.cancelled:
                    await _close(run, None, halt)
                raise
        else:
            run.dialogue.append(Message("assistant", as_text(answer)))
    await _close(run, answer, None)
    return answer


async def _hear(run: Run, message: Message, history: History | None) -> None:
    """What the aids bring goes into the newest message, so that all before it is still a cached prefix."""
    try:
        for aid in run.terms.aids:
            if brief := await aid.open(run, str(run.turn)):
                message = replace(message, text=f"{brief}\n\n{message.text}")
    finally:  # also when the run halts, as a later turn must find it
        run.dialogue.append(message)
        if history:
            history.cap = None  # it may have been another model that set it
            history.hear(message)


async def _close(run: Run, answer: Json, halt: Halt | None) -> None:
    run.closing = True
    for aid in run.terms.aids:
        await aid.close(run, str(run.turn), answer, halt)
