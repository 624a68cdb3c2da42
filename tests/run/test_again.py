import asyncio

import pytest
from support import agent, events, told, uzda, write

from uzda import UsageError, audit, tool
from uzda.testing import call

LOOK, REFUND = call("get_order", order_id="A-17"), call("refund", order_id="A-17", amount=100)


async def stored(shop):
    made = shop.agent(LOOK, REFUND, "Refunded.", "Welcome.")
    waiting = await made.run("Refund A-17", user="c-1")
    await made.approve(waiting.requests[0].id, args={"amount": 90})
    return await made.run("Thanks", user="c-1", run=waiting.run)


async def test_a_replay_needs_no_model_tool_or_person_and_stores_nothing(shop):
    done = await stored(shop)
    shop.orders.clear()
    assert (await (made := shop.agent()).replay(done.run)).same
    assert len(shop.paid) == 1 and [len(it.events) for it in await made.runs()] == [len(done.events)]


@pytest.mark.parametrize(
    ("fields", "step", "now"),
    [
        ({"rules": "deny"}, "1/2/0 (the gate)", "deny"),
        ({"rules": [{"when": "get_order('B-2').total > 0", "level": "act"}]}, "1/2/0 (the gate)", "look up get_order"),
        ({"limits": {"steps": 2}}, "1/3", "limit of 2 steps"),
        ({"done_when": [{"check": "len(output) < 5", "why": "Too long."}]}, "1/3/answer", "Too long."),
    ],
)
async def test_a_replay_names_the_first_step_that_goes_another_way(shop, fields, step, now):
    found = await shop.agent(**fields).replay((await stored(shop)).run)
    assert (found.same, found.step) == (False, step) and now in found.now


async def test_runs_that_wait_were_cut_short_or_met_a_cap_replay_the_same(shop):
    once = tool(lambda: "Ok.", name="gift", once=[])
    made = agent(call("gift"), "Ok.", call("gift"), "No.", tools=[once], authority={"gift": "act"})
    for result in [await made.run(), await made.run()]:
        assert (await made.replay(result.run)).same
    made = shop.agent(REFUND, "Fine.", rules=[{"level": "propose", "by": "user"}])
    waiting = await made.run(user="c-1")
    assert (await made.replay(waiting.run)).same
    await made.run("Never mind", user="c-1", run=waiting.run)
    assert (await made.replay(waiting.run)).same


async def test_a_fork_is_a_dry_run_from_its_step_with_another_model(shop):
    done = await stored(shop)
    other = shop.agent(call("refund", order_id="A-17", amount=20), "Twenty.")
    fork = await other.fork(done.run, "1/2")
    assert fork.output == "Twenty." and fork.run != done.run and [it.args["amount"] for it in fork.decisions] == [20]
    assert "120.1" in told(other)[0] and len(shop.paid) == 1
    assert (await other.result(done.run)).output == "Welcome."
    with pytest.raises(UsageError, match="no step '9'"):
        await other.fork(done.run, "9")


async def test_a_live_fork_does_not_pay_again_unasked_nor_undo_what_it_inherited(shop):
    done = await stored(shop)
    other = shop.agent(call("refund", order_id="A-17", amount=20), "Other words.")
    assert f"fork of run {done.run}" in (await other.fork(done.run, "1/2", live=True)).requests[0].why
    late = await other.fork(done.run, "2", live=True)
    assert late.output == "Other words." and events(late, "asked")[0].request.run == late.run
    assert (await other.undo(late.run)).standing == [] and len(shop.paid) == 1
    assert (await audit.backtest(other)).calls == 4


def test_the_commands_replay_and_fork(tmp_path, server):
    write(tmp_path, agent_yaml="role: r\ngoal: g", strict_yaml="role: r\ngoal: g\noutput: {n: integer}")
    server.script += ["First.", "Second."]
    run = uzda("run", tmp_path, "Hi", "--json").json["run"]
    assert "step 1/1" in uzda("show", run, "--steps").stdout
    assert "the same way" in uzda("replay", run).stdout
    assert uzda("replay", run, "--agent", tmp_path / "strict.yaml").returncode == 1
    fork = uzda("fork", run, "--at", "1/1", "--model", "openai:other", "--json").json
    assert (fork["output"], server.requests[-1]["model"]) == ("Second.", "other")
    assert f"forked from {run}" in uzda("show", fork["run"]).stdout


async def test_a_replay_keeps_the_order_in_which_branches_raced(shop):
    async def line(prompt):
        await asyncio.sleep(0.05 * ("item: 1" in prompt.messages[-1].text))
        return "Ok." if prompt.messages[-1].role == "tool" else call("refund", order_id="A-17", amount=5)

    graph = {"m": {"map": "[1, 2]", "each": {"agent": "Pay."}}}
    made = shop.agent(line, repeat=True, graph=graph, limits={"calls": {"refund": 1}})
    assert (await made.replay((await made.run(user="c-1")).run)).same


async def test_a_run_that_may_go_on_has_no_live_fork(shop):
    made = shop.agent(REFUND)
    with pytest.raises(UsageError, match="Cancel it first"):
        await made.fork((await made.run(user="c-1")).run, live=True)
