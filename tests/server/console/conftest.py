import shutil

import pytest
from support import ModelServer, write

from uzda import Agent
from uzda.journal.store import open_store
from uzda.server import tokens
from uzda.testing import ScriptedModel, call

TOOLS = """
    from decimal import Decimal
    from pathlib import Path
    from uzda import tool

    HERE = Path(__file__).parent

    @tool(effect="read")
    def mail() -> str:
        return (HERE / "mail").read_text()

    @tool(effect="read", trusted=True)
    def echo(text: str) -> str:
        return text

    @tool(effect="read", trusted=True)
    def recite() -> list[str]:
        return ["Z-9", "Y-1"]

    @tool(effect="critical", trusted=True)
    def wire(amount: Decimal, to: str = "", more: dict | None = None) -> str:
        with open(HERE / "wired", "a") as wired:
            print(amount, file=wired)
        return "Wired."

    @tool(effect="write", trusted=True)
    def book(seats: int) -> str:
        return "Booked."

    @tool(effect="critical", trusted=True)
    def flaky() -> str:
        raise OSError("The line went dead.")
"""
LOOP = {
    "graph": None,
    "inputs": None,
    "tools": [{"python": "tools.py"}],
    "authority": {
        "mail": "analyse",
        "echo": "analyse",
        "recite": "analyse",
        "flaky": "act",
        "book": [{"level": "propose", "by": "user"}],
        "wire": [{"level": "propose", "by": "manager", "why": "Check {args.to}."}],
    },
}


class Console:
    """A served agent, and browsers that are signed in to it. Whatever goes wrong in a page fails the test."""

    def __init__(self, server, model, browser):
        self.server, self.model, self.browser, self.faults = server, model, browser, []

    def start(self, **fields):
        """With a model's loop. `server.start()` gives a graph."""
        write(self.server.folder, tools_py=TOOLS)
        self.server.start(**LOOP | fields)

    async def seed(self, *script, text="Hello", user="c-1", **options):
        return await Agent.load(self.server.folder, model=ScriptedModel(*script)).run(text, user=user, **options)

    async def wire(self, amount, **options):
        return (await self.seed(call("wire", amount=amount), **options)).requests[0]

    def wired(self):
        return path.read_text().split() if (path := self.server.folder / "wired").exists() else []

    async def token(self, user="m-7", roles=("operator", "manager")):
        return await tokens.create(open_store(), user, roles)

    async def visit(self, address, **options):
        page = await (await self.browser.new_context(base_url=self.server.url, **options)).new_page()
        page.set_default_timeout(15_000)
        page.on("pageerror", lambda it: self.faults.append(it))
        page.on("console", lambda it: "Failed to load resource" in it.text or self.faults.append(it.text))
        page.on("request", lambda it: it.url.startswith((self.server.url, "data:")) or self.faults.append(it.url))
        await page.goto(address)
        return page

    async def open(self, place, *who, **options):
        page = await self.visit(f"/#token={await self.token(*who)}", **options)
        await page.wait_for_function("() => !location.hash.includes('token')")
        await page.evaluate("it => { location.hash = it }", f"#/{place}")  # `goto` could lose to the page's own move
        return page


@pytest.fixture
async def console(server, monkeypatch):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    playwright = pytest.importorskip("playwright.async_api")
    playwright.expect.set_options(timeout=15_000)
    with ModelServer() as model:
        monkeypatch.setenv("OPENAI_BASE_URL", model.url)
        monkeypatch.setenv("OPENAI_API_KEY", "sk-test-key")
        monkeypatch.setenv("UZDA_MODEL", "openai:test")
        model.script += ["All done."] * 9
        async with playwright.async_playwright() as driver:
            browser = await driver.chromium.launch(executable_path=chromium)
            yield (made := Console(server, model, browser))
            await browser.close()
    assert made.faults == []
