"""One stretch of a run's work, from a message or a resumption to the next stop, as spans in GenAI conventions."""

import os
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import accumulate

from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer, set_span_in_context

from uzda.data import as_text
from uzda.journal.events import Asked, Checked, Doubted, Ended, Event, Judged, Replied, Resumed, Said, Settled
from uzda.metrics.tasks import NO_SUCH_TOOL
from uzda.types import Json

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_PROVIDERS = {"responses": "openai", "azure": "azure.ai.openai", "gemini": "gcp.gemini"}


@dataclass(frozen=True, slots=True)
class Subject:
    """What the events of a resumed run do not say again. `team` names the agents that it may call."""

    agent: str
    version: str | None
    model: str | None
    team: Collection[str]


class Stretch:
    """Events tell of what has happened, so spans get their times from them and not from the clock."""

    def __init__(self, tracer: Tracer, subject: Subject, first: Event) -> None:
        self.tracer, self.subject, self.run = tracer, subject, first.run
        self.content = os.environ.get(CAPTURE, "").strip().lower() in ("true", "span_only", "span_and_event")
        self.open: dict[str, Span] = {}
        """By the step that each covers. The run's own is ""."""
        self.last = {"": first.at}
        """When something last happened within each step."""
        self.ids: dict[str, str] = {}
        self.used: Counter[str] = Counter()
        self._agent("", subject.agent, first.at, {"gen_ai.agent.version": subject.version, **self._model()})

    def take(self, event: Event) -> None:
        step, at = event.step, event.at
        scopes = ["", *accumulate(step.split("/"), "{}/{}".format)]
        self._enter(scopes[:-1], at)
        match event:
            case Said():
                self._show(self.open[""], "gen_ai.input.messages", [{"role": "user", "parts": _text(event.text)}])
            case Resumed():  # a model has been loaded, or a crash is over
                self.last.clear()
            case Replied():
                self._chat(event, next(self.last[it] for it in reversed(scopes) if it in self.last))
            case Judged():
                invented = event.rule in NO_SUCH_TOOL and not self.content  # such a name is free text
                span = self._tool(step, "unknown" if invented else event.tool, at)
                span.set_attributes({"uzda.gate.level": event.level, "uzda.gate.rule": event.rule})
                span.set_attribute("gen_ai.agent.name", event.agent or self.subject.agent)
                self._show(span, "gen_ai.tool.call.arguments", event.args)
            case Settled():
                (span := self._tool(step, event.tool, at)).set_attribute("uzda.outcome", event.outcome)
                self._show(span, "gen_ai.tool.call.result", event.result)
                self._close(step, at, None if event.outcome in ("done", "decided") else event.outcome)
            case Checked(about="guard"):
                for it in event.value["verdicts"]:
                    self._note(event, "guard", name=it["guard"], verdict=it["verdict"], at=event.value["at"])
            case Checked(about="handoff"):
                self._note(event, "handoff", to=event.value["agent"])
            case Asked():
                self._note(event, "request", kind=event.request.kind)
            case Doubted():
                self._note(event, "doubt")
            case Ended():
                if event.status == "done":
                    self._show(self.open[""], "gen_ai.output.messages", _answer(_text(event.output), "stop"))
                self.end(at, event.status)
        self.last |= dict.fromkeys(scopes, at)

    def end(self, at: float, status: str) -> None:
        """Calls that are still open end too, as a run may wait for days, and go on in another process."""
        self.open[""].set_attributes(self.used)
        for span in self.open.values():
            span.set_attribute("uzda.status", status)
        self._close("", at, status if status in ("failed", "stopped") else None)

    def _enter(self, scopes: list[str], at: float) -> None:
        """A sub-agent's steps lie under its call's, and bear its name. After a wait, the call is not judged again."""
        for scope in scopes:
            call, _, part = scope.rpartition("/")
            if call and scope not in self.open and part in self.subject.team:
                self._tool(call, part, at := self.last.get(call, self.last.get("", at)))
                self._agent(scope, part, at, {})

    def _agent(self, step: str, name: str, at: float, more: Json) -> None:
        self.open[step] = self._start(step, "invoke_agent", name, at, {"gen_ai.agent.name": name, **more})

    def _tool(self, step: str, name: str, at: float) -> Span:
        if step not in self.open:
            facts = {
                "gen_ai.tool.name": name,
                "gen_ai.tool.type": "function",
                "gen_ai.tool.call.id": self.ids.get(step),
            }
            self.open[step] = self._start(step, "execute_tool", name, at, facts)
        return self.open[step]

    def _chat(self, event: Replied, since: float) -> None:
        reply, usage = event.reply, event.reply.usage
        self.ids |= {f"{event.step}/{number}": it.id for number, it in enumerate(reply.calls)}
        used = {"gen_ai.usage.input_tokens": usage.input_tokens, "gen_ai.usage.output_tokens": usage.output_tokens}
        self.used.update(used)
        reason = "length" if reply.cut else "tool_call" if reply.calls else "stop"
        # A reply does not record its model, and a node, a judge or a sub-agent may have its own.
        facts: Json = self._model(known=bool(re.fullmatch(r"\d+/\d+", event.step))) | {
            **used,
            "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens or None,
            "gen_ai.usage.cache_creation.input_tokens": usage.cache_write_tokens or None,
            "gen_ai.response.finish_reasons": [reason],
            "uzda.cost": None if usage.cost is None else float(usage.cost),
        }
        span = self._start(event.step, "chat", facts["gen_ai.request.model"] or "", since, facts)
        calls = [{"type": "tool_call", "id": it.id, "name": it.name, "arguments": it.args} for it in reply.calls]
        self._show(span, "gen_ai.output.messages", _answer(_text(reply.text) + calls, reason))
        span.end(_nanos(event.at))

    def _model(self, *, known: bool = True) -> dict[str, Json]:
        provider, _, name = (self.subject.model if known and self.subject.model else "unknown").partition(":")
        return {"gen_ai.provider.name": _PROVIDERS.get(provider, provider), "gen_ai.request.model": name or None}

    def _start(self, step: str, operation: str, name: str, at: float, facts: Json) -> Span:
        facts |= {"gen_ai.operation.name": operation, "gen_ai.conversation.id": self.run, "uzda.step": step or None}
        return self.tracer.start_span(
            f"{operation} {name}".strip(),
            set_span_in_context(self._around(step)) if self.open else None,  # None is the program's current span
            SpanKind.CLIENT if operation == "chat" else SpanKind.INTERNAL,
            {key: it for key, it in facts.items() if it is not None and it != ""},
            start_time=_nanos(at),
        )

    def _around(self, step: str) -> Span:
        while step not in self.open:
            step = step.rpartition("/")[0]
        return self.open[step]

    def _note(self, event: Event, what: str, /, **facts: str) -> None:
        named = {f"uzda.{what}.{key}": it for key, it in facts.items()} | {"uzda.step": event.step}
        self._around(event.step).add_event(f"uzda.{what}", named, _nanos(event.at))

    def _show(self, span: Span, key: str, value: Json) -> None:
        """The one way by which content reaches a span."""
        if self.content and value is not None:
            span.set_attribute(key, as_text(value))

    def _close(self, step: str, at: float, error: str | None) -> None:
        """With all that is open within it. The reason for an error may quote anything, so only its kind is told."""
        for inner in [it for it in reversed(self.open) if not step or f"{it}/".startswith(f"{step}/")]:
            span = self.open.pop(inner)
            if error:
                span.set_attribute("error.type", error)
                span.set_status(StatusCode.ERROR)
            span.end(_nanos(at))


def _nanos(at: float) -> int:
    return int(at * 1e9)


def _text(value: Json) -> list[Json]:
    return [] if value in (None, "") else [{"type": "text", "content": as_text(value)}]


def _answer(parts: list[Json], reason: str) -> Json:
    return [{"role": "assistant", "parts": parts, "finish_reason": reason}]
