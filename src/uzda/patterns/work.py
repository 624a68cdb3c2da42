"""The pieces of work that graphs and workflows share, each under a step's name."""

from collections.abc import Mapping
from typing import Any

from uzda.contract.conditions import Expr
from uzda.data import as_text, clean
from uzda.journal.events import Checked
from uzda.models.base import Message
from uzda.patterns.loop import Task, loop
from uzda.patterns.room import new_history
from uzda.run import gate
from uzda.run.context import Context
from uzda.run.run import Run
from uzda.run.stops import Failure
from uzda.tools.hook import Hook
from uzda.types import Args, Json, ToolError

PYTHON_TIMEOUT = 60


async def instruct(run: Run, step: str, instruction: str, task: Task, facts: Mapping[str, Json], title: str) -> Json:
    """The model sees the dialogue, then the facts, then what to do. The first part is a stable prefix."""
    history = new_history(run, task.using)
    history.sample = task.sample
    history.replay(run.dialogue if run.turn == len(run.ledger.said) else ())  # an earlier turn sends nothing
    instruction, facts = run.journal.secrets([instruction, dict(facts)])  # a workflow's own code may have put one in
    shown = "".join(f"{name}: {history.fit(name, as_text(value))}\n" for name, value in facts.items())
    history.hear(Message("user", f"{title}:\n{shown}\n{instruction}" if shown else instruction))
    return await loop(run, step, history, task)


async def call(run: Run, step: str, tool: str, args: Args) -> Json:
    settled = await gate.call(run, step, tool, args)
    if settled.outcome not in ("done", "decided"):
        judged, kind = run.ledger.calls[step].judged, str(settled.outcome)
        if kind == "refused" and judged:
            broken = judged.detail is not None and judged.rule != "validation"
            kind = "capped" if judged.level != "deny" else "unchecked" if broken else kind
        raise Failure(settled.note, kind=kind)
    return settled.result


async def work_out(run: Run, step: str, about: Json, source: Expr | Mapping[str, Expr]) -> Json:
    def work(context: Context) -> Checked:
        try:
            if isinstance(source, Expr):
                return Checked(about, context.quote(source))
            return Checked(about, {name: context.quote(expr) for name, expr in source.items()})
        except Exception as error:
            return Checked(about, error="One of its expressions could not be worked out.", detail=str(error))
        finally:
            if about == "why":  # it goes to a person, not into the run
                context.marks = None

    return value_of(await run.check(step, work))


def value_of(checked: Checked) -> Json:
    if checked.error is not None:
        raise Failure(checked.error)
    return checked.value


async def compute(run: Run, step: str, function: Hook | None, values: dict[str, Any]) -> Json:
    checked = Checked("python", error="Its function is gone.")
    if step not in run.ledger.steps and function:
        run.proceed()
        await run.journal.commit()
        try:
            checked = Checked("python", await run.invoke(step, function, values, PYTHON_TIMEOUT, "function"))
        except (ToolError, Failure) as error:
            checked = Checked("python", error=clean(str(error)), detail=getattr(error, "detail", None))
    return value_of(await run.note(step, checked))
