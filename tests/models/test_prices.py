import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal

import genai_prices
import pytest
from genai_prices.data import providers
from models.providers import Turn, use
from support import delta, events, fin, sse

from uzda.models import prices
from uzda.types import Usage, UsageError


@pytest.mark.parametrize("seller", ["openai", "anthropic", "google", "deepseek", "azure"])
@pytest.mark.parametrize("now", [datetime(2026, 2, 1, 3, tzinfo=UTC), datetime(2027, 1, 2, 20, tzinfo=UTC)], ids=str)
def test_our_sums_are_those_of_genai_prices_in_every_tier_and_at_any_hour(seller, now, monkeypatch, tmp_path):
    monkeypatch.setenv("UZDA_CACHE", str(tmp_path))
    monkeypatch.setattr(prices, "datetime", type("Clock", (), {"now": lambda _: now}))
    for name in (it.id for it in next(it for it in providers if it.id == seller).models if it.is_match(it.id)):
        prices.Prices(None, name, seller, "").cost(Usage())
        from_disk = prices.Prices(None, name, seller, "")
        for size in (200_000, 300_000):
            used = genai_prices.Usage(input_tokens=size, output_tokens=7, cache_read_tokens=50, cache_write_tokens=30)
            theirs = genai_prices.calc_price(used, name, provider_id=seller, genai_request_timestamp=now)
            ours = from_disk.cost(Usage(size, 7, 50, cache_write_tokens=30))
            assert ours == theirs.total_price or (ours is None and not theirs.total_price), name


async def test_each_reply_is_priced_by_the_model_that_gave_it(serve, hire):
    first, second = serve("openai"), serve("anthropic")
    last = second.events(Turn("Ok", cached=60))
    last[0]["message"]["usage"]["cache_creation_input_tokens"] = 20
    first.script, second.script = [use(), (402, b"", {})], [second.frame(*last)]
    given = {"name": "anthropic:test", "price": {"input": 3, "output": 15, "cached": 0.3, "cache_write": 3.75}}
    result = await hire("openai:gpt-4o-mini", given).run("Hi")
    assert [it.reply.usage for it in events(result, "replied")] == [
        Usage(100, 10, cost=Decimal("0.000021")),
        Usage(120, 10, 60, Decimal(40 * 3 + 10 * 15 + 18 + 75) / 10**6, 20),
    ]


@pytest.mark.parametrize(
    ("reported", "cost"),
    [
        ({"cost": 0.25}, "0.25"),
        ({"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}}, "5.25"),
    ],
)
async def test_the_cost_that_a_provider_reports_wins(serve, hire, reported, cost):
    usage = {"usage": {"prompt_tokens": 1, "completion_tokens": 1} | reported}
    serve("openrouter").script = [sse(delta(content="Ok"), fin("stop") | usage)]
    result = await hire({"name": "openrouter:test", "price": {"input": 1, "output": 1}}).run("Hi")
    assert result.usage.cost == Decimal(cost)


async def test_a_model_on_ones_own_server_does_not_get_its_makers_price(serve, hire):
    serve("vllm").script = ["Ok"]
    assert (await hire("vllm:deepseek-chat").run("Hi")).usage.cost is None
    with pytest.raises(UsageError, match="no known price"):
        await hire("vllm:deepseek-chat", limits={"cost": 1}).run("Hi")


def test_the_price_list_is_loaded_after_the_first_reply_and_by_one_process_only(serve, monkeypatch, tmp_path):
    serve("openai").script = ["Ok"] * 2
    monkeypatch.setenv("UZDA_CACHE", str(tmp_path))
    code = """if True:
        import asyncio, sys, uzda
        loaded = lambda: print("genai_prices" in sys.modules)
        agent = uzda.Agent(role="a", goal="b", model="openai:gpt-4o-mini")
        result = asyncio.run(agent.run("Hi", watch=lambda it: it.kind == "delta" and it.text == "k" and loaded()))
        loaded(), print(result.usage.cost)
    """
    runs = [subprocess.run([sys.executable, "-c", code], capture_output=True, text=True) for _ in range(2)]
    assert [it.stdout.split() for it in runs] == [["False", "True", "0.000021"], ["False", "False", "0.000021"]]
