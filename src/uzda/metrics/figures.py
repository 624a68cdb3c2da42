"""Tasks, grouped and added up. docs/metrics.md defines each figure."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from math import ceil, inf
from operator import attrgetter
from pathlib import Path
from typing import Literal, TypeAlias, get_args

from msgspec import Struct, msgpack

from uzda.journal.store import open_store
from uzda.metrics.tasks import EDITION, Task, tasks_of
from uzda.types import UsageError, suggest

Key: TypeAlias = Literal["agent", "version", "day", "week", "month"]
_PERIODS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m"}
_decode = msgpack.Decoder(list[Task]).decode


class Stats(Struct, kw_only=True):
    """The figures of one group. Times are in seconds, and whatever has no denominator is None."""

    group: dict[str, str]
    tasks: int
    ended: int
    solved: int
    success: float | None
    partial_progress: float | None
    recovery: float | None
    valid_format: float | None
    calls: int
    calls_valid: float | None
    calls_allowed: float | None
    calls_succeeded: float | None
    handed_over: float | None
    approvals: int
    approved: float | None
    wait_p50: float | None
    wait_p95: float | None
    guards: dict[str, dict[str, int]]
    unsupported_claims: float | None
    latency_p50: float | None
    latency_p95: float | None
    latency_p99: float | None
    tokens_per_solved: float | None
    cost_per_solved: Decimal | None
    unpriced_replies: int
    coordination_tokens: float | None
    coordination_replies: float | None
    ratings: int
    rating: float | None


async def stats(
    *,
    agent: str | None = None,
    since: date | None = None,
    until: date | None = None,
    by: Sequence[Key] | Key = "agent",
    store: str | Path | None = None,
) -> list[Stats]:
    """Of the tasks that began from `since` and before `until`, in local time. With `by=()` all are one group."""
    keys = [by] if isinstance(by, str) else [*dict.fromkeys(by)]
    if unknown := [it for it in keys if it not in get_args(Key)]:
        raise UsageError(f"Tasks cannot be grouped by '{unknown[0]}'. {suggest(unknown[0], get_args(Key))}")
    start, end = _moment(since, -inf), _moment(until, inf)
    if start >= end:
        raise UsageError("`since` must be before `until`, which is itself left out.")

    @cache
    def group(agent: str, version: str, quarter: float) -> tuple[str, ...]:
        """In every time zone, a day begins on a quarter of an hour."""
        known, when = {"agent": agent, "version": version}, datetime.fromtimestamp(quarter * 900)
        return tuple(known[key] if key in known else when.strftime(_PERIODS[key]) for key in keys)

    groups: defaultdict[tuple[str, ...], list[Task]] = defaultdict(list)
    for block in await open_store(store).tallies(_tally, EDITION):
        for task in _decode(block):
            if start <= task.at < end and agent in (None, task.agent):
                groups[group(task.agent, task.version, task.at // 900)].append(task)
    # A digest has no order, so versions come in the order of their first use.
    at = keys.index("version") if "version" in keys else len(keys)
    born = {names[at : at + 1]: number for number, names in reversed([*enumerate(groups)])}
    order = sorted(groups, key=lambda names: (names[:at], born[names[at : at + 1]], names))
    return [_figures(dict(zip(keys, names, strict=True)), groups[names]) for names in order]


def _tally(runs: Iterable[bytes]) -> bytes:
    return msgpack.encode([task for run in runs for task in tasks_of(run)])


def _moment(when: date | None, default: float) -> float:
    if when is None:
        return default
    if not isinstance(when, date):
        raise UsageError(f"`since` and `until` take a date or a datetime, not {when!r}.")
    try:
        return (when if isinstance(when, datetime) else datetime(when.year, when.month, when.day)).timestamp()
    except (ValueError, OverflowError):  # the calendar's first day, or its last
        return -inf if when.year == 1 else inf


def _figures(group: dict[str, str], tasks: list[Task]) -> Stats:
    @cache
    def total(name: str) -> int:
        return sum(map(attrgetter(name), tasks))

    ended = [it for it in tasks if it.status not in ("running", "waiting")]
    unsolved, troubled = [it for it in ended if it.status != "done"], [it for it in ended if it.errors]
    solved, valid = len(ended) - len(unsolved), total("calls") - total("miscalled")
    waits, seconds = sorted(wait for it in tasks for wait in it.waits), sorted(it.seconds for it in ended)
    costs, ratings = [it.cost for it in ended if it.cost is not None], [it.rating for it in tasks if it.rating]
    guards: dict[str, dict[str, int]] = {}
    for (guard, verdict), count in sorted(Counter(pair for it in tasks for pair in it.verdicts).items()):
        guards.setdefault(guard, {})[verdict] = count
    return Stats(
        group=group,
        tasks=len(tasks),
        ended=len(ended),
        solved=solved,
        success=_share(solved, len(ended)),
        partial_progress=_share(sum(it.done > 0 for it in unsolved), len(unsolved)),
        recovery=_share(sum(it.status == "done" for it in troubled), len(troubled)),
        valid_format=_share(total("answers") - total("misshapen"), total("answers")),
        calls=total("calls"),
        calls_valid=_share(valid, total("calls")),
        calls_allowed=_share(valid - total("refused"), valid),
        calls_succeeded=_share(total("done"), total("done") + total("failed")),
        handed_over=_share(sum(it.handovers > 0 for it in tasks), len(tasks)),
        approvals=total("approvals"),
        approved=_share(total("approved"), len(waits)),
        wait_p50=_percentile(waits, 50),
        wait_p95=_percentile(waits, 95),
        guards=guards,
        unsupported_claims=_share(total("unsupported"), total("checked")),
        latency_p50=_percentile(seconds, 50),
        latency_p95=_percentile(seconds, 95),
        latency_p99=_percentile(seconds, 99),
        tokens_per_solved=_share(sum(it.tokens for it in ended), solved),
        cost_per_solved=Decimal(f"{sum(costs) / solved:.8f}") if costs and solved else None,
        unpriced_replies=sum(it.unpriced for it in ended),
        coordination_tokens=_share(total("coordinating_tokens"), total("tokens")),
        coordination_replies=_share(total("coordinating"), total("replies")),
        ratings=len(ratings),
        rating=_share(sum(ratings), len(ratings)),
    )


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _percentile(ordered: list[float], percent: int) -> float | None:
    """By nearest rank, so it is always a time that was seen."""
    return round(ordered[ceil(len(ordered) * percent / 100) - 1], 3) if ordered else None
