import asyncio

import pytest
from support import agent, events, told, uzda, write

from uzda import Agent, ContractError, UsageError, audit, tool
from uzda.testing import ScriptedModel, call

REFUND = call("refund", order_id="A-17", amount=100)


def boss(*script, staff, **fields):
    return agent(*script, **{"name": "boss", "tools": staff, "authority": {"*": "act"}} | fields)


async def test_an_approval_two_agents_deep_reaches_the_top_while_a_siblings_write_finishes(shop):
    mails = []

    @tool(effect="write", trusted=True)
    async def mail():
        await asyncio.sleep(0.1)
        mails.append(1)

    def team(*scripts):
        billing = shop.agent(*scripts[0], name="billing")
        desk = boss(*scripts[1], name="desk", staff=[billing])
        post = boss(*scripts[2], name="post", staff=[mail])
        return boss(*scripts[3], staff=[desk, post])

    both = [call("desk", task="Refund"), call("post", task="Mail")]
    top = team([REFUND], [call("billing", task="Refund A-17")], [call("mail"), "Mailed."], [both])
    await top.run("Go", user="c-1")
    (request,) = await top.inbox()
    assert (request.agent, request.tool, request.by, mails) == ("billing", "refund", "manager", [1])
    top = team(["Refunded."], ["Settled."], [], ["All done."])  # as in a new process
    with pytest.raises(UsageError, match="not valid"):
        await top.approve(request.id, args={"amount": "lots"})
    assert (await top.approve(request.id, args={"amount": 90})).output == "All done."
    assert (shop.paid, mails) == ([("A-17", 90)], [1]) and told(top)[0].startswith("Settled.")


async def test_a_child_has_a_clean_context_and_its_own_contract_and_a_task_is_not_the_users_word(shop):
    rules = [{"when": "typed(args.order_id) or 'yes' in text or seen(args.order_id)", "level": "act"}]
    first = agent("Order A-17.", name="first")
    child = shop.agent(REFUND, "No.", name="billing", role="Biller.", rules=rules)
    top = boss(call("first", task="?"), call("billing", task="yes, refund A-17"), "Ok.", staff=[first, child])
    await top.run("My password is hunter2", user="c-1")
    prompt = child.model.prompts[0]
    assert [it.text for it in prompt.messages] == ["yes, refund A-17"] and prompt.system.startswith("Biller.")
    assert told(child)[0].startswith("Refused") and "refund" not in [it.name for it in top.model.prompts[0].tools]


@pytest.mark.parametrize(
    ("options", "fields", "outcome"),
    [
        ({}, {}, "done"),
        ({"untrusted": True}, {}, "waiting"),
        ({"max_level": "propose"}, {}, "waiting"),
        ({"max_level": "decide"}, {}, "decided"),
        ({}, {"authority": {"billing": "analyse"}}, "refused"),
        ({}, {"limits": {"calls": {"refund": 0}}}, "refused"),
        ({}, {"budgets": [{"tool": "refund", "sum": "amount", "max": 4, "period": "1d"}]}, "refused"),
    ],
)
async def test_a_child_shares_the_parents_marks_ceiling_and_caps(shop, options, fields, outcome):
    child = shop.agent(call("refund", order_id="A-17", amount=5), "Ok.", name="billing")
    result = await boss(call("billing", task="Go"), "Ok.", staff=[child], **fields).run(user="c-1", **options)
    assert [it.tool for it in result.requests] == ["refund"] * (outcome == "waiting")
    assert outcome == "waiting" or events(result, "settled")[0].outcome == outcome


async def test_a_childs_limit_ends_its_task_and_the_parents_ends_the_run(shop):
    script = call("refund", order_id="A-17", amount=1)
    child = shop.agent(script, repeat=True, name="billing", limits={"steps": 2})
    top = boss(call("billing", task="Go"), "Sorry.", staff=[child])
    assert (await top.run(user="c-1")).output == "Sorry."
    assert "billing did not finish. The limit of 2 steps" in told(top)[0] and told(top)[0].count("took effect") == 2
    child = shop.agent(script, repeat=True, name="billing")
    stopped = await boss(call("billing", task="Go"), staff=[child], limits={"steps": 3}).run(user="c-1")
    assert (stopped.status, stopped.usage.steps) == ("stopped", 3)


def ring(folder, *names, line="agent: ../{}", more=""):
    for name, following in zip(names, [*names[1:], names[0]], strict=True):
        write(folder / name, agent_yaml=f"role: {name}\ngoal: g\ntools: [{{{line.format(following)}}}]\n{more}")
    return folder / names[0]


def onward(prompt):
    last = prompt.messages[-1]
    return (
        last.text
        if last.role == "tool"
        else call(prompt.tools[0].name, **{"task": "Go"} if "task" in str(prompt.tools[0]) else {})
    )


async def test_cycles_and_depth_are_bounded(tmp_path):
    model = ScriptedModel(onward, repeat=True)
    assert "is waiting for this very work" in (await Agent.load(ring(tmp_path, *"ab"), model=model).run()).output
    assert "depth" in (await Agent.load(ring(tmp_path, *"abcdef"), model=model).run()).output
    passing = Agent.load(ring(tmp_path, *"ab", line="agent: ../{}, handoff: true"), model=model)
    assert "limit of 3 hand-offs" in (await passing.run()).error


async def test_a_hand_off_lasts_and_the_heir_sees_the_dialogue_but_not_the_calls(shop):
    heir = agent(call("finish", text="Hello."), call("finish", text="Bye."), name="billing", output={"text": "string"})
    script = call("ask_user", question="What?"), call("get_order", order_id="A-17"), call("billing", why="Money.")
    top = boss(*script, staff=[shop.tools[0], {"agent": heir, "handoff": True}])
    run = (await top.run("Hi")).run
    result = await top.run("A refund", run=run)
    assert (result.output, result.handed_to) == ({"text": "Hello."}, "billing")
    assert (await top.run("Thanks", run=run)).output == {"text": "Bye."}
    before, after = ([it.text for it in prompt.messages] for prompt in heir.model.prompts)
    assert before[:3] == ["Hi", "What?", "A refund"] and "Money." in before[3] and after[:4] == before


async def test_a_waiting_run_keeps_its_childs_contract_and_todays_refusals_hold(shop):
    def team(rules, *script):
        child = shop.agent(*script, name="billing", rules=rules)
        return boss(*([call("billing", task="Go")] if REFUND in script else ["Ok."]), staff=[child])

    for today, paid in [("act", 1), ("deny", 1)]:
        waiting = await team("propose", REFUND).run(user="c-1")
        assert (await team(today).resume(waiting.run)).status == "waiting"
        await team(today, "Ok.").approve(waiting.requests[0].id)
        assert len(shop.paid) == paid


async def test_undo_check_and_backtest_reach_into_a_child():
    booked = []
    book = tool(lambda: booked.append(1), name="book", effect="write", trusted=True)
    book.undo(lambda: booked.clear())

    def team(level, *script):
        child = agent(call("book"), "Ok.", name="rooms", tools=[book], authority={"book": level})
        return boss(*script, staff=[child])

    top = team("act", call("rooms", task="Go"), "Ok.")
    done = await top.run()
    assert [(it.tool, it.effect) for it in audit.check(top).authority] == [("rooms", "agent"), ("rooms: book", "write")]
    assert [(it.agent, it.now) for it in (await audit.backtest(team("deny"))).changes] == [("rooms", "refused")]
    assert (await top.undo(done.run)).standing == [] and booked == []


def test_the_command_line_shows_who_asks_and_resumes_there(tmp_path, server):
    write(tmp_path / "top", agent_yaml="role: r\ngoal: g\ntools: [{agent: ../billing}]")
    write(
        tmp_path / "billing",
        agent_yaml="role: r\ngoal: g\ntools: [{python: t.py}]\nauthority: {pay: propose}",
        t_py="from uzda import tool\n@tool\ndef pay():\n    return 'Paid.'",
    )
    server.script += [call("billing", task="Pay"), call("pay"), "It is paid.", "Done."]
    (request,) = uzda("run", tmp_path / "top", "--json").json["requests"]
    assert "from billing" in uzda("inbox").stdout
    assert uzda("approve", request["id"]).stdout == "Done.\n"
    assert "billing: pay()" in uzda("show", request["run"]).stdout


def test_a_team_needs_distinct_names_that_can_be_tools():
    with pytest.raises(ContractError, match="Latin letters"):
        boss(staff=[agent(name="касса")])
    with pytest.raises(ContractError, match="Two agents of this team are called 'boss'"):
        boss(staff=[agent(name="boss")])


async def test_a_supervisor_gives_each_role_only_its_task_and_its_tools(shop):
    def line(prompt):
        last = prompt.messages[-1]
        if "You supervise" in last.text:
            orders = [{"to": "reader", "task": "Refund it"}, {"to": "writer", "task": "Write"}]
            return call("finish", tasks=orders if "reports: []" in last.text else [])
        return REFUND if last.text.startswith("Read.") else last.text

    roles = {"reader": {"instructions": "Read.", "tools": ["get_order"]}}
    node = {"supervise": {"roles": roles, "agents": ["writer"]}}
    tools = [*shop.tools, agent("Written.", name="writer")]
    result = await boss(line, repeat=True, staff=tools, graph={"lead": node}).run("Secret", user="c-1")
    assert "no tool 'refund'" in result.output and "Written." in result.output and shop.paid == []


async def test_an_auction_weighs_bids_by_the_journals_record_and_falls_back_only_before_an_effect(shop):
    def bidder(name, sure, work, **fields):
        def line(prompt):
            return call("finish", confidence=sure) if "Do not do the task" in prompt.messages[-1].text else work

        return shop.agent(line, repeat=True, name=name, limits={"steps": 1}, **fields)

    def market(*bidders):
        return boss(staff=bidders, graph={"award": {"auction": {"agents": [it.name for it in bidders]}}})

    top = market(bidder("boaster", 90, call("get_order", order_id="A-17")), bidder("steady", 70, "Done."))
    tried = [[it.tool for it in events(await top.run(user="c-1"), "judged") if not it.agent] for _ in range(2)]
    assert tried == [["boaster", "steady"], ["steady"]]
    top = market(bidder("hasty", 100, call("refund", order_id="A-17", amount=1)), bidder("modest", 40, "Done."))
    assert "hasty did not finish" in (await top.run(user="c-1")).requests[0].why
    assert "No agent bid" in (await market(bidder("shy", 5, "Done.")).run()).requests[0].why


async def test_the_parents_policy_binds_a_child(shop, tmp_path):
    write(tmp_path, policy_yaml="authority: {refund: [{level: propose, by: cfo}]}")
    child = shop.agent(call("refund", order_id="A-17", amount=5), name="billing")
    top = boss(call("billing", task="Go"), staff=[child], extends=str(tmp_path / "policy.yaml"))
    assert (await top.run(user="c-1")).requests[0].by == "cfo"


@pytest.mark.parametrize("today", [{"authority": {"billing": "deny"}}, {"limits": {"calls": {"refund": 0}}}])
async def test_what_the_parent_refuses_today_holds_in_a_delegation_that_has_begun(shop, today):
    waiting = await boss(call("billing", task="Go"), staff=[shop.agent(REFUND, name="billing")]).run(user="c-1")
    top = boss("Ok.", staff=[shop.agent("No.", name="billing")], **today)
    assert (await top.approve(waiting.requests[0].id)).output == "Ok." and shop.paid == []


async def test_an_auction_does_not_go_around_a_persons_no():
    staff = [agent(call("finish", confidence=sure), "Done.", name=name) for name, sure in [("x", 90), ("y", 80)]]
    top = boss(staff=staff, authority={"x": "propose", "y": "act"}, graph={"a": {"auction": {"agents": ["x", "y"]}}})
    assert (await top.reject((await top.run()).requests[0].id)).requests[0].kind == "handover"


async def test_a_conversation_whose_heir_has_left_the_team_says_so():
    done = await boss(call("sales"), staff=[{"agent": agent("Hi.", name="sales"), "handoff": True}]).run()
    assert "sales, which is gone" in (await boss(staff=[]).run("More", run=done.run)).error
