"""The steps that wait for a person. Without an answer the run parks, and comes back to them by replay."""

from uzda.journal.events import Answered, Asked
from uzda.models.base import Message
from uzda.run.history import user_message
from uzda.run.run import Run
from uzda.run.stops import Halt
from uzda.types import Args, RequestKind


def _ask(run: Run, step: str, kind: RequestKind, by: str | None, why: str) -> Answered:
    if isinstance(known := run.ledger.steps.get(step), Asked):
        return run.answer(known.request)
    run.proceed()
    return run.answer(run.request(step, kind, by, why))


async def ask_user(run: Run, step: str, question: str) -> Message | None:
    answer = _ask(run, step, "question", "user", question)
    if answer.verdict != "answered":
        return None
    heard = _hear(run, question, answer)
    for number, scope in enumerate([run.top, run] if run.agent else [run]):
        for aid in scope.terms.aids:
            await aid.hear(scope, f"{step}/heard{number}", heard)
    return heard


def _hear(run: Run, question: str, answer: Answered) -> Message:
    run.dialogue += [Message("assistant", question), user_message(answer.text, answer.inputs, answer.files)]
    run.heard = answer.text, run.heard[1] if answer.inputs is None else answer.inputs
    run.names.pop("text", None)
    return run.dialogue[-1]


def recap(run: Run, step: str) -> None:
    """Brings into the dialogue what the user was asked within `step`, whose scopes had dialogues of their own."""
    for asked in run.ledger.asked.under(step):
        answer = run.ledger.answers.get(asked.request.id)
        if answer and (asked.request.kind, answer.verdict) == ("question", "answered"):
            _hear(run, asked.request.why, answer)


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
