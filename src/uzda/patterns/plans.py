"""A plan as data: its shape, its references to earlier results, and the check of it against the contract."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Self

import msgspec
from msgspec import Struct

from uzda.contract.shapes import Shape
from uzda.data import BAD_JSON, as_text, decode, identity, leaves, pointed
from uzda.patterns.steps import Steps
from uzda.types import Args, Json, StepError, suggest

MAX_STEPS = 50
_REFERENCE = re.compile(r"\$([^\W\d]\w*(?:-\w+)*)(?:\.\w+)*")
_TEXT = {"type": "string"}
STEP = {
    "id": _TEXT | {"description": "A short name, such as order."},
    "tool": _TEXT | {"description": "Leave it empty to think in words instead."},
    "args": _TEXT | {"description": 'A JSON object. "$order.total" is from a result.'},
    "about": _TEXT | {"description": "What the step is for or, with no tool, what to think about."},
    "needs": {"type": "array", "items": _TEXT, "description": "The ids of the steps that must end first."},
}
ONE = {"type": "object", "properties": STEP, "required": ["id"]}


def lenient(spec: Json) -> Shape:
    """It asks for `args` as JSON text, as some providers refuse a free object, and takes an object too."""
    loose = as_text(spec).replace(as_text(STEP["args"]), '{"type": ["string", "object"]}')
    (shape := Shape(decode(loose))).schema = Shape(spec).schema
    return shape


class Step(Struct, omit_defaults=True, forbid_unknown_fields=True):
    id: str
    tool: str = ""
    args: Json = {}
    about: str = ""
    needs: list[str] = []

    @classmethod
    def read(cls, data: Json, ids: Collection[str]) -> Self:
        """Raises a `ValueError`. What it refers to, it needs."""
        step = msgspec.convert(data, cls)
        try:
            step.args = decode(step.args or "{}") if isinstance(step.args, str) else step.args
        except BAD_JSON:
            step.args = None
        if not isinstance(step.args, dict) or not (step.tool or step.about):
            raise ValueError(f"{step.id} needs a tool with a JSON object as `args`, or else `about`")
        if not _REFERENCE.fullmatch(f"${step.id}") or "." in step.id:
            raise ValueError(f"the id '{step.id}' must be one word that begins with a letter")
        step.needs = [*dict.fromkeys([*step.needs, *step.references(ids)])]
        return step

    def references(self, ids: Collection[str]) -> list[str]:
        """Within other text, only the id of a step makes a reference."""
        found = (it for leaf in leaves(self.args) if isinstance(leaf, str) for it in _REFERENCE.finditer(leaf))
        return [it[1] for it in found if it[0] == it.string or it[1] in ids]

    def __str__(self) -> str:
        what = f"{self.tool}({as_text(self.args)}) {self.about}" if self.tool else self.about
        return f"{self.id}: {what.strip()}" + (f"; after {', '.join(self.needs)}" if self.needs else "")


def filled(value: Json, results: Mapping[str, Json]) -> Json:
    """`value` with each reference replaced. A reference is a path, and is never evaluated."""
    if isinstance(value, dict):
        return {key: filled(it, results) for key, it in value.items()}
    if isinstance(value, list):
        return [filled(it, results) for it in value]
    if not isinstance(value, str):
        return value
    if not _REFERENCE.fullmatch(value):
        return _REFERENCE.sub(lambda it: as_text(filled(it[0], results)) if it[1] in results else it[0], value)
    if (found := pointed(results, f"#/{value[1:].replace('.', '/')}")) is None:
        raise StepError(f"There is no value at {value}.")
    return found


def deed(tool: str, args: Args) -> str:
    return identity([tool, args])


async def checked(
    steps: Steps, data: Json, tools: Collection[str], results: Collection[str], done: Collection[str]
) -> tuple[list[Step], list[str]]:
    """The steps in an order that they can run in, and what is wrong with them. `done` has the effects made so far."""
    try:
        if not isinstance(data, list) or len(data) > MAX_STEPS:
            raise ValueError(f"it must be a list of at most {MAX_STEPS} steps")
        ids = {*results, *(str(it.get("id")) for it in data if isinstance(it, dict))}
        plan = {it.id: it for it in (Step.read(it, ids) for it in data)}
        order = TopologicalSorter({id: [need for need in it.needs if need in plan] for id, it in plan.items()})
        ordered = [plan[id] for id in order.static_order()]
    except CycleError as error:
        return [], [f"These steps wait for each other: {', '.join(error.args[1])}."]
    except ValueError as error:
        return [], [f"The plan is malformed: {error}."]
    faults = ["Two steps have the same id."] * (len(plan) < len(data))
    changed: dict[str, bool] = {}
    calls: Counter[str] = Counter()
    for it in ordered:
        faults += [
            f"{it.id} needs '{id}', which is no step." for id in it.needs if id not in plan and id not in results
        ]
        changed[it.id] = any(changed.get(id) for id in it.needs)
        if it.tool and it.tool not in tools:
            faults.append(f"{it.id}: there is no tool '{it.tool}'. {suggest(it.tool, tools)}")
        elif it.tool:
            seen = await steps.foresee(it.tool, None if it.references(ids) else it.args)
            # A refusal counts only if the steps before this one could not lift it.
            liftable = {"history": bool(it.needs), "look-ups": changed[it.id]}.get(seen["rests_on"], False)
            changed[it.id] |= seen["writes"]
            if deed(it.tool, seen["args"]) in done:
                continue
            calls[it.tool] += 1
            if seen["level"] == "deny" and not liftable:
                faults.append(f"{it.id} would be refused: {seen['why']}")
            elif seen["left"] is not None and calls[it.tool] > seen["left"]:
                faults.append(f"{it.id}: {it.tool} may be called only {seen['left']} more times.")
    return ordered, faults
