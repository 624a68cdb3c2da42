"""Times `read_page` through an agent beside aiohttp and the converter alone: python benchmarks/toolkits/web.py"""

import asyncio
import tempfile
import time

import aiohttp
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from html_to_markdown import ConversionOptions, convert

from uzda import Agent
from uzda.testing import ScriptedModel, call

PARAGRAPH = '<p>Доставка по городу занимает <b>два дня</b>, see <a href="/terms">the terms</a>.</p>'


async def measure(paragraphs: int, calls: int, store: str) -> str:
    page = f"<html><body>{PARAGRAPH * paragraphs}</body></html>".encode()

    async def serve(request):
        return web.Response(body=page, content_type="text/html", charset="utf-8")

    async with RawTestServer(serve, host="127.0.0.1") as server, aiohttp.ClientSession() as session:
        url = str(server.make_url("/"))
        model = ScriptedModel(*(call("read_page", url=f"{url}{i}") for i in range(calls)), "Done.")
        tools = [{"web": {"private": "127.0.0.1"}}]
        agent = Agent(
            role="Reader.",
            allow={"url": [f"{url}*"]},
            goal="Read.",
            tools=tools,
            model=model,
            store=store,
            limits={"steps": 999, "tokens": 10**9},
        )
        start = time.perf_counter()
        result = await agent.run(f"Read {url}")
        ours = (time.perf_counter() - start) / calls
        assert [it.outcome for it in result.events if it.kind == "settled"] == ["done"] * calls
        start = time.perf_counter()
        for _ in range(calls):
            async with session.get(url) as response:
                convert(await response.text(), ConversionOptions(base_url=url))
        bare = (time.perf_counter() - start) / calls
    return f"{len(page):>9,} bytes: agent {ours * 1000:.1f} ms, bare {bare * 1000:.1f} ms, {ours / bare:.2f}x"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(measure(1, 1, folder))  # imports
        print(asyncio.run(measure(50, 50, folder)))
        print(asyncio.run(measure(35_000, 3, folder)))
