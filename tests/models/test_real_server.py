"""Three protocols against llama.cpp's own server, with a real model behind it."""

import asyncio
import json

import pytest
from support import events

from uzda.contract.model import ModelChoice
from uzda.models import resolve
from uzda.models.base import Message, Prompt, ToolSpec
from uzda.models.local import Local
from uzda.types import ContextOverflow

xllamacpp = pytest.importorskip("xllamacpp")

# The model's own template has no tools, and llama.cpp learns the form of a call from the template.
TEMPLATE = """
{%- for message in messages %}<|im_start|>{{ message.role }}
{{ message.content or '' }}
{%- if loop.first and tools %}
Tools:{% for tool in tools %} {{ tool.function.name }}{% endfor %}
{%- endif %}
{%- for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>
{%- endfor %}<|im_end|>
{% endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


@pytest.fixture(scope="module")
def address():
    tiny = Local("HuggingFaceTB/SmolLM2-135M-Instruct")
    if not tiny._path.exists():
        asyncio.run(tiny.prepare())
    params = xllamacpp.CommonParams()
    params.model.path, params.chat_template = str(tiny._path), TEMPLATE
    params.hostnames, params.port, params.api_keys = ["127.0.0.1"], 0, ["real-key"]
    params.ui = params.warmup = params.fit_params = False
    params.verbosity, params.n_ctx, params.n_parallel, params.cache_ram_mib = -1, 512, 1, 16
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = 1
    server = xllamacpp.Server(params)
    yield server.listening_address


@pytest.fixture(params=["openai", "responses", "anthropic"])
def settings(request, serve, address, monkeypatch):
    monkeypatch.setenv("REAL_KEY", "real-key")
    url = address if request.param == "anthropic" else f"{address}/v1"
    return {"name": f"{request.param}:tiny", "url": url, "key_env": "REAL_KEY", "options": {"temperature": 0}}


async def test_a_run_streams_its_answer(settings, hire):
    pieces = []
    clerk = hire(settings | {"max_tokens": 60}, tools=[], role="You answer briefly.")
    result = await clerk.run(
        "What is the capital of France?", watch=lambda it: it.kind == "delta" and pieces.append(it)
    )
    assert "Paris" in result.output and "".join(it.text for it in pieces) == result.output
    assert len(pieces) > 1 and 0 < events(result, "replied")[0].reply.usage.output_tokens <= 60


async def test_a_call_and_its_result_make_the_round_trip(settings):
    model = resolve([ModelChoice(**settings, max_tokens=60)])
    schema = {"type": "object", "properties": {"city": {"enum": ["Paris"]}}, "required": ["city"]}
    example = json.dumps({"name": "weather", "arguments": {"city": "Paris"}})
    ask = Message("user", f"Repeat this exactly: <tool_call>\n{example}\n</tool_call>")
    prompt = Prompt("You call tools.", [ask], (ToolSpec("weather", "The weather.", schema),), must_call=True)
    first = await model.reply(prompt, lambda _: None)
    assert [(it.name, it.args, it.error) for it in first.calls] == [("weather", {"city": "Paris"}, "")]
    prompt.messages.append(Message("assistant", first.text, first.calls, echo=first.echo))
    prompt.messages.append(Message("tool", "It is sunny. " * 10, call_id=first.calls[0].id))
    prompt.must_call = False
    second = await model.reply(prompt, lambda _: None)
    assert second.text or second.calls
    assert second.usage.input_tokens > first.usage.input_tokens + 50, "the call and its result were read"
    assert second.usage.cached_tokens >= first.usage.input_tokens - 1


async def test_a_reply_that_runs_out_of_tokens_is_cut(settings):
    model = resolve([ModelChoice(**settings, max_tokens=3)])
    assert (await model.reply(Prompt("Be long.", [Message("user", "Tell me a story.")]), lambda _: None)).cut


async def test_a_prompt_that_is_too_long_is_an_overflow(settings):
    with pytest.raises(ContextOverflow):
        await resolve([ModelChoice(**settings)]).reply(Prompt("", [Message("user", "word " * 600)]), lambda _: None)
