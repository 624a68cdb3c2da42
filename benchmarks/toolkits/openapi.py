"""Times loading a spec beside parsing it, and a call beside aiohttp alone: python benchmarks/toolkits/openapi.py"""

import asyncio
import json
import tempfile
import time
from pathlib import Path

import aiohttp
import yaml
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from uzda import Agent
from uzda.testing import ScriptedModel, call


def spec(operations: int) -> dict:
    """Half of them are writes, each with a body that refers to ten more schemas, in a ring."""
    paths, schemas = {}, {}
    for i in range(operations // 2):
        fields = {f"field{n}": {"type": "string", "nullable": True} for n in range(10)}
        schemas[f"S{i}"] = {
            "properties": fields | {"next": {"$ref": f"#/components/schemas/S{i // 10 * 10 + (i + 1) % 10}"}}
        }
        body = {"content": {"application/json": {"schema": {"$ref": f"#/components/schemas/S{i}"}}}}
        paths[f"/r{i}/{{id}}"] = {
            "get": {"operationId": f"get{i}"},
            "put": {"operationId": f"put{i}", "requestBody": body},
        }
    return {"openapi": "3.0.3", "paths": paths, "components": {"schemas": schemas}}


def agent(file: Path, url: str, *script) -> Agent:
    tools = [{"openapi": {"name": "crm", "spec": str(file), "url": url, "headers": {"X-Key": "made-up-key"}}}]
    limits = {"steps": 999, "tokens": 10**9}
    return Agent(
        role="Clerk.", goal="Read.", tools=tools, model=ScriptedModel(*script), store=file.parent, limits=limits
    )


def compared(what: str, ours: float, bare: float) -> str:
    return f"{what}: agent {ours * 1000:.1f} ms, bare {bare * 1000:.1f} ms, {ours / bare:.2f}x"


def loading(file: Path, operations: int) -> str:
    is_json = file.suffix == ".json"
    file.write_text((json.dumps if is_json else yaml.safe_dump)(spec(operations)))
    start = time.perf_counter()
    agent(file, "http://127.0.0.1")  # never called
    middle = time.perf_counter()
    json.loads(file.read_text()) if is_json else yaml.load(file.read_text(), yaml.CSafeLoader)
    return compared(f"load {operations:,} operations, {file.suffix}", middle - start, time.perf_counter() - middle)


async def calling(file: Path, rows: int, calls: int) -> str:
    body = json.dumps([{"id": i, "total": 120.1, "city": "Тверь"} for i in range(rows)]).encode()

    async def serve(request):
        return web.Response(body=body, content_type="application/json")

    async with RawTestServer(serve, host="127.0.0.1") as server, aiohttp.ClientSession() as session:
        clerk = agent(file, str(server.make_url("")), *(call("crm_get0", id=str(i)) for i in range(calls)), "Done.")
        start = time.perf_counter()
        result = await clerk.run("Go.")
        middle = time.perf_counter()
        for _ in range(calls):
            async with session.get(server.make_url("/r0/7")) as response:
                await response.json()
        bare = time.perf_counter() - middle
    assert [it.outcome for it in result.events if it.kind == "settled"] == ["done"] * calls
    return compared(f"call, {len(body):,} bytes", (middle - start) / calls, bare / calls)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        small = Path(folder, "small.json")
        loading(small, 20), asyncio.run(calling(small, 1, 1))  # imports
        print(loading(small, 20))
        print(loading(Path(folder, "large.json"), 1000))
        print(loading(Path(folder, "large.yaml"), 1000))
        print(asyncio.run(calling(small, 1, 100)))
        print(asyncio.run(calling(small, 50_000, 3)))
