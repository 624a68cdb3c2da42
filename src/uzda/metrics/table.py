"""Figures for a terminal: a row for each, and a column for each group, as many side by side as fit."""

from collections.abc import Callable, Sequence
from typing import Any

from uzda.metrics.figures import Stats

WIDTH = 80


def _time(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60), ("s", 1)):
        if seconds >= size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds * 1000:.0f} ms"


_COUNT, _SHARE = "{:,.0f}".format, "{:.1%}".format
_ROWS: dict[str, Callable[[Any], str]] = {
    **dict.fromkeys(("tasks", "ended", "solved"), _COUNT),
    **dict.fromkeys(("success", "partial_progress", "recovery", "valid_format", "unsupported_claims"), _SHARE),
    "calls": _COUNT,
    **dict.fromkeys(("calls_valid", "calls_allowed", "calls_succeeded", "handed_over"), _SHARE),
    "approvals": _COUNT,
    "approved": _SHARE,
    **dict.fromkeys(("wait_p50", "wait_p95", "latency_p50", "latency_p95", "latency_p99"), _time),
    "tokens_per_solved": _COUNT,
    "cost_per_solved": "{:,.5f}".format,
    "unpriced_replies": _COUNT,
    **dict.fromkeys(("coordination_tokens", "coordination_replies"), _SHARE),
    "ratings": _COUNT,
    "rating": "{:.2f}".format,
}


def table(groups: Sequence[Stats]) -> str:
    verdicts = sorted({(guard, verdict) for it in groups for guard, seen in it.guards.items() for verdict in seen})
    labels = [*groups[0].group, "", *(name.replace("_", " ") for name in _ROWS)]
    labels += [f"guard {guard}: {verdict}" for guard, verdict in verdicts]
    margin = [it.ljust(max(map(len, labels))) for it in labels]
    pages: list[list[str]] = []
    for it in groups:
        cells = [*(name[:12] if key == "version" else name for key, name in it.group.items()), ""]
        cells += ["-" if (value := getattr(it, name)) is None else show(value) for name, show in _ROWS.items()]
        cells += [_COUNT(it.guards.get(guard, {}).get(verdict, 0)) for guard, verdict in verdicts]
        width = max(map(len, cells)) + 2
        if not pages or len(pages[-1][0]) + width > WIDTH:
            pages.append(margin)
        pages[-1] = [line + cell.rjust(width) for line, cell in zip(pages[-1], cells, strict=True)]
    return "\n\n".join("\n".join(line.rstrip() for line in page) for page in pages)
