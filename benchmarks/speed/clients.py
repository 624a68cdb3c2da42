"""The same agent in each framework, and the process that times one of them.

    python clients.py CLIENT STEPS ROUNDS AT_ONCE LATENCY_MS

The harness starts this in an empty folder, with OPENAI_BASE_URL set. Each client imports its framework itself, and
returns an async function from a run's name and text to its answer.
"""

import asyncio
import json
import os
import sys
import time
from contextlib import AsyncExitStack

MODEL = "bench"
INSTRUCTIONS = "Read every page."
PAGE_END = "END-OF-PAGE"
ANSWER = "I have read them all."
closing = AsyncExitStack()


def read_page(number: int) -> str:
    """Read one page of the book."""
    return f"Page {number}. {'The quick brown fox jumps over the lazy dog. ' * 23}"[: 1024 - len(PAGE_END)] + PAGE_END


def task(name: str, steps: int, latency: int = 0) -> str:
    return f"Task {name}: read {steps} pages, thinking for {latency} ms."


async def uzda(level="analyse"):
    from uzda import Agent, tool

    agent = Agent(
        role="Reader.",
        goal=INSTRUCTIONS,
        tools=[tool(effect="write")(read_page) if level == "act" else read_page],
        authority={"read_page": level},
        limits={"steps": 10_000, "tokens": 100_000_000},
        model=f"openai:{MODEL}",
        store="store",
    )

    async def run(name, text):
        return (await agent.run(text)).output

    return run


async def agno(sqlite=False):
    from agno.agent import Agent
    from agno.models.openai import OpenAIChat

    saving = {}
    if sqlite:
        from agno.db.sqlite import SqliteDb

        saving = {"db": SqliteDb(db_file="agno.db"), "checkpoint": "tool-batch"}
    agent = Agent(model=OpenAIChat(id=MODEL), instructions=INSTRUCTIONS, tools=[read_page], telemetry=False, **saving)

    async def run(name, text):
        return (await agent.arun(text, session_id=name)).content

    return run


async def langgraph():
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

    saver = await closing.enter_async_context(AsyncSqliteSaver.from_conn_string("langgraph.db"))
    agent = create_agent(ChatOpenAI(model=MODEL), [read_page], system_prompt=INSTRUCTIONS, checkpointer=saver)

    async def run(name, text):
        config = {"configurable": {"thread_id": name}, "recursion_limit": 10_000}
        return (await agent.ainvoke({"messages": [{"role": "user", "content": text}]}, config))["messages"][-1].content

    return run


async def openai_agents():
    from agents import Agent, OpenAIChatCompletionsModel, Runner, SQLiteSession, function_tool, set_tracing_disabled
    from openai import AsyncOpenAI

    set_tracing_disabled(True)
    model = OpenAIChatCompletionsModel(MODEL, AsyncOpenAI())
    agent = Agent(name="Reader", instructions=INSTRUCTIONS, tools=[function_tool(read_page)], model=model)

    async def run(name, text):
        session = SQLiteSession(name, "agents.db")
        try:
            return (await Runner.run(agent, text, session=session, max_turns=10_000)).final_output
        finally:
            session.close()

    return run


async def pydantic_ai():
    from pydantic_ai import Agent, UsageLimits
    from pydantic_ai.models.openai import OpenAIChatModel

    agent = Agent(OpenAIChatModel(MODEL), instructions=INSTRUCTIONS, tools=[read_page])

    async def run(name, text):
        return (await agent.run(text, usage_limits=UsageLimits(request_limit=10_000))).output

    return run


CLIENTS = {
    "uzda": uzda,
    "uzda-writes": lambda: uzda("act"),
    "agno": agno,
    "agno-sqlite": lambda: agno(sqlite=True),
    "langgraph": langgraph,
    "openai-agents": openai_agents,
    "pydantic-ai": pydantic_ai,
}


async def main(client: str, steps: int, rounds: int, at_once: int, latency: int) -> None:
    """Prints the wall and CPU seconds of each round. CPU is that of every thread, user and system."""

    async def finish(name: str, steps: int, latency: int) -> None:
        if (answer := await run(name, task(name, steps, latency))) != ANSWER:
            raise RuntimeError(f"The run {name} ended with {answer!r}.")

    async with closing:
        run, times = await CLIENTS[client](), []
        await finish("warm-up", 2, 0)
        for number in range(rounds):
            wall, cpu = time.perf_counter(), time.process_time()
            await asyncio.gather(*(finish(f"{number}-{i}", steps, latency) for i in range(at_once)))
            times.append([time.perf_counter() - wall, time.process_time() - cpu])
    print(json.dumps(times))


if __name__ == "__main__":
    if not os.environ.get("OPENAI_BASE_URL", "").startswith("http://127.0.0.1:"):
        sys.exit("This talks only to the harness's own server. Run `python benchmarks/speed`.")
    asyncio.run(main(sys.argv[1], *map(int, sys.argv[2:])))
