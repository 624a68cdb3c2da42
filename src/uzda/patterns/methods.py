"""Work that the contract spells out, with no model to plan it: known tasks (HTN) and reflexes."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from uzda.contract.patterns import Action, Known, Reflex
from uzda.models.base import Message
from uzda.patterns.steps import Steps
from uzda.run.aid import Aid
from uzda.run.run import Run
from uzda.run.stops import Failure, TurnOver
from uzda.tools.tool import Duty, Tool
from uzda.types import Args, Json, StepError

MAX_NESTING = 20


async def act(steps: Steps, action: Action, state: dict[str, Json], **names: Json) -> Json:
    if action.tool:
        args = await steps.evaluate(action.args, state=state, **names) if action.args else {}
        result = await steps.call(action.tool, **args)
    else:
        tools = [it.name for it in steps.tools] if action.tools is None else action.tools
        result = await steps.think(action.agent or "", tools=tools, data=names | state, name="act")
    if action.name:
        state[action.name] = result
    return result


async def decompose(steps: Steps, task: Known, args: Args) -> Json:
    """Follows the first method whose precondition holds. If that fails before any effect, the next."""
    error = StepError("None of its methods applies.")
    for method in task.methods:
        if method.when and not (await steps.holds(method.when, args=args))[0]:
            continue
        try:
            state, result = dict[str, Json](), None
            for action in method.steps:
                result = await act(steps, action, state, args=args)
            return result
        except StepError as failure:
            if steps.effects or failure.rejected:
                raise
            error = failure
    raise error


def task_tool(name: str, task: Known) -> Tool[Any, Any]:
    async def program(run: Run, step: str, args: Args) -> Json:
        run.nesting += 1
        if run.nesting > MAX_NESTING:
            raise Failure(f"Tasks may be within tasks only {MAX_NESTING} deep.")
        # A run keeps the methods that it started with.
        code = partial(decompose, task=run.terms.contract.tasks.get(name, task), args=args)
        try:
            return await Steps.enter(run, step, code, {})
        except StepError as error:
            raise Failure(str(error)) from None

    made = Tool.of_program(name, task.about, task.takes.schema if task.takes else {}, program)
    made.duty = Duty("tasks")
    return made


class Reflexes(Aid):
    def __init__(self, reflexes: Iterable[Reflex]) -> None:
        self.reflexes = list(reflexes)

    async def hear(self, run: Run, step: str, answer: Message | None) -> None:
        scope = run.scope(state={})
        scope.reacting = True
        if not run.reacting and (found := await Steps.enter(scope, f"{step}/reflex", self._react, {})):
            raise TurnOver(run.terms, found[0], answer)

    async def _react(self, steps: Steps) -> list[Json]:
        """The answer of the first reflex that holds, if one does."""
        try:
            for reflex in self.reflexes:
                if (await steps.holds(reflex.when))[0]:
                    state: dict[str, Json] = {}
                    for action in reflex.steps:
                        await act(steps, action, state)
                    answer = await steps.evaluate(reflex.say or reflex.handover or reflex.output or {}, state=state)
                    return [await steps.hand_over(answer, name="reflex") if reflex.handover else answer]
        except StepError as error:  # a reflex that cannot be checked or done has not said that all is well
            return [await steps.hand_over(f"A reflex did not succeed. {error}", name="failed")]
        return []
