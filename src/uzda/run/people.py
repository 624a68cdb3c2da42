"""The steps that wait for a person. Without an answer the run parks, and comes back to them by replay."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from uzda.data import as_text
from uzda.journal.events import Answered, Asked, Said
from uzda.models.base import Message
from uzda.run.history import user_message
from uzda.run.run import Run
from uzda.run.screening import WITHHELD, screen, screen_message
from uzda.run.stops import Blocked, Halt
from uzda.types import Args, RequestKind


def _ask(run: Run, step: str, kind: RequestKind, by: str | None, why: str) -> Answered:
    if isinstance(known := run.ledger.steps.get(step), Asked):
        return run.answer(known.request)
    run.proceed()
    return run.answer(run.request(step, kind, by, why))


async def ask_user(run: Run, step: str, question: str) -> Message | None:
    """Raises `Failure` if a guard sends the question back."""
    if run.guarded:
        question = as_text(await screen(run, f"{step}/asking", "answer", question, aside=True))
    answer = _ask(run, step, "question", "user", question)
    if answer.verdict != "answered":
        return None
    run.names.pop("text", None)
    for number, scope in enumerate([run.top, run] if run.agent else [run]):
        for aid in scope.terms.aids:
            await aid.hear(scope, f"{step}/heard{number}", WITHHELD if run.guarded else _message(answer))
    run.dialogue.append(Message("assistant", question))
    run.dialogue.append(await hear(run, step, answer))
    return run.dialogue[-1]


async def hear(run: Run, step: str, said: Said | Answered, *, own: bool = False) -> Message:
    """A message as its guards let it pass. With `own`, those of the agents above have had their say, or have none."""
    text, inputs, files = said.text, said.inputs, said.files
    if run.guarded:
        text, inputs, files = await screen_message(run, step, text, inputs, files, own=own)
        run.names["text"] = text
    run.heard = text, run.heard[1] if inputs is None else inputs
    return user_message(text, inputs, files)


async def rehear(run: Run, step: str) -> None:
    """After a hand-off: the new agent's own guards have yet to see all that the user has said."""
    was, latest = [*run.dialogue], run.heard[0]
    said = [i for i, it in enumerate(was) if it.role == "user" and it != WITHHELD]
    inputs = run.heard[1] if said and was[said[-1]].text.endswith(user_message(*run.heard).text) else None
    last = said.pop() if said and was[said[-1]].text.endswith(user_message(latest, inputs).text) else None
    run.dialogue[:] = [WITHHELD if it.role == "user" else it for it in was]
    for i in said:
        with suppress(Blocked):
            passed = await screen_message(run, f"{step}/said{i}", was[i].text, None, was[i].files, own=True, aside=True)
            run.dialogue[i] = user_message(*passed)
    message = await hear(run, step, Said(latest, inputs, files=() if last is None else was[last].files), own=True)
    if last is not None:
        run.dialogue[last] = message


def _message(said: Answered) -> Message:
    return user_message(said.text, said.inputs, said.files)


async def recap(run: Run, step: str) -> None:
    """Brings into the dialogue what the user was asked within `step`, whose scopes had dialogues of their own."""
    for asked in run.ledger.asked.under(step):
        answer = run.ledger.answers.get(asked.request.id)
        if answer and (asked.request.kind, answer.verdict) == ("question", "answered"):
            run.names.pop("text", None)
            run.dialogue += [Message("assistant", asked.request.why), await hear(run, asked.step, answer)]


@asynccontextmanager
async def recapped(run: Run, step: str) -> AsyncIterator[None]:
    """Not when the run parks or stops, as the guards may have yet to see an answer."""
    try:
        yield
    except Exception:
        await recap(run, step)
        raise
    await recap(run, step)


def hand_over(run: Run, step: str, why: str) -> str:
    answer = _ask(run, step, "handover", None, why)
    if answer.verdict in ("rejected", "expired"):
        raise Halt("cancelled", run.ledger.turn.given_up)
    return answer.text


def confirm(run: Run, step: str, what: str, args: Args, why: str, by: str | None, preview: str | None) -> Answered:
    """An approval of something that is no call, such as a plan."""
    if not (request := run.ledger.calls[step].request):
        run.proceed()
        request = run.request(step, "approval", by, why, what, args, preview)
    return run.answer(request)
