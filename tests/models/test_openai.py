import json
import socket
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openai import AsyncOpenAI
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from pydantic import TypeAdapter
from support import delta, events, fin, sse, tc

from uzda import Agent, tool
from uzda.models.openai import OpenAI
from uzda.testing import call


@pytest.fixture
def clerk(server, ran):
    @tool(effect="read")
    def stock(sku: int = 0):
        """Count an item."""
        ran.append(sku)
        return {"город": "Тверь"}

    return Agent(role="Clerk.", goal="Help.", tools=[stock])


@pytest.mark.parametrize(
    ("chunks", "expected"),
    [
        pytest.param([tc(0, "a", "stock", '{"sku":1}'), tc(0, "b", "stock", '{"sku":2}')], [1, 2], id="shared index"),
        pytest.param(
            [tc(0, "a", "stock", '{"sku"'), tc(1, "b", "stock", '{"sku":2}'), tc(0, args=":1}")],
            [1, 2],
            id="interleaved",
        ),
        pytest.param([tc(0, "a", "stock", '{"sku"'), tc(0, "a", "stock", ":1}")], [1], id="id in every chunk"),
        pytest.param([tc(0, None, "stock", '{"sku":1}'), tc(1, None, "stock", '{"sku":2}')], [1, 2], id="no ids"),
        pytest.param([tc(0, "a", "stock", '{"sku":1')], [], id="truncated"),
        pytest.param([tc(0, "a", "stock", '{"sku":1}'), fin("length")], [], id="cut though it parses"),
        pytest.param([tc(0, "a", "stock", '{"sku":NaN}'), tc(1, "b", "stock", "[1]")], [], id="not an object"),
        pytest.param([tc(0, "a", "stock", "[" * 100_000)], [], id="nested too deeply"),
        pytest.param(
            [tc(i, f"c{i}", "stock", it) for i, it in enumerate(["", " ", None, "null"])], [0] * 4, id="empty"
        ),
        pytest.param([tc(0, "a", "stock", json.dumps('{"sku":1}'))], [1], id="double-encoded"),
        pytest.param([tc(0, "a", "stock", {"sku": 1})], [1], id="an object"),
        pytest.param([{"choices": [], "prompt_filter_results": []}, tc(0, "a", "stock", "{}")], [0], id="no choices"),
        pytest.param([tc(0, "a", "no_such_tool", "{}")], [], id="unknown tool"),
    ],
)
async def test_odd_calls_run_as_meant_or_not_at_all_and_leave_a_valid_history(server, clerk, ran, chunks, expected):
    server.script = [sse(*chunks), "Ok"]
    assert (await clerk.run("Hi")).output == "Ok"
    assert sorted(ran) == expected
    for sent in server.requests[1]["messages"][2]["tool_calls"]:
        assert sent["id"] and isinstance(json.loads(sent["function"]["arguments"]), dict)


async def test_what_we_send_is_what_the_official_sdk_allows(server, clerk):
    server.script = [call("stock", sku=1), "Ok"]
    result = await clerk.run("Hi")
    checked = TypeAdapter(CompletionCreateParamsStreaming).validate_python(server.requests[1])
    assert [it["role"] for it in checked["messages"]] == ["system", "user", "assistant", "tool"]
    assert [it["function"]["name"] for it in checked["tools"]][:3] == ["stock", "ask_user", "hand_over"]
    assert server.requests[1]["messages"][-1]["content"] == '{"город":"Тверь"}'
    assert server.headers[0]["Authorization"] == "Bearer sk-test-key"
    assert (result.usage.input_tokens, result.usage.output_tokens) == (200, 20)


@given(st.lists(st.integers(1, 600), max_size=6), st.sampled_from([b"\n", b"\r\n"]))
async def test_a_stream_split_anywhere_reads_as_the_official_sdk_reads_it(server, clerk, cuts, newline):
    body = (
        b": ping\n\n" + sse(delta(role="assistant", content="Привет, "), delta(content="東京"), fin("stop"))
    ).replace(b"\n", newline)
    edges = [0, *sorted(cuts), len(body)]
    server.script = [[body[a:b] for a, b in pairwise(edges)]] * 2
    async with AsyncOpenAI() as sdk:
        stream = await sdk.chat.completions.create(model="test", messages=[], stream=True)
        assert (await clerk.run("Hi")).output == "".join([it.choices[0].delta.content or "" async for it in stream])


async def test_reasoning_is_sent_back_even_after_a_restart(server, clerk):
    server.script = [
        sse(delta(reasoning_content="x"), delta(reasoning_content="y"), tc(0, "a", "stock")),
        (400, b"", {}),
        "Ok",
    ]
    await clerk.resume((await clerk.run("Hi")).run)
    assert server.requests[2]["messages"][2]["reasoning_content"] == "xy"


async def test_usage_is_the_latest_report_or_else_an_estimate(server, clerk):
    reports = [{"choices": [], "usage": {"prompt_tokens": 50, "completion_tokens": n}} for n in (1, 9)]
    server.script = [sse(delta(content="Ok"), *reports), sse(delta(content="Ok"))]
    used = (await clerk.run("Hi")).usage
    assert (used.input_tokens, used.output_tokens) == (50, 9)
    assert (await clerk.run("Hi")).usage.input_tokens > 0


@pytest.mark.parametrize(
    "trouble",
    [
        (429, b"slow down", {"Retry-After": "0.01"}),
        (503, b"<html>busy</html>", {}),
        sse(delta(content="Half"), tc(0, "a", "stock", "{}"), end=b""),
        sse(delta(content="Half"), {"error": {"message": "overloaded"}}),
    ],
    ids=["rate limit", "server error", "broken stream", "error in the stream"],
)
async def test_passing_trouble_is_retried_and_leaves_no_trace(server, clerk, ran, trouble):
    server.script, pieces = [trouble, "Ok"], []
    result = await clerk.run("Hi", watch=lambda event: event.kind == "delta" and pieces.append(event.text))
    assert (result.output, ran, len(events(result, "replied"))) == ("Ok", [], 1)
    assert pieces in (["Ok"], ["Half", None, "Ok"])


async def test_a_bad_key_fails_at_once_in_one_line_and_the_run_resumes(server, clerk):
    server.script = [(401, b'{"error": {"message": "Incorrect key:\\nsk-test-key"}}', {}), "Ok"]
    result = await clerk.run("Hi")
    assert result.error == (
        f"The model at {server.url}/chat/completions failed: HTTP 401, Incorrect key: ***. Check OPENAI_API_KEY."
    )
    assert (await clerk.resume(result.run)).output == "Ok"


async def test_an_unreachable_server_is_named(serve):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        model = OpenAI("test", base_url=f"http://127.0.0.1:{closed.getsockname()[1]}/v1")
        result = await Agent(role="a", goal="b", model=model).run("Hi")
    assert result.status == "failed" and "cannot be reached" in result.error


async def test_a_server_that_does_not_stream_or_know_every_field(server):
    whole = json.dumps({"choices": [{"message": {"content": '{"n": 1}'}}]}, indent=1).encode()
    server.script = [(400, b"tool_choice is not supported", {}), (200, whole, {"Content-Type": "application/json"})]
    assert (await Agent(role="a", goal="b", output={"n": "integer"}).run("Hi")).output == {"n": 1}
    assert ["tool_choice" in request for request in server.requests] == [True, False]


async def test_a_list_of_models_is_a_fallback_chain(server, monkeypatch):
    monkeypatch.delenv("UZDA_MODEL")
    server.script = [(404, b"no such model", {}), "Ok"]
    assert (await Agent(role="a", goal="b", model=["openai:one", "openai:two"]).run("Hi")).output == "Ok"
    assert [request["model"] for request in server.requests] == ["one", "two"]
