"""Runs as OpenTelemetry traces: live, through `watch=`, or from the store, by OTLP."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from uzda.binding import TEAM
from uzda.data import decode
from uzda.journal.events import Answered, Cancelled, Delta, Ended, Event, Rated, Started
from uzda.journal.journal import read
from uzda.journal.store import open_store
from uzda.types import Json, UsageError, UzdaError

try:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import ReadableSpan, TracerProvider, export, sampling
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
    from opentelemetry.trace import TracerProvider as AnyProvider
    from opentelemetry.trace import get_tracer
except ImportError:
    raise UsageError("Traces need OpenTelemetry. Install it with: pip install 'uzda[otel]'") from None

from uzda.metrics.spans import Stretch, Subject

if TYPE_CHECKING:
    from uzda.agent import Agent

_BATCH = 256


class Tracing:
    """A `watch=`. One serves any number of runs at once, and keeps nothing of a run that has stopped."""

    def __init__(self, subject: Subject, provider: AnyProvider | None) -> None:
        self.subject, self.tracer = subject, get_tracer("uzda", tracer_provider=provider)
        self.working: dict[str, Stretch] = {}

    def __call__(self, event: Event) -> None:
        if isinstance(event, Delta | Answered | Cancelled | Rated):  # no work, and they may come at any time
            return
        if event.run not in self.working:
            subject = replace(self.subject, version=event.contract) if isinstance(event, Started) else self.subject
            self.working[event.run] = Stretch(self.tracer, subject, event)
        self.working[event.run].take(event)
        if isinstance(event, Ended):
            del self.working[event.run]


def traced(agent: "Agent", provider: AnyProvider | None = None) -> Tracing:
    """A `watch=` for `agent`'s runs, on `provider` or else on the program's global one."""
    binding, models = agent.binding, agent.binding.terms.contract.model
    named = binding.model or os.environ.get("UZDA_MODEL") or (models[0].name if models else None)
    # No version: a run that is resumed keeps the one that it began with, which may not be this agent's.
    return Tracing(Subject(agent.name, None, named if isinstance(named, str) else None, {*binding.team}), provider)


async def send(run: str, *, store: str | Path | None = None) -> int:
    """Sends a stored run to the endpoint that the standard variables name. Gives the number of spans."""
    if not _setting("ENDPOINT"):  # the SDK would fall back on a port of this machine
        raise UsageError("Set OTEL_EXPORTER_OTLP_ENDPOINT to the address of your collector's OTLP/HTTP receiver.")
    if _setting("PROTOCOL") not in ("", "http/protobuf"):
        raise UsageError("Only OTLP over HTTP is sent. Set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf, or unset it.")
    ledger = await read(opened := open_store(store), run)
    started, contract = ledger.started, decode(await opened.contract(ledger.started.contract))
    team = {started.agent, *contract.get(TEAM, ())}
    subject = Subject(started.agent, started.contract, started.model or _first(contract.get("model")), team)
    resource = Resource.create()
    if str(resource.attributes["service.name"]).startswith("unknown_service"):
        resource = resource.merge(Resource({"service.name": started.agent}))
    provider = TracerProvider(sampling.ALWAYS_ON, resource, shutdown_on_exit=False)
    provider.add_span_processor(export.SimpleSpanProcessor(made := InMemorySpanExporter()))
    tracing = Tracing(subject, provider)
    for event in ledger.events[started.fork.events if started.fork else 0 :]:
        tracing(event)
    for stretch in tracing.working.values():  # it is at work, or its process has died
        stretch.end(stretch.last[""], "running")
    await asyncio.to_thread(_export, spans := made.get_finished_spans())
    return len(spans)


def _setting(name: str) -> str:
    return (os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.getenv(f"OTEL_EXPORTER_OTLP_{name}", "")).strip()


def _first(model: Json) -> str | None:
    """The name in a contract's `model`, as it was written: a name, a mapping or a chain."""
    model = model[0] if model and isinstance(model, list) else model
    return (model["name"] if isinstance(model, dict) else model) or None


def _export(spans: Sequence[ReadableSpan]) -> None:
    exporter = OTLPSpanExporter()
    try:
        for sent in range(0, len(spans), _BATCH):
            if exporter.export(spans[sent : sent + _BATCH]) is not export.SpanExportResult.SUCCESS:
                raise UzdaError(f"The collector took {sent} of {len(spans)} spans. Check OTEL_EXPORTER_OTLP_ENDPOINT.")
    finally:
        exporter.shutdown()  # type: ignore[no-untyped-call]
