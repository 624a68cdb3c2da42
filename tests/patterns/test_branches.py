import pytest
from support import agent, write

from uzda import Agent, ContractError, tool
from uzda.run import desk
from uzda.testing import call


def refund(order, amount):
    return {"tool": "refund", "args": {"order_id": f"'{order}'", "amount": amount}}


async def test_branches_join_and_one_that_waits_holds_up_no_other(shop):
    graph = {
        "both": {"parallel": {"big": refund("A-17", 100), "small": refund("A-17", 5)}, "next": "tell"},
        "tell": {"say": "{state.both.big} {state.both.small}"},
    }
    made = shop.agent(graph=graph)
    waiting = await made.run(user="c-1")
    assert shop.paid == [("A-17", 5)]
    assert (await made.approve(waiting.requests[0].id)).output == "Sent 100. Sent 5."
    assert len(shop.paid) == 2


async def test_parallel_writes_are_judged_one_after_another(shop):
    rules = [{"when": "len(done.refund) == 0", "level": "act"}]
    each = {"graph": {"try": refund("A-17", "item") | {"on_error": "no"}, "no": {"say": "no"}}}
    result = await shop.agent(rules=rules, graph={"all": {"map": "[1, 2, 3]", "each": each}}).run(user="c-1")
    assert result.output == ["Sent 1.", "no", "no"]


async def test_a_map_keeps_its_order_and_shows_a_model_only_its_item():
    graph = {
        "load": {"python": lambda: ["a", "b"], "next": "each"},
        "each": {"map": "state.load", "each": {"model": "Shout."}, "next": "twice"},
        "twice": {"map": "state.each", "each": {"python": lambda item: item * 2}},
    }
    made = agent(lambda prompt: prompt.messages[-1].text.splitlines()[1], repeat=True, graph=graph)
    assert (await made.run()).output == ["item: aitem: a", "item: bitem: b"]


async def test_a_failed_branch_fails_its_node_once_the_others_have_ended(shop):
    both = {"parallel": {"theirs": refund("B-2", 5), "mine": refund("A-17", 5)}, "on_error": "sorry"}
    made = shop.agent(graph={"both": both, "sorry": {"say": "{state.both.error}"}})
    assert (await made.run(user="c-1")).output == "Not this customer's order." and len(shop.paid) == 1
    assert "not a list" in (await agent(graph={"m": {"map": "5", "each": {"say": "x"}}}).run()).requests[0].why


async def test_a_rule_that_calls_for_a_person_stops_every_branch(shop):
    path = {"graph": {"a": refund("A-17", 1) | {"next": "b"}, "b": refund("A-17", 2)}}
    rule = {"when": "len(done.refund) > 0", "why": "Look."}
    waiting = await shop.agent(graph={"m": {"map": "[1, 2]", "each": path}}, handover=[rule]).run(user="c-1")
    assert len(waiting.requests) == 1 and all(amount == 1 for _, amount in shop.paid)


async def test_a_sub_graph_comes_from_a_file_reads_outer_results_and_its_questions_stay_in_the_dialogue(tmp_path):
    write(
        tmp_path,
        agent_yaml="""
            role: r
            goal: g
            graph:
              hello: {python: f.py:hello, next: name}
              name: {graph: name.yaml, next: end}
              end: {model: Greet., sees: []}
        """,
        f_py="def hello():\n    return 'Hi'",
        name_yaml='ask: {ask: "{state.hello}, who?", next: tidy}\ntidy: {say: "{state.ask.upper()}"}',
    )
    made = Agent.load(tmp_path, model=agent(lambda prompt: " ".join(it.text for it in prompt.messages)).model)
    assert (await made.run("Anna", run=(await made.run("Yo")).run)).output == "Yo Hi, who? Anna Greet."
    write(tmp_path, name_yaml="ask: {say: x}\nagain: {say: x, next: nowhere}")
    with pytest.raises(ContractError, match=r"name.yaml:2.*Unknown node 'nowhere'"):
        Agent.load(tmp_path)
    write(tmp_path, name_yaml="ask: {graph: name.yaml}")
    with pytest.raises(ContractError, match="within itself"):
        Agent.load(tmp_path)


async def test_a_branch_exposes_the_whole_run():
    tools = [tool(lambda: "x", name="page", effect="read"), tool(lambda: "Paid.", name="pay")]
    graph = {"a": {"parallel": {"p": {"tool": "page"}}, "next": "b"}, "b": {"tool": "pay"}}
    waiting = await agent(call("x"), tools=tools, authority={"*": "act"}, graph=graph).run()
    assert "untrusted" in waiting.requests[0].why


@pytest.mark.parametrize(
    ("node", "error"),
    [
        ({"map": "[1]"}, "needs `each`"),
        ({"say": "{item}"}, "only in the `each`"),
        ({"parallel": {"a": {"say": "x", "next": "n"}}}, "no `next`"),
        ({"parallel": {"a": {"tool": "nope"}}}, "Unknown tool 'nope'"),
        ({"parallel": {"a": {"say": "x"}}, "next": [{"when": "state.n.b", "to": "n"}]}, "has no 'b'"),
        ({"vote": {"voters": ["nobody"]}}, "Unknown agent 'nobody'"),
        ({"vote": {"voters": ["opnai:x"]}}, "Unknown model provider"),
        ({"vote": {"field": "x"}, "output": {"y": "string"}}, "Unknown field 'x'"),
        ({"plan": {"options": 2}}, "Add `approve`"),
        ({"auction": {"agents": ["self"]}}, "Unknown agent 'self'"),
        ({"goals": [{"name": "g", "when": "stok", "steps": [{"agent": "Go."}]}]}, "Unknown name 'stok'"),
    ],
)
def test_a_wrong_node_is_an_error_when_the_contract_loads(node, error):
    with pytest.raises(ContractError, match=error):
        agent(graph={"n": node})


async def test_turning_a_hand_over_down_ends_the_branches_that_it_held(shop):
    graph = {
        "m": {
            "parallel": {
                "pay": {"graph": {"a": {"ask": "Sure?", "next": "b"}, "b": refund("A-17", 1)}},
                "h": {"handover": "Look."},
            }
        }
    }
    made = shop.agent(graph=graph)
    question, handover = (await made.run(user="c-1")).requests
    await desk.settle(made.store, question.id, "answered", text="Yes")
    assert (await made.reject(handover.id)).status == "cancelled" and shop.paid == []


async def test_a_branch_may_have_any_name_and_a_person_is_told_what_took_effect(shop):
    graph = {"m": {"parallel": {"answer": {"python": lambda: 1}, "pay": refund("A-17", 1)}}}
    assert (await shop.agent(graph=graph, done_when=[{"check": "False"}]).run(user="c-1")).status == "waiting"
    waiting = await shop.agent(graph={"m": {"map": "[1, 999]", "each": refund("A-17", "item")}}).run(user="c-1")
    assert '"amount":1}) took effect' in waiting.requests[0].why
