"""The nodes of a graph that run on `Steps`: a user's workflow, and the patterns."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from uzda.contract.nodes import Node
from uzda.contract.shapes import Shape
from uzda.data import clean, plain
from uzda.journal.events import Checked
from uzda.patterns import goals, planning, reflection, teams, voting
from uzda.patterns.steps import Steps
from uzda.patterns.work import value_of, work_out
from uzda.run.run import Run
from uzda.run.stops import Failure, Halt
from uzda.types import Json, ToolError

_PATTERNS: dict[str, Callable[..., Awaitable[Any]]] = {
    "plan": planning.plan,
    "reflect": reflection.reflect,
    "vote": voting.vote,
    "debate": voting.debate,
    "supervise": teams.supervise,
    "auction": teams.auction,
}


async def pattern(run: Run, step: str, node: Node, shown: Mapping[str, Json], output: Shape | None) -> Json:
    settings = getattr(node, node.kind)

    async def work(steps: Steps) -> Json:
        if node.goals:
            return await goals.pursue(steps, settings)
        task = await steps.evaluate(settings.task) if settings.task else steps.text
        shaped = {} if node.auction else {"output": output}
        return await _PATTERNS[node.kind](steps, task, **shaped, settings=settings)

    try:
        return await Steps.enter(run, step, work, shown, node.using)
    except ToolError as error:
        raise Failure(str(error)) from None


async def workflow(run: Run, step: str, node: Node, shown: Mapping[str, Json]) -> Json:
    """Once it has ended it is never run again, so a later change to its code cannot upset a conversation."""
    ended = Checked("value")
    if f"{step}/result" not in run.ledger.steps:
        run.in_last_turn()
        if not (function := run.terms.functions.get(node.workflow or "")):
            raise Halt("failed", f"The workflow {node.workflow} is gone. Put it back and resume, or cancel the run.")
        args = plain(await work_out(run, f"{step}/args", "args", node.args)) if node.args else {}
        try:
            ended.value = plain(await Steps.enter(run, step, lambda steps: function(steps, **args), shown, node.using))
        except ToolError as error:
            ended.error = clean(str(error))
    return value_of(await run.note(f"{step}/result", ended))
