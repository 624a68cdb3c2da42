"""The loop: the model replies, its calls pass the gate, and so on until an answer is accepted."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from itertools import count, groupby

from uzda.contract.model import Models
from uzda.contract.shapes import Shape
from uzda.data import as_text
from uzda.models.base import Message, ToolSpec
from uzda.patterns import built_in
from uzda.patterns.built_in import Told, advised
from uzda.patterns.checks import Progress, check_answer, enforce_handover
from uzda.patterns.offers import narrow
from uzda.patterns.room import think
from uzda.run import gate
from uzda.run.history import READ_RESULT, History
from uzda.run.run import Failure, Run
from uzda.types import Json, Reply, ToolCall

MAX_MISSES = 3


@dataclass(frozen=True, slots=True)
class Task:
    """`tools` None is a bare model call, with no way to reach a person either. A `final` answer ends the turn."""

    tools: Collection[str] | None
    output: Shape | None
    final: bool = True
    may_fail: bool = False
    """Whether the caller takes a `Failure` in place of a hand-over."""
    using: Models = ()


@dataclass(slots=True)
class _Attempt:
    """What one reply offered as the answer, and why it was sent back, if it was."""

    answer: Json
    error: str | None


async def loop(run: Run, at: str, history: History, task: Task) -> Json:
    history.tools = _offer(run, task, READ_RESULT in history.tools)
    history.must_call = task.output is not None
    history.narrow = partial(narrow, run, history) if task.tools else None
    misses, progress = 0, Progress()
    for number in count(1):
        step = f"{at}/{number}"
        if (advice := await enforce_handover(run, step)) is not None:
            history.hear(Message("user", advised(advice)))
        await progress.check(run, step, history)
        reply = await think(run, step, history, task.using)
        history.add(Message("assistant", reply.text, reply.calls, echo=reply.echo))
        if reply.calls:
            attempt = await _make_calls(run, step, history, task, reply, progress)
        else:
            attempt = await _take_text(run, step, history, task, reply)
        if not attempt:
            continue
        if attempt.error is None:
            return attempt.answer
        misses += 1
        if misses % MAX_MISSES == 0:
            why = f"{MAX_MISSES} answers were not accepted. The last: {attempt.error}"
            if task.may_fail:
                raise Failure(why)
            history.hear(Message("user", advised(run.hand_over(f"{step}/stuck", why))))


def _offer(run: Run, task: Task, has_handles: bool) -> tuple[ToolSpec, ...]:
    """All that may be needed, from the start: a tool added later would cost the provider's whole cache."""
    tools = [run.terms.tools[name] for name in task.tools or () if name in run.terms.grants]
    specs = [ToolSpec(tool.name, tool.description, tool.arguments.schema) for tool in tools]
    if task.output:
        specs.append(ToolSpec("finish", "Give the final answer.", task.output.schema))
    if task.tools is not None:
        specs += built_in.specs(run.terms)
    return (*specs, READ_RESULT) if tools or has_handles else tuple(specs)


async def _check(run: Run, step: str, task: Task, answer: Json) -> _Attempt:
    shapes = dict.fromkeys([task.output, run.terms.contract.output if task.final else None])
    return _Attempt(*await check_answer(run, f"{step}/answer", answer, [*filter(None, shapes)], final=task.final))


async def _take_text(run: Run, step: str, history: History, task: Task, reply: Reply) -> _Attempt:
    cut = _Attempt(None, "The reply was cut off. Give a shorter one.")
    attempt = cut if reply.cut else await _check(run, step, task, reply.text)
    if attempt.error is not None:
        history.add(Message("user", f"Not accepted: {attempt.error}"))
    return attempt


async def _make_calls(
    run: Run, step: str, history: History, task: Task, reply: Reply, progress: Progress
) -> _Attempt | None:
    """Runs the calls in order, neighbouring reads together. Whatever happens, each gets a result in the history."""
    results: dict[int, Told] = {}
    attempt = None

    def reads(item: tuple[int, ToolCall]) -> bool:
        return (tool := run.terms.tools.get(item[1].name)) is not None and tool.reads

    async def use_tool(i: int, call: ToolCall) -> None:
        if call.error:
            results[i] = Told(call.error)
            return
        settled = await gate.call(run, f"{step}/{i}", call.name, call.args, task.tools or ())
        results[i] = Told(gate.report(run, settled), settled.step)
        if settled.outcome in ("done", "unresolved") and not reads((i, call)):
            history.effects.append(f"{call.name}({as_text(call.args)[:150]}): {results[i].text[:100]}")

    try:
        for together, group in groupby(enumerate(reply.calls), reads):
            calls = list(group)
            if together and len(calls) > 1:
                for end in await asyncio.gather(*(use_tool(*it) for it in calls), return_exceptions=True):
                    if isinstance(end, BaseException):
                        raise end
                continue
            for i, call in calls:
                if call.name not in built_in.NAMES or call.error or all(call.name != it.name for it in history.tools):
                    await use_tool(i, call)
                elif call.name == "finish":
                    attempt = await _check(run, f"{step}/{i}", task, call.args)
                    results[i] = Told("Accepted." if attempt.error is None else f"Not accepted: {attempt.error}")
                    if attempt.error is None:
                        return attempt
                else:
                    results[i] = built_in.use(run, f"{step}/{i}", history, call)
                    if results[i].heard:  # the calls after this one were written before the person spoke
                        return attempt
        return attempt
    finally:
        told = [results.get(i) or Told("Not run.") for i in range(len(reply.calls))]
        for call, it in zip(reply.calls, told, strict=True):
            history.add_result(call, it.text, it.handle, it.offset)
        for heard in (it.heard for it in told if it.heard):
            history.lasting.append(Message("user", heard.text))
            if heard.files:
                history.hear(Message("user", "These files came with that answer.", files=heard.files))
        progress.note(reply.calls, told)
