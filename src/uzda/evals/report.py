"""What an eval found, and the statistics of it. The unit is the case, as repeats of one case are not independent."""

import random
from collections import defaultdict
from decimal import Decimal
from math import comb, sqrt
from statistics import fmean

from msgspec import Struct
from msgspec.structs import asdict

from uzda.data import plain
from uzda.journal.events import Event
from uzda.types import Json

_Z = 1.959964
_DRAWS = 5000


class Outcome(Struct):
    """One trial of a case. `notes` are a drill's findings that are no failures."""

    case: str
    where: str
    repeat: int
    drill: str = ""
    failures: list[str] = []
    notes: list[str] = []
    status: str = "failed"
    seconds: float = 0
    steps: int = 0
    tokens: int = 0
    cost: Decimal | None = None
    events: list[Event] = []

    @property
    def passed(self) -> bool:
        return not self.failures


class Summary(Struct):
    """`low` and `high` bound the rate with 95% confidence. `pass_k[i]` is the chance that i + 1 tries all pass."""

    cases: int
    rate: float
    low: float
    high: float
    pass_k: list[float]


class Comparison(Struct):
    """Of `name` with the agent as it is, case by case."""

    name: str
    rate: float
    difference: float
    low: float
    high: float
    p: float
    noise: bool
    gained: list[str]
    lost: list[str]


class Report(Struct):
    agent: str
    summary: Summary
    outcomes: list[Outcome]
    drills: list[Outcome] = []
    comparisons: list[Comparison] = []

    @property
    def passed(self) -> bool:
        return all(it.passed for it in (*self.outcomes, *self.drills))

    def as_json(self) -> Json:
        def told(it: Outcome) -> Json:
            return {name: getattr(it, name) for name in (*it.__struct_fields__[:-1], "passed")}

        lists = {"outcomes": [*map(told, self.outcomes)], "drills": [*map(told, self.drills)]}
        return plain({"agent": self.agent, "passed": self.passed} | asdict(self) | lists)


def by_case(outcomes: list[Outcome]) -> dict[str, list[bool]]:
    tries: defaultdict[str, list[bool]] = defaultdict(list)
    for it in outcomes:
        tries[it.case].append(it.passed)
    return tries


def wilson(rate: float, count: int) -> tuple[float, float]:
    middle, spread = rate + _Z**2 / (2 * count), _Z * sqrt(rate * (1 - rate) / count + _Z**2 / (4 * count**2))
    return max((middle - spread) / (1 + _Z**2 / count), 0), min((middle + spread) / (1 + _Z**2 / count), 1)


def summarise(outcomes: list[Outcome]) -> Summary:
    tries = [*by_case(outcomes).values()]
    pass_k = [fmean(comb(sum(it), k) / comb(len(it), k) for it in tries) for k in range(1, len(tries[0]) + 1)]
    return Summary(len(tries), pass_k[0], *wilson(pass_k[0], len(tries)), pass_k)


def compare(name: str, usual: list[Outcome], other: list[Outcome]) -> Comparison:
    """A two-sided test by flipping the signs of the cases' differences, and a bootstrap interval."""
    before, after = by_case(usual), by_case(other)
    changes = {case: sum(after[case]) - sum(tries) for case, tries in before.items()}
    sums = {0: 1.0}
    for change in filter(None, changes.values()):
        flipped: defaultdict[int, float] = defaultdict(float)
        for total, chance in sums.items():
            flipped[total + change] += chance / 2
            flipped[total - change] += chance / 2
        sums = flipped
    p = min(sum(chance for total, chance in sums.items() if abs(total) >= abs(sum(changes.values()))), 1)
    dice, listed, trials = random.Random(0), [*changes.values()], len(usual)
    drawn = sorted(sum(dice.choices(listed, k=len(listed))) / trials for _ in range(_DRAWS))
    gained, lost = ([case for case, it in changes.items() if it * sign > 0] for sign in (1, -1))
    low, high = drawn[_DRAWS // 40], drawn[-_DRAWS // 40 - 1]
    return Comparison(name, summarise(other).rate, sum(listed) / trials, low, high, p, p > 0.05, gained, lost)
