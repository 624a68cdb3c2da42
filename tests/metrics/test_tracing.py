import asyncio
import json
import os
import threading
from http.server import BaseHTTPRequestHandler

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes
from support import MockServer, agent, uzda

from uzda import Agent, ModelError
from uzda.metrics import rate
from uzda.metrics.spans import CAPTURE
from uzda.metrics.tracing import traced
from uzda.testing import call
from uzda.types import Reply, ToolCall, Usage

LOOK = Reply(calls=(ToolCall("c1", "get_order", {"order_id": "A-17"}),), usage=Usage(100, 10, 60))


@pytest.fixture(autouse=True)
def no_collector(monkeypatch):
    for name in [it for it in os.environ if it.startswith("OTEL_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def provider():
    made, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    made.add_span_processor(SimpleSpanProcessor(exporter))
    made.spans = exporter.get_finished_spans
    return made


def tree(spans, parent=None):
    below = sorted((it for it in spans if (it.parent and it.parent.span_id) == parent), key=lambda it: it.start_time)
    return [{it.name: inner} if (inner := tree(spans, it.context.span_id)) else it.name for it in below]


def everything(provider):
    return "".join(it.to_json() for it in provider.spans())


async def test_a_run_lies_within_the_programs_span(shop, provider):
    clerk = shop.agent(LOOK, call("refund", order_id="B-2", amount=5), Reply("Sorry.", usage=Usage(200, 5)))
    with provider.get_tracer("app").start_as_current_span("request"):
        result = await clerk.run("Kettle", user="c-1", watch=traced(clerk, provider))
    work = ["chat", "execute_tool get_order", "chat", "execute_tool refund", "chat"]
    assert tree(provider.spans()) == [{"request": [{"invoke_agent clerk": work}]}]
    chat, look, _, refund, _, root, _ = provider.spans()
    assert dict(look.attributes) == {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.conversation.id": result.run,
        "gen_ai.agent.name": "clerk",
        "gen_ai.tool.name": "get_order",
        "gen_ai.tool.type": "function",
        "gen_ai.tool.call.id": "c1",
        "uzda.step": "1/1/0",
        "uzda.gate.level": "analyse",
        "uzda.gate.rule": "get_order",
        "uzda.outcome": "done",
    }
    assert (chat.kind.name, chat.attributes["gen_ai.usage.cache_read.input_tokens"]) == ("CLIENT", 60)
    assert (refund.status.is_ok, refund.attributes["error.type"]) == (False, "refused")
    assert (root.status.is_ok, root.attributes["gen_ai.usage.input_tokens"]) == (True, 300)
    assert root.attributes["gen_ai.agent.version"] == clerk.binding.digest
    assert not any(word in everything(provider) for word in ("Kettle", "A-17", "c-1", "Sorry", "Not this"))


async def test_content_is_sent_when_asked_for_under_standard_names(shop, provider, monkeypatch):
    monkeypatch.setenv(CAPTURE, "SPAN_ONLY")
    clerk = shop.agent(LOOK, "Sorry.")
    await clerk.run("Kettle", watch=traced(clerk, provider))
    _, look, _, root = (it.attributes for it in provider.spans())
    assert json.loads(look["gen_ai.tool.call.arguments"]) == {"order_id": "A-17"}
    assert json.loads(look["gen_ai.tool.call.result"])["customer"] == "c-1"
    assert json.loads(root["gen_ai.input.messages"])[0]["parts"] == [{"type": "text", "content": "Kettle"}]
    assert json.loads(root["gen_ai.output.messages"])[0]["parts"] == [{"type": "text", "content": "Sorry."}]
    used = {key for it in provider.spans() for key in it.attributes if key.startswith("gen_ai.")}
    assert used <= {it for it in vars(gen_ai_attributes).values() if isinstance(it, str)}


async def test_a_guarded_run_tells_its_verdicts_and_keeps_its_veil(provider, monkeypatch):
    monkeypatch.setenv(CAPTURE, "true")
    clerk = agent("Write to ann@example.com.", guards={"personal_data": {"at": "answer", "action": "mask"}})
    await clerk.run("Hi", watch=traced(clerk, provider))
    (verdict,) = provider.spans()[-1].events
    assert [verdict.attributes[f"uzda.guard.{it}"] for it in ("name", "verdict")] == ["personal_data", "mask"]
    assert "Write to" in everything(provider) and "ann@" not in everything(provider)


async def test_a_sub_agent_is_nested_before_and_after_a_wait(shop, provider):
    helper = shop.agent(call("refund", order_id="A-17", amount=100), "Paid.", name="billing")
    boss = agent(call("billing", task="Pay."), "Done.", tools=[helper], authority={"billing": "act"})
    watch = traced(boss, provider)
    waiting = await boss.run("Hi", user="c-1", watch=watch)
    assert (await boss.approve(waiting.requests[0].id, watch=watch)).output == "Done."
    assert tree(provider.spans()) == [
        {
            "invoke_agent clerk": [
                "chat",
                {"execute_tool billing": [{"invoke_agent billing": ["chat", "execute_tool refund"]}]},
            ]
        },
        {
            "invoke_agent clerk": [
                {"execute_tool billing": [{"invoke_agent billing": ["execute_tool refund", "chat"]}]},
                "chat",
            ]
        },
    ]
    assert not watch.working


async def test_one_watcher_keeps_runs_apart_and_times_replies(provider):
    async def slow(_):
        await asyncio.sleep(0.05)
        return "Hi."

    clerk = agent(slow, slow, ModelError("Down for Ann."))
    watch = traced(clerk, provider)
    await asyncio.gather(clerk.run("Hi", watch=watch), clerk.run("Hi", watch=watch))
    await clerk.run("Hi", watch=watch)
    assert tree(provider.spans()) == [{"invoke_agent clerk": ["chat"]}] * 2 + ["invoke_agent clerk"]
    assert all(it.end_time - it.start_time > 4e7 for it in provider.spans()[:-1])
    assert provider.spans()[-1].attributes["error.type"] == "failed" and "Ann" not in everything(provider)


async def test_a_hosted_model_is_named(server, provider):
    server.script = ["Hi."]
    clerk = Agent(name="clerk", role="Clerk.", goal="Help.")
    await clerk.run("Hi", watch=traced(clerk, provider))
    assert (provider.spans()[0].name, provider.spans()[0].attributes["gen_ai.provider.name"]) == ("chat test", "openai")


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.got.append((self.path, ExportTraceServiceRequest.FromString(body)))
        self.send_response(self.server.status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def collector(monkeypatch):
    with MockServer(("127.0.0.1", 0), Receiver) as server:
        server.got, server.status, server.closing = [], 200, threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        yield server


async def test_a_stored_run_is_sent_by_otlp(shop, collector):
    helper = shop.agent(LOOK, "Found.", name="billing")
    boss = agent(call("billing", task="Look."), "Done.", tools=[helper], authority={"billing": "act"})
    result = await boss.run("Kettle")
    await rate(result.run, 5)
    assert uzda("trace", result.run, "--json").json == {"run": result.run, "spans": 8}
    ((path, request),) = collector.got
    spans = request.resource_spans[0].scope_spans[0].spans
    names = {it.span_id: it.name for it in spans}
    assert ("invoke_agent billing", "execute_tool get_order") in {
        (names.get(it.parent_span_id), it.name) for it in spans
    }
    assert (path, spans[-1].start_time_unix_nano) == ("/v1/traces", int(result.events[0].at * 1e9))
    assert "Kettle" not in str(request) and "A-17" not in str(request)
    collector.status = 400
    assert (refused := uzda("trace", result.run)).returncode == 1 and "took 0 of 8 spans" in refused.stderr


def test_nothing_is_sent_without_an_endpoint():
    assert (done := uzda("trace", "any")).returncode == 2 and "Set OTEL_EXPORTER_OTLP_ENDPOINT" in done.stderr


async def test_the_name_of_an_invented_tool_is_content_too(provider):
    made = agent(call("mail ann@shop.example"), "Ok.")
    await made.run(watch=traced(made, provider))
    assert "execute_tool unknown" in everything(provider) and "ann@" not in everything(provider)
