"""The loop: the model replies, its calls pass the gate, and so on until an answer is accepted."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from itertools import count

from uzda.contract.model import Models
from uzda.contract.shapes import Shape
from uzda.models.base import Message, ToolSpec
from uzda.patterns import built_in, registry
from uzda.patterns.built_in import Answer, Told, advised
from uzda.patterns.calls import make_calls
from uzda.patterns.checks import Progress, check_answer, enforce_handover
from uzda.patterns.offers import narrow
from uzda.patterns.room import think
from uzda.run.history import READ_RESULT, History
from uzda.run.people import hand_over
from uzda.run.run import Run
from uzda.run.stops import Failure
from uzda.types import Json

MAX_MISSES = 3
_CUT = Answer(None, "The reply was cut off. Give a shorter one.")


@dataclass(frozen=True, slots=True)
class Task:
    """`tools` None is a bare model call, with no way to reach a person either. A `final` answer ends the turn."""

    tools: Collection[str] | None
    output: Shape | None
    final: bool = True
    may_fail: bool = False
    """Whether the caller takes a `Failure` in place of a hand-over."""
    using: Models = ()
    sample: int = 0


async def loop(run: Run, at: str, history: History, task: Task) -> Json:
    history.tools = _offer(run, task, READ_RESULT in history.tools)
    history.must_call = task.output is not None
    history.narrow = partial(narrow, run, history) if task.tools else None
    progress, misses = Progress(), 0
    for number in count(1):
        step = f"{at}/{number}"
        if (advice := await enforce_handover(run, step)) is not None:
            history.hear(Message("user", advised(advice)))
        await progress.check(run, step, history)

        reply = await think(run, step, history, task.using)
        history.add(Message("assistant", reply.text, reply.calls, echo=reply.echo))
        if reply.calls:
            told = await make_calls(run, step, history, reply.calls, task.tools or (), partial(_finish, run, task))
            progress.note(reply.calls, told)
            answer = next((it.answer for it in reversed(told) if it.answer), None)
        else:
            answer = _CUT if reply.cut else await _check(run, task, step, reply.text)
            if answer.error is not None:
                history.add(Message("user", answer.verdict()))

        if answer and answer.error is None:
            return answer.value
        if answer and (misses := misses + 1) % MAX_MISSES == 0:
            why = f"{MAX_MISSES} answers were not accepted. The last: {answer.error}"
            if task.may_fail:
                raise Failure(why)
            history.hear(Message("user", advised(hand_over(run, f"{step}/stuck", why))))


def _offer(run: Run, task: Task, has_handles: bool) -> tuple[ToolSpec, ...]:
    """All that may be needed, from the start: a tool added later would cost the provider's whole cache."""
    tools = [name for name in task.tools or () if name in run.terms.grants]
    if len(tools) > run.terms.limits.tools:  # one that calls tools is a way to reach the rest, so it stays in view
        specs = [registry.FIND, registry.USE]
        specs += [registry.spec_of(run.terms, name) for name in tools if run.terms.tools[name].calls_tools][:5]
    else:
        specs = [registry.spec_of(run.terms, name) for name in tools]
    if task.output:
        specs.append(ToolSpec("finish", "Give the final answer.", task.output.schema))
    if task.tools is not None:
        specs += built_in.specs(run.terms)
    return (*specs, READ_RESULT) if tools or has_handles else tuple(specs)


async def _check(run: Run, task: Task, step: str, value: Json) -> Answer:
    shapes = dict.fromkeys([task.output, run.terms.contract.output if task.final else None])
    return await check_answer(run, f"{step}/answer", value, [*filter(None, shapes)], run.terms.aids, final=task.final)


async def _finish(run: Run, task: Task, step: str, value: Json) -> Told:
    answer = await _check(run, task, step, value)
    return Told(answer.verdict(), answer=answer)
