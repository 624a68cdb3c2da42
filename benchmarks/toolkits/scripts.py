"""What a script saves on a job of 50 calls: look up 25 orders and refund each.

    python benchmarks/toolkits/scripts.py [--orders 25 250]

The model is scripted, so this shows what each way costs, not whether a model would write the script. Tokens are
the bytes of every request and reply, over four, with no caching.
"""

import argparse
import asyncio
import tempfile
import time

from uzda import Agent, tool
from uzda.data import encode
from uzda.testing import ScriptedModel, call

SCRIPT = """
for number in range(ORDERS):
    order = get_order(number=number)
    refund(number=number, amount=order["shipping"])
"Refunded."
"""


async def measure(way: str, orders: int, store: str) -> str:
    paid = []

    @tool(effect="read", trusted=True)
    def get_order(number: int) -> dict:
        """Look up one order."""
        items = [{"sku": f"S-{number}-{i}", "title": "Desk lamp, brass, with a cord", "price": 24.9} for i in range(5)]
        return {"number": number, "customer": "c-1", "status": "late", "shipping": 4.5, "items": items}

    @tool(effect="critical", trusted=True)
    def refund(number: int, amount: float) -> str:
        """Send money back."""
        paid.append(number)
        return "Sent."

    reads = [call("get_order", number=number) for number in range(orders)]
    writes = [call("refund", number=number, amount=4.5) for number in range(orders)]
    lines = {
        "one call a reply": [it for pair in zip(reads, writes, strict=True) for it in pair],
        "all reads, then all writes": [reads, writes],
        "a script": [call("run_code", code=SCRIPT.replace("ORDERS", str(orders)))],
    }[way]
    model, tools = ScriptedModel(*lines, "Done."), [get_order, refund, *["code"] * (way == "a script")]
    agent = Agent(
        role="Clerk.",
        goal="Help.",
        tools=tools,
        authority={"*": "act"},
        limits={"steps": 999},
        model=model,
        store=store,
    )
    start = time.perf_counter()
    result = await agent.run(f"Refund the shipping of the first {orders} orders.")
    seconds = time.perf_counter() - start
    assert (result.status, paid) == ("done", list(range(orders)))
    sent = sum(len(encode([it.system, it.tools, [(m.text, m.calls) for m in it.messages]])) for it in model.prompts)
    tokens = (sent + len(encode(lines))) // 4
    return f"{2 * orders} calls, {way}: {result.usage.steps} steps, {tokens:,} tokens, {seconds * 1000:.0f} ms"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--orders", type=int, nargs="+", default=[25, 250])
    for orders in parser.parse_args().orders:
        for way in ("one call a reply", "all reads, then all writes", "a script"):
            with tempfile.TemporaryDirectory() as store:
                print(asyncio.run(measure(way, orders, store)))
