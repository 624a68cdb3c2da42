"""One suite over every adapter. The mock checks each request, so every test also says that the history is valid."""

import json
from base64 import b64encode
from decimal import Decimal
from itertools import pairwise

import pytest
from models.providers import KEY, PLACES, PROTOCOLS, Turn, as_json, found, use
from pydantic import BaseModel
from support import events

from uzda import tool
from uzda.contract.model import ModelChoice
from uzda.models import PROVIDERS, resolve
from uzda.models.base import Message, Prompt
from uzda.types import Attachment, ContextOverflow, ModelError, ToolCall

BREAKPOINT = b',"cache_control":{"type":"ephemeral"}'


async def ask(provider, *messages, prompt=None, name="test", **settings):
    model = resolve([ModelChoice(name=f"{provider.name}:{name}", **settings)])
    return await model.reply(prompt or Prompt("Clerk.", list(messages or [Message("user", "Hi")])), lambda _: None)


def test_the_suite_covers_every_provider():
    assert {*PLACES, "local"} == set(PROVIDERS)


def test_the_mock_streams_what_the_makers_sdk_reads(protocol):
    for event in protocol.events(use('{"sku":1}', text="Looking", secret="thought", cached=5)):
        protocol.oracle(of_events=True).validate_python(event)


async def test_it_streams_and_calls_tools_at_the_place_that_its_variables_name(provider, hire, ran):
    provider.script, pieces = [use('{"sku":7}', text="Let me see"), "Plenty"], []
    result = await hire(provider).run("Hi", watch=lambda it: it.kind == "delta" and pieces.append(it.text))
    assert (result.output, ran, pieces) == ("Plenty", [7], ["Let m", "e see", "Ple", "nty"])
    assert (result.usage.input_tokens, result.usage.output_tokens) == (200, 20), "usage is not counted twice"
    _, _, path, header = PLACES[provider.name]
    assert provider.paths == [path] * 2 and provider.headers[0][header].removeprefix("Bearer ") == KEY
    assert "Тверь".encode() in provider.bodies[1] and "東京".encode() in provider.bodies[1]


@pytest.mark.parametrize("reply", [use('{"n":1}', "finish"), '{"n":1}'], ids=["as a call", "as text"])
async def test_structured_output_is_forced_or_else_asked_for(provider, hire, reply):
    provider.script = [reply]
    assert (await hire(provider, output={"n": "integer"}).run("Hi")).output == {"n": 1}
    forced = provider.requests[0].get("tool_choice") in ("required", {"type": "any"})
    assert forced == (provider.name not in ("yandex", "gigachat", "ollama"))
    assert forced != (b"only by calling a tool" in provider.bodies[0])


@pytest.mark.parametrize(
    ("turn", "expected"),
    [
        pytest.param(use('{"sku":1}', cut=True), [], id="cut though it parses"),
        pytest.param(use("null"), [0], id="null arguments"),
        pytest.param(use(json.dumps('{"sku":1}')), [1], id="double-encoded"),
        pytest.param(use("[1]"), [], id="not an object"),
        pytest.param(use(name="no_such_tool"), [], id="poisoned history"),
        pytest.param(use(id=""), [0], id="no id"),
        pytest.param(use(text=" \n"), [0], id="blank text before a call"),
        pytest.param(Turn(cut=True, secret="thought"), [], id="cut while it reasons"),
    ],
)
async def test_an_odd_call_runs_as_meant_or_not_at_all(protocol, hire, ran, turn, expected):
    protocol.script = [turn, "Ok", "Hello"]
    clerk = hire(protocol)
    assert (await clerk.run("hi", run=(await clerk.run("Hi")).run)).output == "Hello"
    assert ran == expected


@pytest.mark.parametrize("name", ["openai", "responses", "anthropic"])
@pytest.mark.parametrize(("args", "expected"), [('{"sku":1', []), ("", [0]), (" ", [0])], ids=repr)
async def test_truncated_arguments_never_run_and_empty_ones_do(serve, hire, ran, name, args, expected):
    (server := serve(name)).script = [use(args), "Ok"]
    assert (await hire(server).run("Hi")).output == "Ok" and ran == expected
    assert b'"arguments":"{}"' in server.bodies[1] or b'"input":{}' in server.bodies[1]


async def test_a_stream_may_be_split_inside_a_character_and_lack_its_last_newline(protocol, hire):
    body = protocol.stream(Turn("Привет, 東京")).replace(b"\n", b"\r\n").rstrip()
    edges = [0, *(i for i, byte in enumerate(body) if byte & 0xC0 == 0x80), len(body)]
    protocol.script = [[body[a:b] for a, b in pairwise(edges)]]
    assert (await hire(protocol).run("Hi")).output == "Привет, 東京"


async def test_a_stream_that_breaks_off_at_any_event_is_withdrawn_and_tried_again(protocol, hire, ran):
    whole = protocol.events(use('{"sku":1}', text="Half"))
    for count in range(len(whole) - {"openai": 1, "anthropic": 1}.get(protocol.name, 0)):
        protocol.script, shown = [protocol.frame(*whole[:count]), "Ok"], []
        result = await hire(protocol).run("Hi", watch=lambda it, shown=shown: it.kind == "delta" and shown.append(it))
        assert (result.output, ran) == ("Ok", []) and [it.text for it in shown[-3:]] in (["O", "k"], [None, "O", "k"])


@pytest.mark.parametrize(
    "event",
    [{"type": "error", "error": {"type": "overloaded_error"}}, {"choices": 1, "type": 1, "done": "no"}],
    ids=str,
)
async def test_an_error_or_nonsense_inside_a_stream_is_tried_again(protocol, hire, event):
    start = protocol.frame(*protocol.events(Turn("Half"))[:2])
    protocol.script = [start + (b"" if protocol.name == "ollama" else b"data:") + json.dumps(event).encode(), "Ok"]
    assert (await hire(protocol).run("Hi")).output == "Ok"


async def test_a_stream_that_is_labelled_as_json_or_left_open_is_still_read(serve, hire, monkeypatch):
    monkeypatch.setattr("uzda.models.http.LINGER", 0.01)
    server = serve("openai")
    endless = (server.stream(Turn("Two")) if i == 0 else b": ping\n" for i in range(10**9))
    server.script = [(200, server.stream(Turn("One")), {"Content-Type": "application/json"}), endless]
    assert [(await hire(server).run("Hi")).output for _ in range(2)] == ["One", "Two"]


@pytest.mark.parametrize("name", ["anthropic", "responses", "ollama"])
async def test_a_server_that_does_not_stream(serve, hire, name):
    server = serve(name)
    whole = {
        "anthropic": {"type": "message", "content": [{"type": "text", "text": "Ok"}], "stop_reason": "end_turn"},
        "responses": server.events(Turn("Ok"))[-1].get("response"),
        "ollama": {"message": {"content": "Ok"}, "done": True},
    }
    server.script = [as_json(whole[name])]
    assert (await hire(server).run("Hi")).output == "Ok"


@pytest.mark.parametrize("name", [it for it in PLACES if it != "yandex"])
async def test_reasoning_comes_back_unchanged_after_a_restart(serve, hire, name):
    (server := serve(name)).script = [use(secret="my own thought"), (400, b"", {}), "Ok"]
    failed = await hire(server).run("Hi")
    assert (await hire(server).resume(failed.run)).output == "Ok"
    assert server.bodies[1] == server.bodies[2] and server.bodies[2].count(b'"my own thought"') == 1


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("anthropic", "messages.1.content.0: Invalid `signature` in `thinking` block"),
        ("responses", "invalid_encrypted_content"),
        ("gemini", "Corrupted thought signature."),
    ],
)
async def test_reasoning_that_its_provider_no_longer_accepts_is_left_out(serve, hire, name, said):
    refusal = as_json({"error": {"message": said}}, 400)
    (server := serve(name)).script = [use(secret="old one"), refusal, use(id="b", secret="new one"), refusal, refusal]
    assert said.rstrip(".") in (await hire(server).run("Hi")).error
    assert [(b"old one" in it, b"new one" in it) for it in server.bodies[1:]] == [(1, 0), (0, 0), (0, 1), (0, 0)]


@pytest.mark.parametrize("first", ["deepseek", "anthropic"])
async def test_another_provider_takes_over_in_the_middle_and_sees_no_foreign_reasoning(serve, provider, hire, first):
    if first == provider.name:
        first = "gemini"
    ids = ["functions.stock:0", "x" * 70] if first != "anthropic" else ["a", "b"]
    together = Turn("Both", tuple((id, "stock", "{}") for id in ids), secret="my own thought")
    (other := serve(first)).script = [together, (402, b"no credit", {})]
    provider.script = ["Ok"]
    assert (await hire(other, provider).run("Hi")).output == "Ok"
    assert b"my own thought" not in provider.bodies[0]
    assert [id for kind, id in other.steps(other.requests[1]) if kind == "call"] == ids
    sent = [id for kind, id in provider.steps(provider.requests[0]) if kind == "result"]
    assert len(sent) == 2 and all(len(id) <= 40 for id in sent)


async def test_any_history_is_made_valid(provider):
    calls = ToolCall("a", "stock"), ToolCall("b", "stock", error="Cut off.")
    results = Message("tool", "", call_id="a"), Message("tool", "Not JSON", call_id="b")
    history = [Message("user", "One"), Message("user", "Two"), Message("assistant", ""), Message("user", " ")]
    history += [Message("assistant", "", calls), *results] * 2 + [Message("user", "Three"), Message("user", "Four")]
    provider.script = ["Ok"]
    assert (await ask(provider, *history)).text == "Ok"
    told = " ".join(text for kind, text in provider.steps(provider.requests[0]) if kind == "user").split()
    assert [it for it in told if it.istitle()] == ["One", "Two", "Three", "Four"]


async def test_each_request_begins_with_the_bytes_of_the_last_and_cached_tokens_are_read(provider, hire):
    provider.script = [use(id="a"), use(id="b", secret="thought"), use(id="c"), Turn("Ok", cached=60)]
    usage = events(await hire(provider).run("Hi"), "replied")[-1].reply.usage
    assert (usage.input_tokens, usage.cached_tokens) == (100, 0 if provider.name == "ollama" else 60)
    for before, after in pairwise(it.replace(BREAKPOINT, b"") for it in provider.bodies):
        assert after.startswith(before.rstrip(b"]}"))
    assert (BREAKPOINT in provider.bodies[0]) == (provider.name == "anthropic")


@pytest.mark.parametrize(("name", "model"), [("anthropic", "test"), ("openrouter", "anthropic/claude")])
async def test_cache_breakpoints_follow_the_system_prompt_what_is_settled_and_the_last_message(serve, name, model):
    (server := serve(name)).script = ["Ok"]
    messages = [Message("user", "Hi")]
    for id in "abc":
        messages += [Message("assistant", "", (ToolCall(id, "stock"),)), Message("tool", id * 3, call_id=id)]
    await ask(server, prompt=Prompt("Clerk.", messages, settled=(1, 3)), name=model)
    marked = [it.get("text") or it["content"] for it in found(server.requests[0], "cache_control")]
    assert marked == ["Clerk.", "Hi", "aaa", "ccc"]


@pytest.mark.parametrize("kind", ["image/png", "application/pdf"])
async def test_a_file_is_sent_or_plainly_refused(provider, kind):
    message = Message("user", "Look", files=(Attachment("scan", kind, b"\xff\xfe some bytes"),))
    provider.script = ["Ok"]
    if provider.name in ("deepseek", "gigachat", *(("ollama", "vllm", "yandex") if "pdf" in kind else ())):
        with pytest.raises(ModelError, match=rf"{provider.name}:test cannot be sent scan \({kind}\)"):
            await ask(provider, message)
    else:
        await ask(provider, message)
        assert b64encode(message.files[0].data) in provider.bodies[0]


class Address(BaseModel):
    city: str
    title: str = ""
    near: list["Address"] = []


async def test_references_are_inlined_and_calls_are_checked_against_the_original(provider, hire, ran):
    @tool(effect="read")
    def ship(to: Address | None = None):
        ran.append(to.city)

    wrong, as_text = '{"to":{"city":"Omsk","near":[{}]}}', json.dumps({"to": '{"city":"Omsk"}'})
    provider.script = [use(wrong, "ship"), use(as_text, "ship", "b"), "Ok"]
    assert (await hire(provider, tools=[ship]).run("Hi")).output == "Ok" and ran == ["Omsk"]
    offered = next(it for it in found(provider.requests[0], "name") if it["name"] == "ship")
    schema = offered.get("parameters") or offered["input_schema"]
    assert list(found(schema["properties"]["to"], "city"))[0].keys() == {"city", "title", "near"}  # noqa: RUF015
    assert all(it["$ref"].split("/")[-1] in schema["$defs"] for it in found(schema, "$ref"))
    assert provider.name not in ("gemini", "gigachat", "ollama", "yandex") or not list(found(schema, "$ref"))
    assert provider.name != "gigachat" or not list(found(schema, "anyOf"))


@pytest.mark.parametrize(
    ("name", "status", "error"),
    [
        ("openai", 400, {"error": {"message": "Too long.", "code": "context_length_exceeded"}}),
        ("responses", 200, {"type": "response.failed", "response": {"error": {"code": "context_length_exceeded"}}}),
        ("anthropic", 400, {"error": {"message": "prompt is too long: 213462 tokens > 200000 maximum"}}),
        ("anthropic", 400, {"error": {"message": "input length and `max_tokens` exceed context limit: 9 + 8 > 10"}}),
        ("gemini", 400, [{"error": {"message": "The input token count (9) exceeds the maximum number of tokens"}}]),
        ("deepseek", 400, {"error": {"message": "This model's maximum context length is 65536 tokens."}}),
        ("openrouter", 200, {"error": {"code": 400, "message": "This endpoint's maximum context length is 9 tokens"}}),
        ("vllm", 400, {"message": "The decoder prompt (length 9) is longer than the maximum model length of 8"}),
        ("yandex", 400, {"error": {"message": "number of input tokens must be no more than 8192, got 9136"}}),
        ("gigachat", 413, {"status": 413, "message": "Payload too large"}),
        ("ollama", 500, {"error": "the input length exceeds the context length"}),
    ],
)
async def test_a_prompt_that_is_too_long_is_an_overflow_and_a_chain_does_not_move_on(serve, name, status, error):
    server, spare = serve(name), serve("azure")
    server.script = [server.frame(error) if status == 200 else as_json(error, status)]
    chain = resolve([ModelChoice(name=f"{name}:test"), ModelChoice(name="azure:test")])
    with pytest.raises(ContextOverflow):
        await chain.reply(Prompt("Clerk.", [Message("user", "Hi")]), lambda _: None)
    assert not spare.requests


@pytest.mark.parametrize("name", PROTOCOLS)
async def test_settings_reach_the_request(serve, name):
    (server := serve(name)).script = ["Ok"]
    await ask(server, max_tokens=77, options={"temperature": Decimal("0.5")})
    fields = server.requests[0].get("options") or server.requests[0]
    limit = {"openai": "max_completion_tokens", "responses": "max_output_tokens", "ollama": "num_predict"}
    assert (fields[limit.get(name, "max_tokens")], fields["temperature"]) == (77, 0.5)


async def test_a_key_never_appears_in_an_error(provider, hire):
    provider.script = [as_json({"error": {"message": "x" * 390 + f" {KEY}"}}, 401)]
    error = (await hire(provider).run("Hi")).error
    assert KEY[:5] not in error and error.endswith(f"Check {PLACES[provider.name][1]}.")
