import json

import pytest
from support import agent, told

from uzda import tool
from uzda.testing import call


def getWeatherForecast(city: str):
    """Tomorrow's temperature."""


def invoice(number: int):
    """Выставляет счета покупателям."""


def hidden_forecasts():
    """Forecasting the weather."""


FILLERS = [tool(name=f"filler_{n}", effect="read")(lambda: None) for n in range(60)]


def crowded(shop, *script):
    authority = dict.fromkeys(("filler_*", "get*", "invoice"), "act") | {"refund": "propose"}
    tools = [*FILLERS, *shop.tools, getWeatherForecast, invoice, hidden_forecasts]
    return agent(*script, "Ok", tools=tools, authority=authority)


@pytest.mark.parametrize(
    ("query", "found"),
    [("forecasts of weather", ["getWeatherForecast"]), ("выставить счёт покупателю", ["invoice"]), ('" OR * (', [])],
)
async def test_past_a_threshold_the_model_searches_and_finds_only_what_it_may_call(shop, query, found):
    clerk = crowded(shop, call("find_tools", query=query))
    await clerk.run("Hi")
    assert [json.loads(line)["name"] for line in told(clerk)[0].splitlines() if line[0] == "{"] == found
    assert len(clerk.model.prompts[-1].tools) == 5


async def test_a_call_through_the_registry_passes_the_gate_like_any_other(shop):
    script = [
        call("use_tool", name="get_order", arguments='{"order_id": "B-2"}'),
        call("use_tool", name="hidden_forecasts", arguments="{}"),
        call("use_tool", name="refund", arguments='{"order_id": "B-2"'),
        call("use_tool", name="refund", arguments={"order_id": "B-2", "amount": 1}),
    ]
    clerk = crowded(shop, *script)
    result = await clerk.run("Hi")
    assert (result.requests[0].tool, shop.paid) == ("refund", [])
    assert [text[:12] for text in told(clerk)] == ['{"customer":', "Refused: The", "The argument"]
