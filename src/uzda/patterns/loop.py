"""The loop: the model replies, its calls pass the gate, and so on until an answer is accepted."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from itertools import count, groupby

from uzda.contract.model import Models
from uzda.contract.shapes import Shape
from uzda.models.base import Message, Prompt, ToolSpec
from uzda.patterns.checks import check_answer, enforce_handover
from uzda.patterns.offers import narrow
from uzda.run import gate
from uzda.run.history import READ_RESULT, fit, read_result
from uzda.run.run import Failure, Run
from uzda.types import Json, Reply, ToolCall

BUILT_IN = ("finish", "ask_user", "hand_over", READ_RESULT.name)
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


async def loop(run: Run, at: str, prompt: Prompt, task: Task) -> Json:
    prompt.tools = (*_offer(run, task), *(tool for tool in prompt.tools if tool is READ_RESULT))
    prompt.must_call = task.output is not None
    prompt.narrow = partial(narrow, run, prompt) if task.tools else None
    misses = 0
    for number in count(1):
        step = f"{at}/{number}"
        if (advice := await enforce_handover(run, step)) is not None:
            prompt.messages.append(Message("user", advised(advice)))
        reply = await run.reply(step, prompt, task.using)
        prompt.messages.append(Message("assistant", reply.text, reply.calls, echo=reply.echo))
        attempt = await (_make_calls if reply.calls else _take_text)(run, step, prompt, task, reply)
        if not attempt:
            continue
        if attempt.error is None:
            return attempt.answer
        misses += 1
        if misses % MAX_MISSES == 0:
            why = f"{MAX_MISSES} answers were not accepted. The last: {attempt.error}"
            if task.may_fail:
                raise Failure(why)
            prompt.messages.append(Message("user", advised(run.hand_over(f"{step}/stuck", why))))


def advised(advice: str) -> str:
    return f"A person on our side has looked at this and says: {advice or 'Carry on.'}"


async def _check(run: Run, step: str, task: Task, answer: Json) -> _Attempt:
    shapes = dict.fromkeys([task.output, run.terms.contract.output if task.final else None])
    return _Attempt(*await check_answer(run, f"{step}/answer", answer, [*filter(None, shapes)], final=task.final))


async def _take_text(run: Run, step: str, prompt: Prompt, task: Task, reply: Reply) -> _Attempt:
    cut = _Attempt(None, "The reply was cut off. Give a shorter one.")
    attempt = cut if reply.cut else await _check(run, step, task, reply.text)
    if attempt.error is not None:
        prompt.messages.append(Message("user", f"Not accepted: {attempt.error}"))
    return attempt


async def _make_calls(run: Run, step: str, prompt: Prompt, task: Task, reply: Reply) -> _Attempt | None:
    """Runs the calls in order, neighbouring reads together. Whatever happens, each gets a result in the history."""
    results: dict[str, str] = {}
    attempt = None

    def reads(item: tuple[int, ToolCall]) -> bool:
        return (tool := run.terms.tools.get(item[1].name)) is not None and tool.reads

    async def use_tool(i: int, call: ToolCall) -> None:
        text = call.error
        if not text:
            text = gate.report(run, await gate.call(run, f"{step}/{i}", call.name, call.args, task.tools or ()))
        results[call.id] = fit(prompt, f"{step}/{i}", text)

    try:
        for together, group in groupby(enumerate(reply.calls), reads):
            calls = list(group)
            if together and len(calls) > 1:
                for end in await asyncio.gather(*(use_tool(*it) for it in calls), return_exceptions=True):
                    if isinstance(end, BaseException):
                        raise end
                continue
            for i, call in calls:
                if call.name not in BUILT_IN or call.error or all(call.name != it.name for it in prompt.tools):
                    await use_tool(i, call)
                elif call.name == READ_RESULT.name:
                    results[call.id] = read_result(prompt, call.args)
                elif call.name == "finish":
                    attempt = await _check(run, f"{step}/{i}", task, call.args)
                    results[call.id] = "Accepted." if attempt.error is None else f"Not accepted: {attempt.error}"
                    if attempt.error is None:
                        return attempt
                else:
                    results[call.id] = _reach_person(run, f"{step}/{i}", call)
                    return attempt  # the calls after this one were written before the person spoke
        return attempt
    finally:
        prompt.messages += [Message("tool", results.get(it.id, "Not run."), call_id=it.id) for it in reply.calls]


def _reach_person(run: Run, step: str, call: ToolCall) -> str:
    words = next((value for value in call.args.values() if isinstance(value, str) and value.strip()), "")
    if call.name == "hand_over":
        return advised(run.hand_over(step, words or "The agent gave no reason."))
    if not words:
        return "Error: the question is missing."
    return run.ask_user(step, words) or "The user did not answer."


def _offer(run: Run, task: Task) -> list[ToolSpec]:
    tools = [run.terms.tools[name] for name in task.tools or () if name in run.terms.grants]
    specs = [ToolSpec(tool.name, tool.description, tool.arguments.schema) for tool in tools]
    if task.output:
        specs.append(ToolSpec("finish", "Give the final answer.", task.output.schema))
    if task.tools is not None:
        cases = "".join(f"\n- {rule.why.text}" for rule, _ in run.terms.handover if not rule.when)
        when = f" Always do so in these cases:{cases}" if cases else ""
        specs.append(_with_text("ask_user", "Ask the user for something that only they know.", "question"))
        specs.append(_with_text("hand_over", f"Hand the case to a person when you cannot settle it.{when}", "why"))
    return specs


def _with_text(name: str, description: str, field: str) -> ToolSpec:
    return ToolSpec(
        name, description, {"type": "object", "properties": {field: {"type": "string"}}, "required": [field]}
    )
