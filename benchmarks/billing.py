"""What the input of a long run is billed, with caching priced in, beside a loop that keeps everything.

    python benchmarks/billing.py [--steps 100] [--seed 0]

A loopback server plays the model and the provider's cache, on the requests that Uzda really sends. Each step reads a
result of 1 to 20 KB. Afterwards, outside the bill, the model reads every result back by its handle, and the server
compares. The other loop is the best that keeping everything can do: the same prompt, and each request a full cache hit
on the one before. A token is taken as four bytes. This model never needs an old result; a real one pays for each
that it reads again.

anthropic  A prefix is cached only at a breakpoint, and found from one up to 20 blocks on. Reads cost 0.1, writes 1.25.
openai     Every prefix is cached by itself. Reads cost 0.1 (the newest models) or 0.5 (older ones), and writes 1.
"""

import argparse
import asyncio
import json
import os
import random
import re
import tempfile
from hashlib import sha256
from itertools import accumulate

from aiohttp import web

from uzda import Agent, tool

PRICES = [("anthropic", 0.1, 1.25), ("openai", 0.1, 1.0), ("openai", 0.5, 1.0)]
CUT = re.compile(r'(.*)\n\[Cut at .*read_result\(handle="(.+)", offset=(\d+)\)\.\]', re.DOTALL)


class Provider:
    def __init__(self, protocol: str, pages: list[str]):
        self.protocol, self.pages = protocol, pages
        self.cached: set[bytes] = set()
        self.read = self.written = self.plain = self.first = self.requests = self.read_back = 0
        self.script = self.play()
        next(self.script)

    def play(self):
        for number in range(len(self.pages)):
            body = yield "read_page", {"number": number}
        handles = re.findall(r'handle=\\"([\d/]+)\\", offset=0', json.dumps(body["messages"]))
        results = results_in(body)
        for number, page in enumerate(self.pages):
            text = results[number]
            if number < len(handles):
                text = results_in((yield "read_result", {"handle": handles[number]}))[-1]
            while cut := CUT.fullmatch(text):
                text = cut[1] + results_in((yield "read_result", {"handle": cut[2], "offset": int(cut[3])}))[-1]
            self.read_back += text == page
        yield None

    def bill(self, body: dict) -> None:
        blocks = [*body.get("tools", ()), *as_blocks(body.get("system", []))]
        for message in body["messages"]:
            blocks += as_blocks(message["content"]) if self.protocol == "anthropic" else [message]
        marked = [i for i, block in enumerate(blocks) if block.pop("cache_control", None) or self.protocol == "openai"]
        assert self.protocol == "openai" or len(marked) <= 4
        texts = [json.dumps(block).encode() for block in blocks]
        prefixes = list(accumulate(texts, lambda before, text: sha256(before + text).digest(), initial=b""))[1:]
        sizes = list(accumulate(map(len, texts)))
        hits = [sizes[i] for mark in marked for i in range(max(mark - 19, 0), mark + 1) if prefixes[i] in self.cached]
        read, stored = max(hits, default=0), sizes[marked[-1]] if marked else 0
        self.read, self.written, self.plain = (
            self.read + read,
            self.written + stored - read,
            self.plain + sizes[-1] - stored,
        )
        self.cached.update(prefixes[i] for i in marked)
        self.first = self.first or sizes[-1]

    async def reply(self, request: web.Request) -> web.Response:
        body = json.loads(await request.read())
        self.requests += 1
        if self.requests <= len(self.pages) + 1:
            self.bill(body)
        line, id = self.script.send(body) if self.requests > 1 else ("read_page", {"number": 0}), f"c{self.requests}"
        if self.protocol == "anthropic":
            block = (
                {"type": "tool_use", "id": id, "name": line[0], "input": line[1]}
                if line
                else {"type": "text", "text": "Ok"}
            )
            stop = {"type": "message_delta", "delta": {"stop_reason": "tool_use" if line else "end_turn"}}
            chunks = [
                {"type": "content_block_start", "index": 0, "content_block": block},
                stop,
                {"type": "message_stop"},
            ]
        else:
            call = line and {"index": 0, "id": id, "function": {"name": line[0], "arguments": json.dumps(line[1])}}
            chunks = [
                {"choices": [{"delta": {"tool_calls": [call]} if line else {"content": "Ok"}, "finish_reason": "stop"}]}
            ]
        return web.Response(
            text="".join(f"data: {json.dumps(it)}\n\n" for it in chunks), content_type="text/event-stream"
        )


def as_blocks(content) -> list[dict]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def results_in(body: dict) -> list[str]:
    found = []
    for message in body["messages"]:
        if message["role"] == "tool":
            found.append(message["content"])
        elif message["role"] == "user":
            found += [as_blocks(it["content"])[0]["text"] for it in as_blocks(message["content"]) if "content" in it]
    return found


async def measure(protocol: str, pages: list[str]) -> Provider:
    provider, app = Provider(protocol, pages), web.Application(client_max_size=2**26)
    app.router.add_post("/{path:.*}", provider.reply)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    os.environ[f"{protocol.upper()}_BASE_URL"] = f"http://127.0.0.1:{runner.addresses[0][1]}"
    os.environ[f"{protocol.upper()}_API_KEY"] = "none"
    os.environ["UZDA_MODEL"] = f"{protocol}:bench"

    @tool(effect="read")
    def read_page(number: int) -> str:
        return pages[number]

    with tempfile.TemporaryDirectory() as store:
        limits = {"steps": 100_000, "tokens": 10**10}
        agent = Agent(role="Reader.", goal="Read every page.", tools=[read_page], limits=limits, store=store)
        assert (await agent.run("Go.")).output == "Ok"
    await runner.cleanup()
    return provider


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    dice = random.Random(options.seed)
    pages = [dice.randbytes(dice.randint(1000, 20_000) // 2).hex() for _ in range(options.steps)]
    providers = {protocol: asyncio.run(measure(protocol, pages)) for protocol in ("anthropic", "openai")}
    for protocol, read, write in PRICES:
        it = providers[protocol]
        sizes = list(accumulate(map(len, pages), initial=it.first))  # the calls themselves are left out, in its favour
        other, ours = read * sum(sizes[:-1]) + write * sizes[-1], read * it.read + write * it.written + it.plain
        print(
            f"{protocol}, reads at {read}: {ours / 4:,.0f} tokens billed against {other / 4:,.0f},",
            f"or {ours / other:.2f}; {it.read_back} of {len(pages)} results read back whole",
        )


if __name__ == "__main__":
    main()
