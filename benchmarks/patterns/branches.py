"""Ten slow steps against one, and the CPU of a map against LangGraph's with its SQLite checkpointer.

    python benchmarks/patterns/branches.py [--items 1000]

The peers are in ../speed/requirements.txt. Each branch awaits one function that gives 100 bytes. In Uzda that is a
tool, which passes the gate and is journalled. CPU is that of all threads, and the median of five runs after a first.
"""

import argparse
import asyncio
import operator
import tempfile
import time
from statistics import median
from typing import Annotated, TypedDict

from uzda import Agent, tool
from uzda.testing import ScriptedModel, call


async def price(sku: int) -> str:
    return f"{sku:0100}"


async def measure(clock, work, *args):
    times = []
    for _ in range(6):
        began = clock()
        await work(*args)
        times.append(clock() - began)
    return median(times[1:])


def uzda(items, store, **way):
    agent = Agent(role="-", goal="-", tools=[tool(price, effect="read")], model=ScriptedModel(), store=store, **way)

    async def run():
        assert len((await agent.run()).output) == items

    return run


async def langgraph(items, store):
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
    from langgraph.graph import START, StateGraph
    from langgraph.types import Send

    class State(TypedDict):
        prices: Annotated[list, operator.add]

    async def each(state):
        return {"prices": [await price(state["sku"])]}

    async def run(graph):
        done = await graph.ainvoke({"prices": []}, {"configurable": {"thread_id": str(time.time())}})
        assert len(done["prices"]) == items

    builder = StateGraph(State).add_node("each", each)
    builder.add_conditional_edges(START, lambda _: [Send("each", {"sku": it}) for it in range(items)])
    async with AsyncSqliteSaver.from_conn_string(f"{store}/langgraph.db") as saver:
        return await measure(time.process_time, run, builder.compile(checkpointer=saver))


async def slow_steps(store):
    @tool(effect="read")
    async def wait(n: int):
        await asyncio.sleep(0.2)

    async def line(prompt):
        if prompt.must_call:
            steps = range(int(prompt.messages[0].text))
            return call("finish", steps=[{"id": f"s{n}", "tool": "wait", "args": {"n": n}} for n in steps])
        return "Done."

    async def slow(prompt):
        await asyncio.sleep(0.2)
        return "Done."

    async def flow(steps):
        return await steps.map(lambda steps, _: steps.think("Think."), range(int(steps.text)))

    ways = {
        "A plan's calls": (line, {"graph": {"p": {"plan": {}}}}),
        "A workflow's replies": (slow, {"workflow": flow}),
    }
    for name, (script, way) in ways.items():
        agent = Agent(role="-", goal="-", tools=[wait], model=ScriptedModel(script, repeat=True), store=store, **way)
        one, ten = [await measure(time.perf_counter, agent.run, count) for count in ("1", "10")]
        print(f"{name}, of 200 ms each: one takes {one * 1000:.0f} ms, and ten {ten * 1000:.0f} ms: {ten / one:.2f}x")


async def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--items", type=int, default=1000)
    items = parser.parse_args().items

    async def flow(steps):
        return await steps.map(lambda steps, sku: steps.call("price", sku=sku), range(items))

    graph = {
        "load": {"python": lambda: list(range(items)), "next": "all"},
        "all": {"map": "state.load", "each": {"tool": "price", "args": {"sku": "item"}}},
    }
    with tempfile.TemporaryDirectory() as store:
        await slow_steps(store)
        ours = {
            name: await measure(time.process_time, uzda(items, store, **way))
            for name, way in (("a graph", {"graph": graph}), ("a workflow", {"workflow": flow}))
        }
        theirs = await langgraph(items, store)
    print(f"A map of {items:,} in LangGraph: {theirs * 1000:.0f} ms of CPU")
    for name, seconds in ours.items():
        print(f"In {name}: {seconds * 1000:.0f} ms, {seconds / theirs:.2f} of that")


asyncio.run(main())
