"""The same agent in each framework, and the process that times one of them.

    python clients.py CLIENT STEPS ROUNDS AT_ONCE LATENCY_MS WORDS

The harness starts this in an empty folder, with OPENAI_BASE_URL set. Each client imports its framework itself, and
returns two async functions of a run's name and text: one gives its answer, and one the pieces of it as they stream.
"""

import asyncio
import json
import os
import resource
import sys
import time
from contextlib import AsyncExitStack

MODEL = "gpt-4o-mini"  # a name with a price, so that whoever works out costs does so
INSTRUCTIONS = "Read every page."
PAGE_END = "END-OF-PAGE"
ANSWER = "I have read them all."
WORD = " word"
closing = AsyncExitStack()


def read_page(number: int) -> str:
    """Read one page of the book."""
    return f"Page {number}. {'The quick brown fox jumps over the lazy dog. ' * 23}"[: 1024 - len(PAGE_END)] + PAGE_END


def task(name: str, steps: int, latency: int = 0, words: int = 0) -> str:
    return f"Task {name}: read {steps} pages, thinking for {latency} ms, and say {words} words."


async def uzda(level="analyse", store="store", **limits):
    from uzda import Agent, tool

    agent = Agent(
        role="Reader.",
        goal=INSTRUCTIONS,
        tools=[tool(effect="write")(read_page) if level == "act" else read_page],
        authority={"read_page": level},
        limits={"steps": 10_000, "tokens": 100_000_000} | limits,
        model=f"openai:{MODEL}",
        store=store,
    )

    async def run(name, text):
        return (await agent.run(text)).output

    async def stream(name, text):
        return [event.text async for event in agent.stream(text) if event.kind == "delta"]

    return run, stream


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

    async def stream(name, text):
        return [it.content async for it in agent.arun(text, session_id=name, stream=True) if it.event == "RunContent"]

    return run, stream


async def langgraph(url=None):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver as Saver

    if url:
        from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver as Saver

    saver = await closing.enter_async_context(Saver.from_conn_string(url or "langgraph.db"))
    await saver.setup()
    agent = create_agent(ChatOpenAI(model=MODEL), [read_page], system_prompt=INSTRUCTIONS, checkpointer=saver)

    async def run(name, text):
        config = {"configurable": {"thread_id": name}, "recursion_limit": 10_000}
        return (await agent.ainvoke({"messages": [{"role": "user", "content": text}]}, config))["messages"][-1].content

    async def stream(name, text):
        asked, config = {"messages": [{"role": "user", "content": text}]}, {"configurable": {"thread_id": name}}
        chunks = agent.astream(asked, config, stream_mode="messages")
        return [chunk.content async for chunk, _ in chunks if chunk.type != "tool"]

    return run, stream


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

    async def stream(name, text):
        events = (it.data async for it in Runner.run_streamed(agent, text).stream_events() if hasattr(it, "data"))
        return [it.delta async for it in events if it.type == "response.output_text.delta"]

    return run, stream


async def pydantic_ai():
    from pydantic_ai import Agent, UsageLimits
    from pydantic_ai.models.openai import OpenAIChatModel

    agent = Agent(OpenAIChatModel(MODEL), instructions=INSTRUCTIONS, tools=[read_page])

    async def run(name, text):
        return (await agent.run(text, usage_limits=UsageLimits(request_limit=10_000))).output

    async def stream(name, text):
        async with agent.run_stream(text) as result:
            return [piece async for piece in result.stream_text(delta=True, debounce_by=None)]

    return run, stream


CLIENTS = {
    "uzda": uzda,
    "uzda-whole": lambda: uzda(results=100_000_000),
    "uzda-writes": lambda: uzda("act"),
    "agno": agno,
    "agno-sqlite": lambda: agno(sqlite=True),
    "langgraph": langgraph,
    "openai-agents": openai_agents,
    "pydantic-ai": pydantic_ai,
}


async def main(client: str, steps: int, rounds: int, at_once: int, latency: int, words: int) -> None:
    """Prints each round's wall and CPU seconds, and the peak memory. CPU is that of every thread, user and system."""

    async def finish(name: str, steps: int, latency: int, words: int) -> None:
        if words:
            pieces = [piece for piece in await stream(name, task(name, steps, latency, words)) if piece]
            if "".join(pieces) != WORD * words or len(pieces) < words // 2:
                raise RuntimeError(f"The run {name} did not stream each word.")
        elif (answer := await run(name, task(name, steps, latency))) != ANSWER:
            raise RuntimeError(f"The run {name} ended with {answer!r}.")

    async with closing:
        (run, stream), times = await CLIENTS[client](), []
        await finish("warm-up", 2, 0, min(words, 5))
        await asyncio.sleep(1 if rounds else 0)  # whatever loads in the background is start-up too
        for number in range(rounds):
            wall, cpu = time.perf_counter(), time.process_time()
            await asyncio.gather(*(finish(f"{number}-{i}", steps, latency, words) for i in range(at_once)))
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
            times.append([time.perf_counter() - wall, time.process_time() - cpu, peak])
    print(json.dumps(times))


if __name__ == "__main__":
    if not os.environ.get("OPENAI_BASE_URL", "").startswith("http://127.0.0.1:"):
        sys.exit("This talks only to the harness's own server. Run `python benchmarks/speed`.")
    asyncio.run(main(sys.argv[1], *map(int, sys.argv[2:])))
