"""What only one provider does."""

import asyncio
import time

import pytest
from gigachat.api.auth import _get_auth_kwargs
from models.providers import KEY, Turn, anthropic, as_json, use
from ollama._client import _parse_host
from support import delta, events, fin, sse, tc

from uzda.models.anthropic import Anthropic
from uzda.models.base import Message, Prompt, ToolSpec
from uzda.models.ollama import Ollama
from uzda.models.schemas import FLAT, OPENAPI, PLAIN, translate
from uzda.types import ContractError, UsageError

THINKING = {"name": "anthropic:test", "options": {"thinking": {"type": "enabled", "budget_tokens": 9000}}}


async def test_anthropic_blocks_go_back_in_their_order(serve, hire):
    blocks = [
        {"type": "thinking", "thinking": "x", "signature": "S"},
        {"type": "redacted_thinking", "data": "D"},
        {"type": "text", "text": "First"},
        {"type": "tool_use", "id": "a", "name": "stock", "input": {"sku": 1}},
        {"type": "thinking", "thinking": "", "signature": "T"},
        {"type": "text", "text": "Второй"},
        {"type": "tool_use", "id": "b", "name": "stock", "input": {}},
    ]
    server = serve("anthropic")
    server.script = [server.frame(*anthropic(use(), [(it, []) for it in blocks])), (400, b"", {}), "Ok"]
    await hire(THINKING).resume((await hire(THINKING).run("Hi")).run)
    assert server.requests[2]["messages"][1]["content"] == blocks and "thinking" in server.requests[2]
    assert [it["tool_use_id"] for it in server.requests[2]["messages"][2]["content"]] == ["a", "b"]


async def test_anthropic_is_not_forced_to_call_while_it_thinks_and_has_room_to_answer(serve, hire):
    (server := serve("anthropic")).script = [use('{"n":1}', "finish")]
    await hire(THINKING, output={"n": "integer"}).run("Hi")
    assert "tool_choice" not in server.requests[0] and server.requests[0]["max_tokens"] > 9000


async def test_anthropic_does_not_think_until_the_turn_that_another_model_began_is_over(serve, hire):
    other, server = serve("openai"), serve("anthropic")
    other.script, server.script = [use(), (402, b"", {}), (402, b"", {})], ["Ok", "Again"]
    clerk = hire(other, THINKING)
    await clerk.run("More", run=(await clerk.run("Hi")).run)
    assert ["thinking" in it for it in server.requests] == [False, True]


async def test_anthropic_takes_a_bearer_token_and_names_its_version(serve, hire, monkeypatch):
    (server := serve("anthropic")).script = ["Ok"]
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "token")
    await hire(server).run("Hi")
    assert (server.headers[0]["Authorization"], server.headers[0]["anthropic-version"]) == (
        "Bearer token",
        "2023-06-01",
    )


async def test_responses_stores_nothing_and_sends_back_only_what_needs_no_store(serve, hire):
    server = serve("responses")
    reply = server.events(use(text="Looking", secret="E"))[-1]
    reply["response"]["output"][1]["phase"] = "commentary"
    reply["response"]["output"].insert(0, {"type": "reasoning", "id": "bare", "summary": []})
    server.script = [server.frame(reply), "Ok"]
    await hire(server).run("Hi")
    request = server.requests[1]
    assert (request["store"], request["include"]) == (False, ["reasoning.encrypted_content"])
    assert [it.get("encrypted_content") or it.get("phase") or it["type"] for it in request["input"][2:]] == [
        *("E", "commentary", "function_call", "function_call_output")
    ]


async def test_responses_never_runs_a_call_that_was_only_announced(serve, hire, ran):
    server = serve("responses")
    added, _, end = server.events(use(""))
    end["response"]["output"] = []
    server.script = [server.frame(added, end), "Ok"]
    assert (await hire(server).run("Hi")).output == "Ok" and not ran


async def test_gemini_gives_calls_no_index_or_id_and_counts_thinking_only_in_the_total(serve, hire, ran):
    usage = {"usage": {"prompt_tokens": 5, "completion_tokens": 2, "total_tokens": 50}}
    calls = [tc(None, "", "stock", f'{{"sku":{sku}}}') for sku in (1, 2)]
    (server := serve("gemini")).script = [sse(*calls, fin("stop") | usage), "Ok"]
    result = await hire(server).run("Hi")
    assert sorted(ran) == [1, 2] and events(result, "replied")[0].reply.usage.output_tokens == 45


async def test_openrouter_gets_its_reasoning_details_back_as_whole_blocks(serve, hire):
    text, sealed = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "data": "D", "index": 0}
    pieces = [text | {"text": "a", "signature": ""}, text | {"text": "b"}, text | {"signature": "S"}, sealed, sealed]
    chunks = [delta(reasoning="ignored", reasoning_details=[it]) for it in pieces]
    (server := serve("openrouter")).script = [sse(*chunks, tc(0, "a", "stock")), sse(fin("error")), "Ok"]
    assert (await hire(server).run("Hi")).output == "Ok"
    sent = server.requests[2]["messages"][2]["reasoning_details"]
    assert sent == [text | {"text": "ab", "signature": "S"}, sealed, sealed]


async def test_yandex_names_a_model_by_its_folder(serve, hire, monkeypatch):
    (server := serve("yandex")).script = ["Ok"] * 3
    for name in ("yandexgpt", "yandexgpt/rc", "gpt://other/tuned/latest"):
        await hire(f"yandex:{name}").run("Hi")
    names = ["gpt://b1g/yandexgpt/latest", "gpt://b1g/yandexgpt/rc", "gpt://other/tuned/latest"]
    assert [it["model"] for it in server.requests] == names and server.headers[0]["OpenAI-Project"] == "b1g"
    monkeypatch.delenv("YC_FOLDER_ID")
    with pytest.raises(UsageError, match="YC_FOLDER_ID is not set"):
        await hire(server).run("Hi")


async def test_gigachat_shares_one_token_and_renews_it_when_it_is_old_or_refused(serve, hire, monkeypatch):
    oauth, server = serve("gigachat"), serve("gigachat")
    monkeypatch.setenv("GIGACHAT_AUTH_URL", oauth.url)
    monkeypatch.setenv("GIGACHAT_CREDENTIALS", "Y3JlZHM=")
    lives = {"nearly-over": 5, "first": 1800, "second": 1800, "third": 1800}
    oauth.script = [as_json({"access_token": it, "expires_at": int(time.time() + s) * 1000}) for it, s in lives.items()]
    server.script = [*["Ok"] * 4, (401, b"", {}), "Ok", (401, b"", {}), (401, b"bad third", {})]
    await hire(server).run("Hi")
    await asyncio.gather(*(hire(server).run("Hi") for _ in range(3)))
    assert (await hire(server).run("Hi")).output == "Ok"
    assert (await hire(server).run("Hi")).error.endswith("bad ***. Check GIGACHAT_CREDENTIALS.")
    used = [it["Authorization"].removeprefix("Bearer ") for it in server.headers]
    assert used == ["nearly-over", *["first"] * 4, "second", "second", "third"]
    sdk = _get_auth_kwargs(url=oauth.url, credentials="Y3JlZHM=", scope="GIGACHAT_API_PERS")["headers"]
    assert oauth.headers[0]["Authorization"] == sdk["Authorization"] and len(oauth.headers[0]["RqUID"]) == 36
    assert oauth.bodies[0] == b"scope=GIGACHAT_API_PERS"


@pytest.mark.parametrize("host", ["1.2.3.4", ":56789", "box:1/path", "box/path", "[::1]", "[::1]:7", "https://box"])
def test_ollama_host_is_read_as_its_sdk_reads_it(serve, host):
    url = Ollama("test", base_url=host).endpoint.url
    assert str(url) == str(type(url)(f"{_parse_host(host)}/api/chat"))


async def test_ollama_is_told_its_context_and_never_to_cut_the_prompt(serve):
    (server := serve("ollama")).script = [Turn('{"n":1}')]
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    model = Ollama("test", window=16000, options={"think": False})
    await model.reply(Prompt("", [Message("user", "Hi")], (ToolSpec("finish", "", schema),), must_call=True), id)
    wanted = {"options": {"num_ctx": 16000}, "truncate": False, "shift": False, "think": False, "format": schema}
    assert server.requests[0].items() >= wanted.items() and model.window() == 16000


def test_a_narrow_dialect_keeps_what_it_can():
    fields = {
        "either": {"anyOf": [{"type": "number"}, {"type": "string"}, {"type": "null"}], "description": "Sum."},
        "size": {"type": ["integer", "null"], "enum": [1, 2, None]},
        "kind": {"const": "box"},
        "free": {"type": "object", "additionalProperties": True},
        "list": {"type": "array"},
        "any": True,
    }
    assert translate({"properties": fields}, PLAIN)["properties"] == {
        "either": {"type": "number", "description": "Sum."},
        "size": {"type": "integer", "description": "One of: 1, 2."},
        "kind": {"type": "string", "enum": ["box"]},
        "free": {"type": "object", "properties": {}},
        "list": {"type": "array", "items": {"type": "string"}},
        "any": {"type": "string"},
    }
    assert len(translate({"properties": fields}, OPENAPI)["properties"]["either"]["anyOf"]) == 2


def test_references_that_double_at_each_level_or_lead_nowhere_stay_small():
    levels = {str(i): {"properties": {side: {"$ref": f"#/$defs/{i + 1}"} for side in "ab"}} for i in range(40)}
    assert len(str(translate({"$ref": "#/$defs/0", "$defs": levels}, FLAT))) < 50_000


async def test_a_url_in_a_contract_is_sent_only_the_key_that_the_contract_names(serve, hire, monkeypatch):
    (server := serve("openai")).script = ["Ok"] * 2
    monkeypatch.setenv("OTHER_KEY", "other")
    for settings in ({}, {"key_env": "OTHER_KEY"}):
        await hire({"name": "openai:test", "url": server.url} | settings).run("Hi")
    assert [it["Authorization"] for it in server.headers] == [None, "Bearer other"]
    unset = await hire({"name": "openai:test", "key_env": "NO_SUCH_KEY"}).run("Hi")
    assert unset.error.startswith("NO_SUCH_KEY is not set")


@pytest.mark.parametrize(
    "settings",
    [{"key_env": KEY}, {"url": f"https://me:{KEY}@box"}, {"url": f"https://box?api-key={KEY}"}, {"options": {"n": 2}}],
    ids=str,
)
def test_a_setting_cannot_hold_a_key_or_replace_what_the_runtime_sends(hire, settings):
    with pytest.raises(ContractError) as refusal:
        hire({"name": "openai:test"} | settings)
    assert KEY not in str(refusal.value)


async def test_a_model_made_in_python_takes_a_url_a_key_and_the_settings(serve):
    (server := serve("anthropic")).script = ["Ok"]
    model = Anthropic("test", base_url=f"{server.url}/gateway/", api_key="mine", max_tokens=5)
    await model.reply(Prompt("", [Message("user", "Hi")]), id)
    assert (server.paths, server.headers[0]["X-Api-Key"]) == (["/gateway/v1/messages"], "mine")


def test_a_reference_under_unevaluated_properties_is_inlined_too():
    schema = {"unevaluatedProperties": {"$ref": "#/$defs/a"}, "$defs": {"a": {"type": "string"}}}
    assert translate(schema, FLAT)["unevaluatedProperties"] == {"type": "string"}
