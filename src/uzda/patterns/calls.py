"""The calls of one reply: in order, neighbouring reads or sub-agents together, and a result in the history for each."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from functools import partial
from itertools import groupby

from uzda.data import as_text
from uzda.models.base import Message
from uzda.patterns import built_in, registry
from uzda.patterns.built_in import Told
from uzda.run import gate
from uzda.run.history import READ_RESULT, History
from uzda.run.reports import report, within
from uzda.run.run import Run
from uzda.run.stops import together
from uzda.types import Args, ToolCall

_ALWAYS = READ_RESULT, registry.FIND  # whether they are on offer may differ between a run and its replay


async def make_calls(
    run: Run,
    step: str,
    history: History,
    calls: Sequence[ToolCall],
    among: Collection[str],
    finish: Callable[[str, Args], Awaitable[Told]],
) -> list[Told]:
    calls = [registry.unwrap(call) for call in calls]
    told = [Told("Not run.")] * len(calls)

    def reads(i: int) -> bool:
        return (tool := run.terms.tools.get(calls[i].name)) is not None and tool.reads and not tool.calls_tools

    def kind(i: int) -> str | int:
        tool = run.terms.tools.get(calls[i].name)
        return "read" if reads(i) else "agent" if tool and tool.agent and not tool.hands_off else i

    async def make(i: int) -> None:
        call, name = calls[i], f"{step}/{i}"
        if call.error:
            told[i] = Told(call.error)
        elif call.name not in built_in.NAMES or all(call.name != it.name for it in (*history.tools, *_ALWAYS)):
            try:
                settled = await gate.call(run, name, call.name, call.args, among)
            finally:
                if inner := within(run.ledger, name):  # a tool that calls tools can be halted halfway
                    told[i] = Told(f"It was stopped before its end.{inner}")
                    history.effects.append(f"{call.name}:{inner[-1000:]}")
            told[i] = Told(report(run.ledger, settled), handle=name)
            if settled.outcome in ("done", "unresolved") and not reads(i):
                history.effects.append(f"{call.name}({as_text(call.args)[:150]}): {told[i].text[:100]}")
        elif call.name == "finish":
            told[i] = await finish(name, call.args)
        else:
            told[i] = await built_in.use(run, name, history, call, among)

    try:
        for first, *others in (group for _, group in groupby(range(len(calls)), kind)):
            await (together(run, [partial(make, i) for i in (first, *others)]) if others else make(first))
            if told[first].last:
                break
        return told
    finally:  # also when the run halts, as a later turn must find a valid history
        for call, it in zip(calls, told, strict=True):
            history.add_paged(Message("tool", it.text, call_id=call.id), it.handle, it.offset)
        for heard in (it.heard for it in told if it.heard):
            history.lasting.append(Message("user", heard.text))
            if heard.files:
                history.hear(Message("user", "These files came with that answer.", files=heard.files))
