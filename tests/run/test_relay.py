"""Calls that an agent outside has chosen: the gate and the journal, with no model."""

import asyncio
import subprocess
import sys

import pytest
from support import agent, events, uzda, write

from uzda import Agent, tool
from uzda.types import UsageError

CONTRACT = """
    role: Clerk.
    goal: Pay.
    tools: [{python: till.py}]
    limits: {calls: {pay: 3}, steps: 1}
    output: {reply: string}
    authority:
      mail: analyse
      pay: [{when: args.amount <= 50, level: act}, {level: propose, by: manager}]
"""
TILL = """
    import os
    from decimal import Decimal
    from pathlib import Path
    from uzda import tool

    @tool(effect="critical", trusted=True)
    def pay(amount: Decimal) -> str:
        with open(Path(__file__).with_name("paid"), "a") as paid:
            print(amount, file=paid)
        if "CRASH" in os.environ:
            os._exit(9)
        return f"Paid {amount}."

    @tool(effect="read")
    def mail() -> str:
        return "Pay me."

    @tool(effect="read")
    def hidden() -> str: ...
"""


class Till:
    def __init__(self, folder):
        self.folder = write(folder, agent_yaml=CONTRACT, till_py=TILL, paid_txt="")
        self.agent = Agent.load(folder)

    async def pay(self, amount, **options):
        return await self.call("pay", {"amount": amount}, **options)

    async def call(self, tool, args, **options):
        return await self.agent.call(tool, args, **{"user": "anna", "thread": "t"} | options)

    def paid(self):
        return path.read_text().split() if (path := self.folder / "paid").exists() else []


@pytest.fixture
def till(tmp_path):
    return Till(tmp_path / "till")


async def test_each_call_is_judged_and_the_limit_on_calls_holds_for_the_run(till):
    assert (await till.pay(0.1)).output == {"outcome": "done", "text": "Paid 0.1."}
    for name, args in [("hidden", {}), ("finish", {}), ("ask_user", {}), ("", {}), ("pay", {"amount": "NaN"})]:
        assert (await till.call(name, args)).output["outcome"] == "refused"
    results = [await till.pay(1) for _ in range(3)]
    assert [it.output["outcome"] for it in results] == ["done", "done", "refused"]
    assert (till.paid(), results[-1].usage.steps) == (["0.1", "1", "1"], 0)


async def test_a_call_that_the_command_line_approves_with_other_arguments_is_made_once(till):
    [request] = (await till.pay(120)).requests
    assert (await till.pay(120)).requests == [request]
    with pytest.raises(UsageError, match="earlier call waits"):
        await till.pay(1)
    assert uzda("approve", request.id, "--args", '{"amount": 99}').returncode == 0
    for _ in range(2):
        assert (await till.pay(120)).output["text"] == 'A person changed the arguments to {"amount":99}.\nPaid 99.'
    await till.pay(1)
    assert (await till.pay(120)).status == "waiting"
    assert till.paid() == ["99", "1"]


async def test_a_rejection_is_what_the_repeat_gives(till):
    await till.agent.reject((await till.pay(120)).requests[0].id, "Too much.")
    output = (await till.pay(120)).output
    assert (output["outcome"], "Too much." in output["text"], till.paid()) == ("rejected", True, [])


async def test_an_expired_request_does_not_hold_up_the_next_call(till):
    write(till.folder, agent_yaml=CONTRACT.replace("steps: 1", "wait: 0.05s"))
    till.agent = Agent.load(till.folder)
    await till.pay(120)
    await asyncio.sleep(0.1)
    assert (await till.pay(1)).output["outcome"] == "done"


async def test_a_payment_that_a_crash_broke_off_is_in_doubt_and_not_repeated(till, monkeypatch):
    call = "Agent.load(sys.argv[1]).call('pay', {'amount': 5}, user='anna', thread='t')"
    with monkeypatch.context() as patch:
        patch.setenv("CRASH", "1")
        code = f"import asyncio, sys; from uzda import Agent; asyncio.run({call})"
        assert subprocess.run([sys.executable, "-c", code, till.folder]).returncode == 9
    with pytest.raises(UsageError, match="earlier call waits"):
        await till.pay(6)
    [doubt] = (await till.pay(5)).requests
    await till.agent.answer(doubt.id, "done")
    assert (doubt.kind, (await till.pay(5)).output["outcome"], till.paid()) == ("doubt", "done", ["5"])


async def test_untrusted_text_from_one_call_makes_a_later_payment_wait(till):
    await till.call("mail", {})
    assert "result of mail" in (await till.pay(1)).requests[0].why
    assert (await till.pay(1, thread="u", untrusted=True)).status == "waiting"
    assert (await till.pay(1, thread="v", max_level="decide")).output["outcome"] == "decided"
    assert till.paid() == []


async def test_calls_that_come_together_take_turns(till):
    results = await asyncio.gather(*(till.pay(it) for it in (1, 2, 3)))
    assert [it.output["text"] for it in results] == ["Paid 1.", "Paid 2.", "Paid 3."]
    assert len(events(await till.agent.result(results[0].run), "started")) == 1


async def test_such_a_run_can_be_shown_replayed_backtested_and_counted(till):
    await till.pay(10)
    run = (await till.agent.approve((await till.pay(120)).requests[0].id)).run
    assert "Paid 120." in uzda("show", run).stdout
    assert (await till.agent.replay(run)).same
    assert [it["tasks"] for it in uzda("stats", "--json").json] == [2]
    write(till.folder, agent_yaml=CONTRACT.replace("<= 50", "<= 5"))
    tried = uzda("backtest", till.folder, "--json").json
    assert (tried["calls"], len(tried["changes"]), till.paid()) == (2, 1, ["10", "120"])


async def test_a_call_that_is_sent_again_while_it_runs_is_made_once():
    made = []

    @tool(effect="critical")
    async def pay() -> None:
        made.append(1)
        await asyncio.sleep(0.3)

    clerk = agent(tools=[pay], authority={"pay": "act"})
    first = asyncio.create_task(clerk.call("pay", {}, thread="t"))
    while not made:
        await asyncio.sleep(0.01)
    assert (await clerk.call("pay", {}, thread="t")).output == (await first).output and made == [1]
