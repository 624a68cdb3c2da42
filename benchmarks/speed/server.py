"""A Chat Completions server that plays the model. It searches a request's bytes, so that it costs little itself."""

import asyncio
import json
import re
import time
from collections import defaultdict

from aiohttp import web
from clients import ANSWER, MODEL, PAGE_END, WORD

TASK = re.compile(rb"Task ([\w-]+): read (\d+) pages, thinking for (\d+) ms, and say (\d+) words")
OTHER = b"other", b"1", b"0", b"0"  # any other text, such as the fuzzer's, is taken to ask for one page
STREAM = re.compile(rb'"stream":\s*true')
USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}


class Server:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.first: float | None = None
        self.seen: defaultdict[str, list[int]] = defaultdict(list)
        """For each task, how many results each of its requests carried."""
        self.shortened = False

    async def __aenter__(self) -> "Server":
        app = web.Application(client_max_size=2**26)
        app.router.add_post("/v1/chat/completions", self._reply)
        self._runner = web.AppRunner(app, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=4096).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"
        return self

    async def __aexit__(self, *_) -> None:
        await self._runner.cleanup()

    async def _reply(self, request: web.Request) -> web.StreamResponse:
        self.first = self.first or time.perf_counter()
        body = await request.read()
        name, steps, latency, words = found.groups() if (found := TASK.search(body)) else OTHER
        self.seen[name.decode()].append(read := body.count(b'"tool_call_id"'))
        self.shortened |= body.count(PAGE_END.encode()) < read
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

        def line(**chunk) -> bytes:
            return b"data: %s\n\n" % json.dumps(head | {"object": "chat.completion.chunk"} | chunk).encode()

        def delta(fields: dict, reason: str | None = None) -> bytes:
            return line(choices=[{"index": 0, "delta": fields, "finish_reason": reason}])

        end = delta({}, reason) + line(choices=[], usage=USAGE) + b"data: [DONE]\n\n"
        if read < int(steps) or not int(words):
            return web.Response(body=delta(message) + end, content_type="text/event-stream")
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        await response.write(delta({"role": "assistant", "content": ""}))
        word = delta({"content": WORD})
        for _ in range(int(words)):
            await response.write(word)
            await asyncio.sleep(0.001)  # as from a real model, each token arrives by itself
        await response.write_eof(end)
        return response
