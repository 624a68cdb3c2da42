import asyncio

import pytest
from support import agent

from uzda import ContractError, ToolError, plan, pursue, tool
from uzda.testing import call

ORDER = {"id": "order", "tool": "get_order", "args": {"order_id": "A-17"}}


def refund(amount, id="pay", order="A-17", **more):
    return {"id": id, "tool": "refund", "args": {"order_id": order, "amount": amount}, **more}


def planned(*steps):
    return call("finish", steps=list(steps))


def planner(shop, *script, settings=None, **fields):
    return shop.agent(*script, graph={"solve": {"plan": settings}}, **fields)


def said(made, number):
    return made.model.prompts[number].messages[-1].text


async def test_it_asks_first_and_a_step_takes_an_earlier_result(shop):
    made = planner(
        shop, call("finish", question="Which?"), planned(refund("$order.total"), ORDER), "Done.", rules="act"
    )
    waiting = await made.run("Refund", user="c-1")
    assert (await made.run("A-17", user="c-1", run=waiting.run)).output == "Done."
    assert [str(amount) for _, amount in shop.paid] == ["120.1"] and "A-17" in str(made.model.prompts[1].messages)


@pytest.mark.parametrize(
    ("steps", "fault"),
    [
        ([refund(5, "b", "B-2")], "Not this customer's order"),
        ([ORDER, refund(500, "b", needs=["order"])], "Only 120.1 was paid"),
        ([refund("lots", "b")], "Invalid arguments"),
        ([{"id": "b", "tool": "wire"}], "no tool 'wire'"),
        ([refund("$nope.total", "b")], "needs 'nope'"),
        ([refund(1, "b", needs=["c"]), refund(1, "c", needs=["b"])], "wait for each other"),
        ([refund(2, "b"), refund(3, "c")], "only 2 more times"),
        ([refund(2)], "same id"),
    ],
)
async def test_nothing_runs_of_a_plan_that_the_contract_would_refuse(shop, steps, fault):
    made = planner(shop, planned(refund(1), *steps), repeat=True, limits={"calls": {"refund": 2}})
    assert fault in (await made.run("Go", user="c-1")).requests[0].why
    assert fault in said(made, 1) and shop.paid == []


async def test_a_refusal_that_an_earlier_step_lifts_is_no_fault(shop):
    rules = [{"when": "len(done.get_order) > 0", "level": "act"}]
    made = planner(shop, planned(ORDER, refund(5, needs=["order"])), "Done.", rules=rules)
    assert (await made.run("Go", user="c-1")).output == "Done."


async def test_a_person_chooses_and_edits_a_plan_and_its_calls_still_pass_the_gate(shop):
    made = planner(shop, planned(refund(1)), planned(refund(100)), "Done.", settings={"approve": "lead", "options": 2})
    (request,) = (await made.run("Go", user="c-1")).requests
    assert (request.by, request.tool) == ("lead", "plan") and "Plan 2" in request.preview
    (request,) = (await made.approve(request.id, args={"steps": [refund(5, order="B-2")]})).requests
    assert "Not this customer's order" in request.why
    (request,) = (await made.approve(request.id, args={"choice": 2})).requests
    assert (request.by, request.args["amount"], shop.paid) == ("manager", 100, [])
    assert (await made.approve(request.id)).output == "Done."


async def test_a_persons_no_is_not_planned_around(shop):
    made = planner(shop, planned(refund(100)))
    result = await made.reject((await made.run("Go", user="c-1")).requests[0].id, "No.")
    assert result.requests[0].kind == "handover" and len(made.model.prompts) == 1


async def test_a_failure_replans_its_step_and_then_the_rest_and_repeats_no_effect(shop):
    def mail(to: str):
        if to != "third":
            raise ToolError(f"{to} bounced.")

    def send(to):
        return {"id": "mail", "tool": "mail", "args": {"to": to}, "needs": ["pay"]}

    script = planned(refund(5), send("first")), call("finish", **send("second")), planned(refund("5.00"), send("third"))
    fields = {"tools": [*shop.tools, tool(mail, effect="write")], "authority": {"*": "act"}}
    shop.tools[1].declare({"effect": "write"})
    made = planner(shop, *script, "Done.", **fields)
    assert (await made.run("Go", user="c-1")).output == "Done."
    assert "first bounced" in said(made, 1) and "second bounced" in said(made, 2) and shop.paid == [("A-17", 5)]


async def test_independent_steps_run_at_once_and_none_waits_for_a_stranger():
    barrier = asyncio.Barrier(10)

    @tool(effect="read")
    async def meet(n: int):
        await asyncio.wait_for(barrier.wait(), 5)

    async def flow(steps):
        return await plan(steps, "Meet.", replans=0)

    steps = [{"id": f"s{n}", "tool": "meet", "args": f'{{"n": {n}}}', "needs": ["first"] * (n > 5)} for n in range(10)]
    made = agent(planned({"id": "first", "about": "Think."}, *steps), "Ok.", "Done.", workflow=flow, tools=[meet])
    assert (await made.run()).output == "Done."


def pay(amount):
    return {"tool": "refund", "args": {"order_id": "args.order_id", "amount": amount}}


TASKS = {
    "settle": {
        "takes": {"order_id": "string"},
        "methods": [
            {"when": "get_order(args.order_id).total < 50", "steps": [pay(1)]},
            {"steps": [pay(999)]},
            {"steps": [{"tool": "halves", "args": {"order_id": "args.order_id", "left": 2}}]},
        ],
    },
    "halves": {
        "takes": {"order_id": "string", "left": "integer"},
        "methods": [
            {"when": "args.left == 0"},
            {"steps": [pay(10), {"tool": "halves", "args": {"order_id": "args.order_id", "left": "args.left - 1"}}]},
        ],
    },
}


async def test_a_known_task_decomposes_without_the_model(shop):
    made = shop.agent(
        tasks=TASKS,
        graph={"do": {"tool": "settle", "args": {"order_id": "text"}, "next": "end"}, "end": {"say": "Ok."}},
    )
    assert (await made.run("A-17", user="c-1")).usage.steps == 0
    await made.run("B-2", user="c-2")
    assert shop.paid == [("A-17", 10), ("A-17", 10), ("B-2", 1)]


async def test_no_other_method_is_tried_after_an_effect_and_recursion_is_bounded(shop):
    methods = [{"steps": [pay(1), pay(999)]}, {"steps": [pay(2)]}]
    tasks = {"settle": TASKS["settle"] | {"methods": methods}, "spin": {"methods": [{"steps": [{"tool": "spin"}]}]}}
    made = shop.agent([call("settle", order_id="A-17"), call("spin")], "Ok.", tasks=tasks)
    await made.run(user="c-1")
    failed, spun = (it.text for it in made.model.prompts[-1].messages[-2:])
    assert shop.paid == [("A-17", 1)] and "took effect" in failed and "only 20 deep" in spun


async def test_an_agent_commits_to_a_goal_and_reconsiders_when_its_beliefs_change():
    world, did = {"fire": False, "sale": True}, []

    def do(what: str):
        did.append(what)
        world.update({"cook": {"fire": True}, "douse": {"fire": False}, "walk": {"sale": False}}.get(what, {}))

    def steps(*whats):
        return [{"tool": "do", "args": {"what": f"'{it}'"}} for it in whats]

    async def flow(steps):
        return await pursue(steps, goals)

    goals = [
        {"name": "shop", "when": "look().sale", "steps": steps("walk", "buy")},
        {"name": "dine", "priority": 1, "steps": steps("cook", "eat")},
        {"name": "safety", "priority": 9, "when": "look().fire", "until": "not look().fire", "steps": steps("douse")},
        {"name": "fly", "priority": -1, "until": "False", "tries": 2, "steps": steps("flap")},
    ]
    tools = [tool(do, effect="write"), tool(lambda: world, name="look", effect="read")]
    made = agent(workflow=flow, tools=tools, authority={"do": "act"})
    assert (await made.run()).output == {"shop": "dropped", "dine": "achieved", "safety": "achieved", "fly": "failed"}
    assert did == ["cook", "douse", "eat", "walk", "flap", "flap"]


async def test_a_reflex_answers_before_the_model_also_in_the_middle_of_a_turn():
    alerts = []
    reflex = {"when": "'chest pain' in text.lower()", "steps": [{"tool": "alert"}], "say": "Call 112 now."}
    tools = [tool(lambda: alerts.append(1), name="alert", trusted=True)]
    made = agent(call("ask_user", question="How?"), "Good.", reflexes=[reflex], tools=tools, authority={"alert": "act"})
    first = await made.run("Chest pain!")
    assert (first.output, first.usage.steps) == ("Call 112 now.", 0)
    await made.run("Book me in", run=first.run)
    assert (await made.run("I have chest pain", run=first.run)).output == "Call 112 now."
    assert (await made.run("Better now", run=first.run)).output == "Good." and alerts == [1, 1]
    assert "I have chest pain" in [it.text for it in made.model.prompts[-1].messages]


async def test_a_reflex_that_cannot_be_checked_calls_a_person_and_one_must_fit_the_output():
    waiting = await agent(reflexes=[{"when": "user == 'x'", "say": "Hi"}]).run("Hi")
    assert "A reflex did not succeed" in waiting.requests[0].why
    with pytest.raises(ContractError, match="use `output`"):
        agent(reflexes=[{"when": "True", "say": "Hi"}], output={"ok": "boolean"})
    made = agent(reflexes=[{"when": "True", "output": {"ok": "False"}}], output={"ok": "boolean"})
    assert (await made.run()).output == {"ok": False}


async def test_a_reference_within_text_is_filled_and_a_dry_run_skips_what_needs_an_unmade_call(shop):
    sent = []
    tools = [*shop.tools, tool(lambda text: sent.append(text), name="mail", effect="write")]
    mail = {"id": "mail", "tool": "mail", "args": {"text": "$5 for $get-order.customer: $pay"}}
    script = planned(ORDER | {"id": "get-order"}, refund(5), mail), "Done."
    await planner(shop, *script, tools=tools, authority={"*": "act"}).run(user="c-1")
    dry = await planner(shop, *script, tools=tools, authority={"*": "act"}).run(user="c-1", max_level="decide")
    assert sent == ["$5 for c-1: Sent 5."] and (dry.output, len(dry.decisions)) == ("Done.", 1)
