"""Beliefs, desires and intentions: commit to the most important goal, and think again when things change."""

from collections import Counter, defaultdict
from typing import Any

from uzda.contract.patterns import Goal, Goals
from uzda.patterns.methods import act
from uzda.patterns.steps import Steps
from uzda.types import Json, StepError


async def pursue(steps: Steps, goals: Any) -> dict[str, str]:
    """Works until no goal is wanted. Says of each whether it was `achieved`, `failed`, `dropped` or `not wanted`.

    Beliefs are the goals' conditions, checked on fresh look-ups before every step. A goal that gives way to a more
    important one goes on later from where it was.
    """
    listed = (goals if isinstance(goals, Goals) else Goals.of({"goals": goals})).goals
    fates, state = dict.fromkeys((it.name for it in listed), "not wanted"), defaultdict[str, dict[str, Json]](dict)
    taken: Counter[str] = Counter()
    over: set[str] = set()
    intention: Goal | None = None
    while True:
        beliefs = await steps.holds(*(it for goal in listed for it in (goal.when, goal.until)))
        wanted = []
        for goal, when, until in zip(listed, beliefs[::2], beliefs[1::2], strict=True):
            passes = taken[goal.name] // len(goal.steps)
            if goal.name in over:
                continue
            if until or (until is None and passes):
                fates[goal.name] = "achieved"
                over |= {goal.name} if taken[goal.name] else set()
            elif when is False:
                fates[goal.name] = "dropped" if taken[goal.name] else "not wanted"
            elif passes >= goal.tries:
                fates[goal.name] = "failed"
                over.add(goal.name)
            else:
                wanted.append(goal)
        if not wanted:
            return fates
        best = max(wanted, key=lambda goal: (goal.priority, goal is intention))  # an equal does not unseat it
        if best is not intention:
            await steps.note(f"Commits to the goal {best.name}.")
        intention = best
        try:
            await act(steps, best.steps[taken[best.name] % len(best.steps)], state[best.name])
            taken[best.name] += 1
        except StepError as error:
            await steps.note(f"The goal {best.name} failed. {error}")
            fates[best.name] = "failed"
            over.add(best.name)
