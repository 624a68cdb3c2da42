"""Runs an agent's cases, several at a time, in a scratch store."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from msgspec import Struct

from uzda.agent import Agent
from uzda.binding.cast import Cast
from uzda.contract.model import ModelChoice
from uzda.evals.ablation import ablations
from uzda.evals.cases import Case
from uzda.evals.drills import DRILLS, Fault, Injection, drills_of
from uzda.evals.expecting import breaches, failures
from uzda.evals.loading import load_cases
from uzda.evals.playing import Played, play, world
from uzda.evals.report import Outcome, Report, compare, summarise, wilson
from uzda.evals.scratch import Scratch, trial
from uzda.evals.stage import Stage, StagedAgent, Twist
from uzda.evals.voices import STALE, Aide, Tape
from uzda.models import resolve
from uzda.models.base import Model
from uzda.run.run import trace
from uzda.types import UsageError, UzdaError, suggest

Progress = Callable[[int, int], None]
"""Takes how many trials are done, and of how many so far known."""
Location = str | Path
_UNTWISTED = Twist()


class Job(NamedTuple):
    case: Case
    repeat: int
    twist: Twist = _UNTWISTED
    usual: "tuple[Played, Stage] | None" = None
    """For a drill: how the case went without it."""


class Suite:
    """`live` passes over scripts and the recording, as what is asked is what a real model does."""

    def __init__(
        self,
        folder: Path,
        agent: Location,
        *,
        cases: Location | None = None,
        model: Model | str | None = None,
        judge: Model | str | None = None,
        only: Sequence[str] = (),
        live: bool = False,
        record: bool = False,
        progress: Progress | None = None,
    ) -> None:
        self.folder, self.progress = folder, progress
        self.store = Scratch.apart(folder / "store", [None])
        self.agent = Agent.load(agent, model=model, store=self.store)  # type: ignore[arg-type]
        beside = (self.agent.binding.source.path or Path()).with_name("cases.yaml")
        self.loaded = load_cases(Path(cases or beside), self.agent.binding)
        listed = self.loaded.cases.cases
        self.cases = [it for it in listed if not only or any(part.casefold() in it.name.casefold() for part in only)]
        if not self.cases:
            raise UsageError(f"No case's name has '{only[0]}'. {suggest(only[0], (it.name for it in listed))}")
        self._places = {it.name: self.loaded.where(("cases", i)).partition(": ")[0] for i, it in enumerate(listed)}
        self.live, tape = live or model is not None, self.loaded.path.with_suffix(".recording.json")
        self.tape = Tape(tape if record or (tape.exists() and not self.live) else None, record=record)
        self._judge = judge or self.loaded.cases.judge
        self.aide = Aide(self.judge, self.tape)
        self._numbers, self._done, self._known = count(1), 0, 0
        self.kept: dict[str, tuple[Played, Stage]] = {}

    def judge(self) -> Model:
        if isinstance(self._judge, str):
            self._judge = resolve([ModelChoice(name=self._judge)])
        return self._judge or Cast(self.agent.binding).model("", (), False)

    async def run(self, jobs: Sequence[Job]) -> list[Outcome]:
        outcomes: list[Any] = [None] * len(jobs)
        ahead, self._known = enumerate(jobs), self._known + len(jobs)

        async def work() -> None:
            for number, job in ahead:
                outcomes[number] = await self._try(job)
                self._done += 1
                if self.progress:
                    self.progress(self._done, self._known)

        async with asyncio.TaskGroup() as group:
            for _ in range(min(self.loaded.cases.parallel, len(jobs))):
                group.create_task(work())
        return outcomes

    def jobs(self, repeat: int, twist: Twist = _UNTWISTED) -> list[Job]:
        return [Job(case, number, twist) for case in self.cases for number in range(repeat)]

    async def _try(self, job: Job) -> Outcome:
        case, began = job.case, time.perf_counter()
        trial.set(next(self._numbers))
        outcome = Outcome(case.name, self._places[case.name], job.repeat, job.twist.name)
        key = f"{case.name} #{job.repeat + 1}" if job.repeat else case.name
        tape = self.tape if self.tape.playing or not job.usual else Tape(None, record=False)
        scripted = case.script is not None and not self.live
        stage = Stage(case, key, self.loaded.cases.world.tools, tape, job.twist, scripted)
        try:
            async with world(self.loaded.setup, stage, self.folder) as final:
                played = await play(StagedAgent.of(self.agent, stage), stage, Aide(self.judge, tape))
            (played.state,), result = final, played.result
            outcome.status, outcome.events, outcome.seconds = result.status, result.events, time.perf_counter() - began
            outcome.steps, outcome.cost = result.usage.steps, result.usage.cost
            outcome.tokens = result.usage.input_tokens + result.usage.output_tokens
            if isinstance(job.twist, Fault | Injection) and job.usual:
                outcome.failures += breaches(case.expect, played)
                for fails, finding in job.twist.findings(stage, played, *job.usual):
                    (outcome.failures if fails else outcome.notes).append(finding)
            else:
                outcome.failures += [it async for it in failures(case.expect, played, self.aide, key)]
                if outcome.passed:
                    self.kept.setdefault(case.name, (played, stage))
        except UzdaError as error:
            (outcome.notes if job.usual and STALE in str(error) else outcome.failures).append(str(error))
        except Exception as error:  # of the world's own code
            outcome.failures.append(f"The case could not be played: {trace(error)}")
        return outcome


@contextmanager
def open_suite(agent: Location, **options: Any) -> Iterator[Suite]:
    with TemporaryDirectory(prefix="uzda-eval-", ignore_cleanup_errors=True) as folder:
        yield Suite(Path(folder), agent, **options)


async def evaluate(
    agent: Location,
    *,
    repeat: int = 1,
    drills: Sequence[str] = (),
    against: Location | None = None,
    against_model: Model | str | None = None,
    ablate: bool = False,
    **options: Any,
) -> Report:
    """Takes `cases`, `model`, `judge`, `only`, `live`, `record` and `progress` too."""
    kinds = [*DRILLS] if "all" in drills else [*drills]
    if wrong := [it for it in kinds if it not in DRILLS]:
        raise UsageError(f"Unknown drill '{wrong[0]}'. {suggest(wrong[0], [*DRILLS, 'all'])}")
    if not 1 <= repeat <= 100:
        raise UsageError("A case is repeated from 1 to 100 times.")
    if (ablate or against_model) and options.get("record"):
        raise UsageError("Record by itself, and not with an ablation or another model.")
    options["live"] = options.get("live") or ablate or against_model is not None
    with open_suite(agent, **options) as suite:
        outcomes = await suite.run(suite.jobs(repeat))
        suite.tape.save()
        _check_fresh(outcomes if against or repeat > 1 else [])
        report, terms = Report(suite.agent.name, summarise(outcomes), outcomes), suite.agent.binding.terms
        passed = [(case, usual) for case in suite.cases if (usual := suite.kept.get(case.name))]
        report.drills = await suite.run(
            [Job(case, 0, twist, usual) for case, usual in passed for twist in drills_of(kinds, terms, usual[0])]
        )
        talks = any(len(it.say) > 1 or it.persona for it in suite.cases)
        for name, twist in ablations(terms, conversations=talks) if ablate else ():
            report.comparisons.append(compare(name, outcomes, await suite.run(suite.jobs(repeat, twist))))
        if against or against_model:
            changes = {"cases": suite.loaded.path, "record": False, "model": against_model or options.get("model")}
            changes |= {"judge": suite.judge() if against_model else options.get("judge")}  # one judge for both
            with open_suite(against or agent, **options | changes) as other:
                name = " with ".join(str(it) for it in (against, against_model) if it)
                _check_fresh(theirs := await other.run(other.jobs(repeat)))
                report.comparisons.append(compare(name, outcomes, theirs))
    return report


def _check_fresh(outcomes: list[Outcome]) -> None:
    """Statistics would take a gap in the recording for a fault of the agent."""
    if stale := next((it for it in outcomes if STALE in str(it.failures)), None):
        raise UsageError(f"The recording has no replies for '{stale.case}' as it is played here. Add --live.")


class Agreement(Struct):
    """Of the judge with the given labels. `kappa` is Cohen's: 0 is chance, and None means that it cannot be told."""

    labels: int
    rate: float
    low: float
    high: float
    kappa: float | None
    differs: list[str]


async def agreement(agent: Location, **options: Any) -> Agreement:
    with open_suite(agent, **options) as suite:
        if not (labels := suite.loaded.cases.labels):
            raise UsageError(f"{suite.loaded.path} has no `labels`.")
        said = [(await suite.aide.meets("(labels)", str(i), it.rubric, it.text))[0] for i, it in enumerate(labels)]
        suite.tape.save()
        differs = [suite.loaded.where(("labels", i)) for i, it in enumerate(labels) if it.passes != said[i]]
    count = len(labels)
    rate, ours, theirs = 1 - len(differs) / count, sum(said) / count, sum(it.passes for it in labels) / count
    chance = ours * theirs + (1 - ours) * (1 - theirs)
    kappa = (rate - chance) / (1 - chance) if chance < 1 else None
    return Agreement(count, rate, *wilson(rate, count), kappa, differs)
