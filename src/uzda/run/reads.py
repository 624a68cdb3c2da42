"""Stages 7 and 8 for a tool with no effect of its own: run it, or take what it lately gave this user."""

import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from uzda.data import clean, identity, plain
from uzda.journal.events import Checked, Marks, Settled
from uzda.run.context import tool_marks
from uzda.run.effects import Deed
from uzda.run.judge import may_only_read
from uzda.run.nested import Nested
from uzda.run.reports import BEGAN
from uzda.run.run import Run
from uzda.run.stops import Failure
from uzda.types import Args, Json, ToolError

MAX_CACHED = 1000


async def read(
    deed: Deed, values: dict[str, Any], through_gate: Callable[[str, str, Args], Awaitable[Settled]]
) -> None:
    run, tool = deed.run, deed.tool
    assert tool
    left = run.seconds_left()
    fetch = partial(run.invoke, deed.step, tool.hook, values, min(tool.facts.timeout, left))
    try:
        if tool.program:
            result = await tool.program(await _scope(deed), deed.step, values["args"])
        elif tool.hook.delegates:  # its calls have time-outs of their own, and stop it at the run's limit
            result = await Nested(run, deed.step, through_gate).invoke(tool.hook, values, left + tool.facts.timeout)
        else:
            result = await (_cached(deed, tool.facts.cache, fetch) if tool.facts.cache else fetch())
    except ToolError as error:
        deed.settle("failed", note=clean(str(error)), marks=deed.marks or Marks())
    except Failure as failure:
        deed.settle("failed", note=str(failure), detail=failure.detail)
    else:
        deed.settle("done", result, marks=tool_marks(run.terms, deed.name, result))


async def _scope(deed: Deed) -> Run:
    """Where an agent or a task works. At the level `analyse` it may only read, as any tool at that level."""
    run = deed.run.scope()
    await run.note(deed.step + BEGAN, Checked("began", plain(round(run.ledger.seconds(), 3))))
    if deed.state.judged and deed.state.judged.level == "analyse":
        run.ceiling = "analyse"
    elif run.terms.today:
        narrowed = partial(may_only_read, name=deed.name, args=deed.state.args or {})
        run.ceiling = "analyse" if await run.evaluate(narrowed, deed.step, judging=True) else run.ceiling
    return run


async def _cached(deed: Deed, seconds: float, fetch: Callable[[], Awaitable[Json]]) -> Json:
    ledger, cache = deed.run.ledger, deed.run.cacher.cache
    who = [deed.run.agent, ledger.started.team, *ledger.roles]
    key = identity([ledger.started.user or [ledger.run], ledger.inputs, who, deed.name, deed.state.given])
    if (found := cache.get(key)) and found[0] > time.monotonic():
        return found[1]
    result = await fetch()
    if len(cache) >= MAX_CACHED:
        del cache[next(iter(cache))]
    cache[key] = time.monotonic() + seconds, result
    return result
