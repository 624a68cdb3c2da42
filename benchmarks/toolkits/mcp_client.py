"""Times an MCP call over stdio: the bare SDK's, the tool's alone, and a whole step of an Agent (model, gate, journal).

"SDK step" is a read step whose tool is the bare SDK's call, which shows what the runtime costs without the toolkit.
This file is not called mcp.py, as it would be imported in place of the SDK.
"""

import asyncio
import statistics
import sys
import tempfile
import time
from pathlib import Path

from mcp import Client, StdioServerParameters

from uzda import Agent, tool
from uzda.testing import ScriptedModel, call
from uzda.toolkits import Site
from uzda.toolkits.mcp import tools
from uzda.toolkits.mcp.settings import Settings
from uzda.types import ContractError

SERVER = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("bench")
@server.tool(structured_output=False)
def text(size: int) -> str:
    return "x" * size
server.run()
"""
COMMAND = [sys.executable, "-c", SERVER]
ROUNDS = 15


async def compare(folder: Path, client: Client, size: int, calls: int) -> None:
    settings = {"name": "bench", "command": COMMAND}
    [ours] = tools(Settings(**settings), Site(folder, lambda: folder, "bench", ContractError, written=settings))

    async def bare():
        for _ in range(calls):
            assert not (await client.call_tool("text", {"size": size})).is_error

    async def alone():
        for _ in range(calls):
            assert len(await ours(args={"size": size}, facts=ours.facts)) == size

    @tool(effect="read")
    async def bench_text(size: int) -> str:
        return (await client.call_tool("text", {"size": size})).content[0].text

    def steps(effect: str | None):
        agent = Agent(
            role="Clerk.",
            goal="Call.",
            tools=[{"mcp": settings, "declare": {"text": {"effect": effect}}} if effect else bench_text],
            authority={"*": "act"},
            limits={"steps": 1000, "tokens": 10**9},
            model=ScriptedModel(*[*(call("bench_text", size=size + i) for i in range(calls)), "Done."] * (ROUNDS + 1)),
            store=folder / str(effect),
        )

        async def run():
            result = await agent.run("Go")
            assert [it.outcome for it in result.events if it.kind == "settled"] == ["done"] * calls

        return run

    ways = {"bare SDK": bare, "tool alone": alone, "SDK step": steps(None)}
    ways |= {"read step": steps("read"), "write step": steps("write")}
    times = {name: [] for name in ways}
    for _ in range(ROUNDS + 1):  # in turns, so that a busy moment falls on all alike. The first round warms up.
        for name, way in ways.items():
            start = time.perf_counter()
            await way()
            times[name].append((time.perf_counter() - start) / calls)
    print(f"A result of {size:,} characters, median of {ROUNDS} rounds of {calls} calls:")
    for name, own in times.items():
        ratio = statistics.median(a / b for a, b in zip(own[1:], times["bare SDK"][1:], strict=True))
        print(f"  {name:<11} {statistics.median(own[1:]) * 1000:7.2f} ms  {ratio - 1:+.0%}")


async def main() -> None:
    async with Client(StdioServerParameters(command=COMMAND[0], args=COMMAND[1:])) as client:
        for size, calls in ((100, 40), (500_000, 8)):
            with tempfile.TemporaryDirectory() as folder:
                await compare(Path(folder), client, size, calls)


if __name__ == "__main__":
    asyncio.run(main())
