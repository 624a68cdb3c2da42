"""A run as a whole: one turn for each message of the user, in the loop or through the graph."""

from collections.abc import Mapping

from uzda.data import as_text
from uzda.models.base import Message
from uzda.patterns.graph import walk
from uzda.patterns.loop import Task, loop
from uzda.patterns.room import new_history
from uzda.run.history import user_message
from uzda.run.run import Halt, Run
from uzda.tools.hook import Hook
from uzda.types import Json


async def converse(run: Run, functions: Mapping[str, Hook]) -> Json:
    """The answer to the last message. Earlier turns are replayed from the journal, which rebuilds the history."""
    contract, said = run.terms.contract, run.ledger.said
    history, answer = None, None
    for turn, message in enumerate(said, 1):
        run.turn = turn
        run.dialogue.append(user_message(message.text, message.inputs, message.files))
        try:
            if contract.graph:
                answer = await walk(run, str(turn), contract.graph, functions)
            else:
                history = history or new_history(run)
                history.cap = None  # it may have been another model that set it
                history.hear(run.dialogue[-1])
                answer = await loop(run, str(turn), history, Task(run.terms.grants, contract.output))
        except Halt:
            if turn == len(said):
                raise
        else:
            run.dialogue.append(Message("assistant", as_text(answer)))
    return answer
