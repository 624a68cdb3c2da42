import os
import subprocess
from decimal import Decimal

import pytest
from support import REFUND_RULES, told

from uzda.testing import call

pytest.importorskip("pydantic_monty", reason="needs the `code` extra")


def coder(shop, *scripts, settings=None, **fields):
    authority = {"run_code": "act", "get_order": "analyse", "refund": REFUND_RULES}
    lines = [call("run_code", code=script) for script in scripts]
    return shop.agent(*lines, "Ok", tools=[*shop.tools, {"code": settings}], **{"authority": authority} | fields)


async def test_each_call_of_a_script_passes_the_gate_and_money_stays_exact(shop):
    script = """
for id in ["A-17", "B-2"]:
    try:
        print(call_tool("refund", order_id=id, amount=get_order(order_id="A-17")["total"] / 10))
    except RuntimeError as error:
        print(error)
{"n": 2}
"""
    clerk = coder(shop, script)
    await clerk.run("Hi", user="c-1")
    assert told(clerk) == ['Sent 12.01.\nrefund: Not this customer\'s order.\n{"n":2}']
    assert shop.paid == [("A-17", Decimal("12.01"))]


async def test_a_script_waits_for_an_approval_that_it_cannot_swallow_and_goes_on_after_a_restart(shop):
    script = """
import random
for amount in [random.randint(1, 40), 100, 2]:
    try:
        refund(order_id="A-17", amount=amount)
    except BaseException:
        pass
"finished"
"""
    result = await coder(shop, script).run("Hi", user="c-1")
    assert (result.requests[0].args["amount"], len(shop.paid)) == (100, 1)
    later = coder(shop)
    await later.approve(result.requests[0].id)
    assert told(later) == ["finished"] and [amount for _, amount in shop.paid[1:]] == [100, 2]


async def test_a_script_that_fails_says_where_and_which_calls_stand(shop):
    clerk = coder(shop, 'refund(order_id="A-17", amount=1)\n1 / 0')
    await clerk.run("Hi", user="c-1")
    assert all(words in told(clerk)[0] for words in ("line 2", "ZeroDivisionError", '"amount":1}) took effect'))


@pytest.mark.parametrize(
    "script",
    [
        "while True: pass",
        "x = []\nwhile True: x.append('x' * 10**6)",
        "while True: print('x' * 1000)",
        "'x' * 2_000_000",
        "def f(): return f()\nf()",
        "open('agent.yaml').read()",
        "import os\nos.environ['HOME']",
        "import subprocess",
        "import datetime\ndatetime.datetime.now()",
        "def (",
        "get_order('A-17')",
        "no_such_tool()",
    ],
)
async def test_a_runaway_or_prying_script_gives_a_short_error_and_leaves_no_process(shop, script):
    clerk = coder(shop, script, settings={"seconds": 0.3, "megabytes": 20})
    assert (await clerk.run("Hi")).status == "done"
    assert told(clerk)[0].startswith("Error: ") and len(told(clerk)[0]) < 5000
    children = subprocess.run(["ps", "-o", "comm=", "--ppid", str(os.getpid())], capture_output=True)
    assert b"monty" not in children.stdout


async def test_a_script_cannot_launder_what_it_has_read_or_made_up(shop):
    rules = [{"when": "seen(args.order_id)", "level": "act"}]
    clerk = coder(shop, "'Z' + '-9'", 'refund(order_id="Z" + "-9", amount=1)', authority={"*": "act", "refund": rules})
    await clerk.run("Hi")
    assert shop.paid == []
    result = await coder(shop, 'refund(order_id="A-17", amount=1)').run("Hi", user="c-1", untrusted=True)
    assert (result.status, shop.paid) == ("waiting", [])
