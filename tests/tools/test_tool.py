import asyncio
import contextvars
import threading
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import partial
from typing import Annotated

import pytest
from pydantic import BaseModel, Field
from support import agent, events, told, write

from uzda import Agent, Call, ContractError, ToolError, tool
from uzda.testing import call


def reader(function, *script, **fields):
    return agent(*script, "Ok", tools=[function], authority={"*": "act"}, **fields)


class Address(BaseModel):
    city: str
    height: float = 0


async def test_a_tool_gets_typed_values_and_its_call_which_the_schema_omits():
    got = {}

    def ship(to: Address, on: date, price: Annotated[Decimal, Field(gt=0)], call: Call, json: int = 1):
        """Ship it."""
        got.update(locals())

    clerk = reader(ship, call("ship", to='{"city": "Омск"}', on="2027-01-02", price=0.1), deps="pool")
    result = await clerk.run("Hi", user="c-1")
    assert (got["to"], got["on"], got["price"]) == (Address(city="Омск"), date(2027, 1, 2), Decimal("0.1"))
    assert (got["call"].user, got["call"].deps, got["call"].run) == ("c-1", "pool", result.run)
    spec = clerk.model.prompts[0].tools[0]
    assert (spec.description, list(spec.parameters["properties"])) == ("Ship it.", ["to", "on", "price", "json"])
    assert spec.parameters["properties"]["price"] == {"type": "number", "exclusiveMinimum": 0}


@pytest.mark.parametrize(
    "args",
    [
        {},
        {"x": "many"},
        {"x": 1, "call": 2},
        {"x": "NaN"},
        {"x": "inf"},
        {"x": Decimal("1e999")},
        {"x": 1, "at": {"city": "a", "height": "nan"}},
    ],
)
async def test_invalid_arguments_never_reach_the_tool(args):
    def move(x: float, at: Address | None = None):
        pytest.fail("it ran")

    clerk = reader(move, call("move", **args))
    assert (await clerk.run("Hi")).status == "done"
    assert told(clerk)[0].startswith("Refused: Invalid arguments")


async def test_the_model_reads_a_tool_error_but_of_other_exceptions_only_the_operator_learns():
    @tool(effect="read")
    def fetch(kind: str):
        raise {"tool": ToolError("No such order."), "other": KeyError("password"), "exit": SystemExit(1)}[kind]

    clerk = reader(fetch, [call("fetch", kind=kind) for kind in ("tool", "other", "exit")])
    result = await clerk.run("Hi")
    assert told(clerk) == ["Error: No such order.", "Error: The tool failed.", "Error: The tool failed."]
    assert any("KeyError: 'password'" in (it.detail or "") for it in events(result, "settled"))


async def test_results_of_any_type_reach_the_model_in_real_characters():
    @dataclass
    class Row:
        город: str
        total: Decimal
        address: Address

    @tool(effect="read")
    def fetch(odd: bool):
        return "bad \ud800" if odd else [Row("Тверь", Decimal("1.10"), Address(city="東京"))]

    clerk = reader(fetch, [call("fetch", odd=False), call("fetch", odd=True)])
    await clerk.run("Hi")
    assert told(clerk) == ['[{"город":"Тверь","total":1.10,"address":{"city":"東京","height":0}}]', "bad ?"]


async def test_sync_reads_run_side_by_side_and_leave_the_event_loop_free():
    together, loop, name = threading.Barrier(3, timeout=10), asyncio.get_running_loop(), contextvars.ContextVar("name")

    @tool(effect="read")
    def meet():
        together.wait()
        return asyncio.run_coroutine_threadsafe(asyncio.sleep(0, name.get()), loop).result(10)

    name.set("met")
    clerk = reader(meet, [call("meet")] * 3)
    await clerk.run("Hi")
    assert told(clerk) == ["met"] * 3


async def test_a_read_that_hangs_times_out():
    @tool(effect="read", timeout=0.05)
    async def hang():
        await asyncio.Event().wait()

    clerk = reader(hang, call("hang"))
    await clerk.run("Hi")
    assert told(clerk) == ["Error: The tool did not answer within 0.05 seconds."]


def test_a_tool_is_still_a_function():
    assert tool(name="double")(lambda x: x * 2)(4) == 8


def test_mistakes_in_a_tool_are_named_where_it_is_written():
    def pay(amount: int): ...

    for make, says in [
        (lambda: tool(effect="raed")(pay), "'read', 'write' or 'critical'"),
        (lambda: tool(once=["amout"])(pay), "Did you mean 'amount'?"),
        (lambda: tool(trustd=True)(pay), "Did you mean 'trusted'?"),
        (lambda: tool(pay).verify(lambda amout: True), "Did you mean 'amount'?"),
        (lambda: tool(name="x")(lambda *args: None), "named arguments only"),
    ]:
        with pytest.raises(ContractError, match=r"test_tool.py:\d+") as error:
            make()
        assert says in str(error.value)
    with pytest.raises(ContractError, match="'finish' is taken"):
        agent(tools=[tool(name="finish")(pay)])


async def test_what_a_partial_binds_is_hidden_and_fixed():
    def query(sql: str, tenant: str) -> "NotImported":  # noqa: F821
        """Ask the database."""
        return tenant

    bound = tool(effect="read")(partial(query, tenant="acme"))
    clerk = reader(bound, [call("query", sql="s", tenant="other"), call("query", sql="s")])
    await clerk.run("Hi")
    spec = clerk.model.prompts[0].tools[0]
    assert (spec.description, list(spec.parameters["properties"])) == ("Ask the database.", ["sql"])
    assert told(clerk)[0].startswith("Refused") and told(clerk)[1] == "acme"


async def test_a_method_is_a_tool_of_its_instance_and_an_object_shows_its_public_fields():
    class Till:
        def __init__(self):
            self.total, self._key = 0, "private"

        @tool(effect="write")
        def add(self, amount: int):
            self.total += amount
            return self

        @add.verify
        def added(self, amount):
            return self.total == amount

    clerk = reader(Till().add, call("add", amount=5))
    await clerk.run("Hi")
    assert told(clerk) == ['{"total":5}']


async def test_two_agents_each_get_their_own_neighbours(tmp_path):
    agents = [
        Agent.load(
            write(
                tmp_path / name,
                agent_yaml="role: a\ngoal: b\ngraph: {a: {python: 'tools.py:names'}}",
                tools_py="import clash_a\ndef names():\n    import clash_b\n    return clash_a.NAME + clash_b.NAME",
                clash_a_py="from clash_b import NAME",
                clash_b_py=f"NAME = {name!r}",
            )
        )
        for name in "xy"
    ]
    assert [(await it.run("Hi")).output for it in agents] == ["xx", "yy"]
