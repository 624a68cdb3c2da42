import asyncio
import re
import subprocess

import httpx
import pytest
import yaml
from support import UZDA, eventually, write

from uzda.journal.store import open_store
from uzda.server import tokens

AGENT = """
    name: shop
    role: Clerk.
    goal: Pay.
    tools: [{python: till.py}]
    inputs: {note: {type: string, default: ""}}
    limits: {wait: %s}
    authority:
      pay: [{when: args.amount <= 50, level: act}, {level: propose, by: manager, why: The zebra rule.}]
    graph:
      read:
        python: till.py:read
        next: [{when: state.read > 0, to: pay}, {to: ask}]
      ask: {ask: "How much?", next: read}
      pay: {tool: pay, args: {amount: state.read}, next: paid, on_error: unpaid}
      paid: {say: "{state.pay}"}
      unpaid: {say: Not paid.}
"""
TILL = """
    import asyncio
    from pathlib import Path
    from uzda import tool

    HERE = Path(__file__).parent

    @tool(effect="critical", trusted=True)
    def pay(amount: int) -> str:
        with open(HERE / "paid", "a") as paid:
            print(amount, file=paid)
        return f"Paid {amount}."

    @tool(effect="read", trusted=True)
    async def slow() -> int:
        return await read("1")

    async def read(text):
        while (HERE / "hold").exists():
            await asyncio.sleep(0.02)
        if text == "fail":
            raise OSError("db.internal is down")
        return int(text) if text.isascii() and text.isdecimal() and len(text) < 9 else 0
"""


class Server:
    """`uzda serve` as a process of its own, on a free port."""

    def __init__(self, folder):
        self.folder, self.process, self.clients = folder, None, []

    def start(self, *options, wait="72h", **fields):
        write(
            self.folder, agent_yaml=yaml.safe_dump(yaml.safe_load(AGENT % wait) | fields, sort_keys=False), till_py=TILL
        )
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen([*UZDA, "serve", self.folder, "--port", "0", *options], stderr=log)
        eventually(lambda: "Serving" in self.log() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log()
        self.url = re.search(r"http://\S+", self.log())[0]
        for client in self.clients:
            client.base_url = self.url
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def log(self):
        return (self.folder / "log").read_text()

    def bearer(self, token):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.clients.append(httpx.Client(base_url=self.url, headers=headers, timeout=30, trust_env=False))
        return self.clients[-1]

    def caller(self, user, *roles):
        return self.bearer(asyncio.run(tokens.create(open_store(), user, roles)))

    def hold(self, held=True):
        (self.folder / "hold").touch() if held else (self.folder / "hold").unlink()

    def paid(self):
        return [*map(int, path.read_text().split())] if (path := self.folder / "paid").exists() else []


@pytest.fixture
def server(tmp_path):
    yield (made := Server(tmp_path / "shop"))
    for client in made.clients:
        client.close()
    if made.process:
        made.process.kill()
        made.process.wait()
        assert "Traceback" not in made.log()
