"""A Chat Completions server that plays the model. It searches a request's bytes, so that it costs little itself."""

import asyncio
import json
import re
import time
from collections import defaultdict

from aiohttp import web
from clients import ANSWER, MODEL, PAGE_END

TASK = re.compile(rb"Task ([\w-]+): read (\d+) pages, thinking for (\d+) ms")
STREAM = re.compile(rb'"stream":\s*true')
USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}


class Server:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.first: float | None = None
        self.seen: defaultdict[str, list[int]] = defaultdict(list)
        """For each task, how many whole results each of its requests carried."""

    async def __aenter__(self) -> "Server":
        app = web.Application(client_max_size=2**26)
        app.router.add_post("/v1/chat/completions", self._reply)
        self._runner = web.AppRunner(app, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"
        return self

    async def __aexit__(self, *_) -> None:
        await self._runner.cleanup()

    async def _reply(self, request: web.Request) -> web.Response:
        self.first = self.first or time.perf_counter()
        body = await request.read()
        name, steps, latency = TASK.search(body).groups()
        self.seen[name.decode()].append(read := body.count(PAGE_END.encode()))
        await asyncio.sleep(int(latency) / 1000)

        message, reason = {"role": "assistant", "content": ANSWER}, "stop"
        if read < int(steps):
            function = {"name": "read_page", "arguments": json.dumps({"number": read + 1})}
            call = {"index": 0, "id": f"call_{read}", "type": "function", "function": function}
            message, reason = {"role": "assistant", "content": None, "tool_calls": [call]}, "tool_calls"
        head = {"id": f"reply-{name.decode()}-{read}", "created": int(time.time()), "model": MODEL}
        if not STREAM.search(body):
            choice = {"index": 0, "message": message, "finish_reason": reason}
            return web.json_response(head | {"object": "chat.completion", "choices": [choice], "usage": USAGE})
        chunks = (
            {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
            {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]},
            {"choices": [], "usage": USAGE},
        )
        lines = [json.dumps(head | {"object": "chat.completion.chunk"} | chunk) for chunk in chunks] + ["[DONE]"]
        return web.Response(text="".join(f"data: {line}\n\n" for line in lines), content_type="text/event-stream")
