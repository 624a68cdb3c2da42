"""Plan and execute: the model writes a graph of steps, which is checked, perhaps approved, and run in parallel."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

from uzda.contract.patterns import Plan
from uzda.data import plain
from uzda.patterns.plans import MAX_STEPS, ONE, Step, checked, deed, filled, lenient
from uzda.patterns.steps import Steps
from uzda.types import Json, StepError

TRIES = 3
_RECORDED = "(Not executed: this call, or one that it depends on, was only recorded.)"
_PLAN = {
    "question": {"type": "string", "default": "", "description": "For the user, only if the goal is unclear."},
    "steps": {"type": "array", "items": ONE, "maxItems": MAX_STEPS, "default": []},
}


async def plan(steps: Steps, task: str, *, output: Any = None, **settings: Any) -> Any:
    """A step that fails is planned anew by itself, and then the rest. No finished effect is made again."""
    how = Plan.of(settings)
    job = _Job(how, task, {it.name: it for it in steps.tools if how.tools is None or it.name in how.tools})
    for _ in range(how.replans + 1):
        if await job.execute(steps, await job.agree(steps)):
            prompt = f"From the results, give the answer to this: {task}"
            return await steps.think(
                prompt, output=output, data={"steps that are done": "none"} | job.progress(), name="answer"
            )
    raise StepError(f"The goal was not reached with {how.replans + 1} plans. {job.failures[-1]}")


@dataclass
class _Job:
    how: Plan
    task: str
    tools: dict[str, Any]
    results: dict[str, Json] = field(default_factory=dict)
    finished: list[str] = field(default_factory=list)
    effects: dict[str, Json] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)

    def progress(self) -> dict[str, Json]:
        told = {"steps that are done": self.finished, "what went wrong": self.failures}
        return {key: it for key, it in told.items() if it} | {f"${id}": it for id, it in self.results.items()}

    async def agree(self, steps: Steps) -> list[Step]:
        options: list[list[Step]] = []
        for number in range(self.how.options):
            options.append(await self._draft(steps, number, options))
        if not self.how.approve:
            return options[0]
        args: Json = {"steps": options[0]} if len(options) == 1 else {"choice": 1, "plans": options}
        why = "Approve this plan, edit its `steps`, or reject it." + " `choice` picks another." * (len(options) > 1)
        preview = "\n".join(f"Plan {n}\n" + "\n".join(f"  {it}" for it in plan) for n, plan in enumerate(options, 1))
        while True:
            said = await steps.confirm("plan", args, why=why, by=self.how.approve, preview=preview)
            if not said.approved:
                raise StepError(f"The plan was rejected. {said.why}".strip(), rejected=True)
            plans = said.args.get("plans")
            chosen = (
                dict(enumerate(plans, 1)).get(_number(said.args.get("choice"))) if isinstance(plans, list) else None
            )
            agreed, faults = await self._check(steps, said.args.get("steps", chosen))
            if not faults:
                return agreed
            faults = faults if chosen or "steps" in said.args else [f"`choice` is from 1 to {len(options)}."]
            why = f"That plan cannot run, so decide again. {' '.join(faults)}"

    async def _draft(self, steps: Steps, number: int, others: list[list[Step]]) -> list[Step]:
        prompt = f"Plan the steps that are left to reach this goal: {self.task}"
        data = {"tools": [*self.tools.values()], **self.progress()} | (
            {"plans to differ from": others} if others else {}
        )
        questions = tries = 0
        while tries < TRIES:
            made = await steps.think(prompt, output=lenient(_PLAN), data=data, sample=number, name="plan")
            if made["question"].strip() and questions < TRIES:
                questions += 1
                await steps.ask(made["question"])  # the dialogue now has the answer
                continue
            plan, faults = await self._check(steps, made["steps"])
            if not faults:
                return plan
            tries, data = tries + 1, data | {"your last plan": made["steps"], "why it cannot run": faults}
        raise StepError(f"No plan passed the contract. {' '.join(faults)}")

    async def _check(self, steps: Steps, data: Json) -> tuple[list[Step], list[str]]:
        return await checked(steps, data, self.tools, self.results, self.effects)

    async def execute(self, steps: Steps, plan: list[Step]) -> bool:
        """Each step starts as soon as those that it needs have ended. It sees only their results."""
        ended = {it.id: asyncio.Event() for it in plan}
        known: dict[str, tuple[dict[str, Json], dict[str, Json]]] = {}

        async def take(steps: Steps, step: Step) -> Step | None:
            results, effects = dict(self.results), dict(self.effects)
            try:
                for id in (id for id in step.needs if id in ended):
                    await ended[id].wait()
                    if id not in known:
                        return None
                    results, effects = results | known[id][0], effects | known[id][1]
                try:
                    results[step.id] = await _run(steps, step, results, effects, self.effects)
                except StepError as error:
                    step = await self._repair(steps, step, error, plan, results)
                    results[step.id] = await _run(steps, step, results, effects, effects)
                known[step.id] = {id: it for id, it in results.items() if id in ended}, effects
                return step
            finally:
                ended[step.id].set()

        ends = await steps.map(take, plan, keep_errors=True)
        for step, end in zip(plan, ends, strict=True):
            if isinstance(end, StepError):
                self.failures.append(f"{step} failed: {end}")
            elif end:
                self.finished.append(str(end))
                self.results[step.id] = known[step.id][0][step.id]
                self.effects |= known[step.id][1]
        if final := next((it for it in ends if isinstance(it, StepError) and (it.rejected or it.acted)), None):
            raise final
        return len(known) == len(plan)

    async def _repair(self, steps: Steps, step: Step, error: StepError, plan: list[Step], results: Json) -> Step:
        """Another way to take one step. There is none around a person's no, or once the step may have had an effect."""
        if error.rejected or error.acted:
            raise error
        prompt = "This step failed. Give another that does its job, or the same id alone if there is none."
        data = {"tools": [*self.tools.values()], "the plan": plan, "the step": step, "its error": str(error)}
        data |= {f"${id}": it for id, it in results.items()}
        new = await steps.think(f"The goal: {self.task}\n{prompt}", output=lenient(ONE), data=data, name="repair")
        mended, faults = await checked(steps, [new | {"id": step.id, "needs": []}], self.tools, results, self.effects)
        if faults:
            raise error
        # Whether it would repeat another step's write is known only when all have ended, and the rest is planned.
        shared = any(it.tool == mended[0].tool and it is not step for it in plan if it.tool)
        if shared and (await steps.foresee(mended[0].tool, None))["writes"]:
            raise error
        if self.how.approve:
            why = f"A step of the approved plan failed: {error} Approve this in its place, or reject it."
            said = await steps.confirm("step", plain(mended[0]), why=why, by=self.how.approve)
            mended, faults = await checked(steps, [said.args | {"id": step.id}], self.tools, results, self.effects)
            if not said:
                raise StepError(f"{error} Another way was rejected. {said.why}".strip(), rejected=True)
            if faults:
                raise error
        return mended[0]


async def _run(steps: Steps, step: Step, results: Json, effects: dict[str, Json], spent: dict[str, Json]) -> Json:
    """Notes what it does in `effects`. A call that is among the `spent` gives its old result."""
    if not step.tool:
        data = {id: results[id] for id in step.needs}
        return await steps.think(step.about, data=data, name="step")
    if any(results.get(id) == _RECORDED for id in step.references(results)):
        return _RECORDED
    seen = await steps.foresee(step.tool, args := filled(step.args, results))
    if (key := deed(step.tool, seen["args"])) in spent:
        return spent[key]
    result = await steps.call(step.tool, **args)
    result = _RECORDED if seen["level"] == "decide" and result is None else result
    if steps.effects or result == _RECORDED:
        effects[key] = result
    return result


def _number(value: Json) -> int:
    return int(value) if str(value).isdecimal() and len(str(value)) < 3 else 0
