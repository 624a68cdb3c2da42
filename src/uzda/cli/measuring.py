"""The commands that tell how agents do: figures, ratings and traces."""

import sys
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any

import typer

from uzda.cli.output import AsJson, date_option, out
from uzda.terminal.asking import wait_for
from uzda.terminal.text import write

_Key = StrEnum("_Key", ["agent", "version", "day", "week", "month"])


def stats(
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="Only this agent's tasks.")] = None,
    since: Annotated[datetime | None, date_option("From this local date or time.")] = None,
    until: Annotated[datetime | None, date_option("Before this local date or time.")] = None,
    by: Annotated[list[_Key] | None, typer.Option(help="How to group tasks; may be repeated. Default: agent.")] = None,
    json: AsJson = False,
) -> None:
    """Print success, errors, waiting, latency, cost and ratings, from the journal."""
    from uzda import metrics
    from uzda.metrics.table import table

    keys: Any = [it.value for it in by] if by else "agent"
    found = wait_for(metrics.stats(agent=agent, since=since, until=until, by=keys))
    if json:
        return out.value(found)
    return write(table(found), to=sys.stdout) if found else write(("There are no such tasks.", "dim"))


def rate(
    run: str,
    score: Annotated[int, typer.Argument(help="From 1 to 5.")],
    by: Annotated[str | None, typer.Option("--as", metavar="USER", help="The run's user. Default: the owner.")] = None,
    json: AsJson = False,
) -> None:
    """Rate a run. The latest rating counts."""
    from uzda import metrics

    wait_for(metrics.rate(run, score, by=by))
    return out.value({"run": run, "score": score}) if json else write(f"Run {run} is rated {score}.", to=sys.stdout)


def trace(run: str, json: AsJson = False) -> None:
    """Send a stored run as OpenTelemetry spans to OTEL_EXPORTER_OTLP_ENDPOINT."""
    from uzda.metrics.tracing import send

    count = wait_for(send(run))
    return out.value({"run": run, "spans": count}) if json else write(f"Spans sent: {count}.", to=sys.stdout)


COMMANDS = (stats, rate, trace)
