import pytest
from support import agent, told

from uzda import ToolError
from uzda.testing import call

GRAPH = {
    "classify": {
        "model": "Say what the customer wants.",
        "output": {"topic": ["refund", "other"], "order_id": "string"},
        "next": [
            {"when": "state.classify.topic != 'refund'", "to": "person"},
            {"when": "typed(state.classify.order_id)", "to": "load"},
            {"to": "which"},
        ],
    },
    "which": {"ask": "Please give the order number.", "next": "classify"},
    "load": {"tool": "get_order", "args": {"order_id": "state.classify.order_id"}, "next": "settle"},
    "settle": {"agent": "Settle the refund.", "tools": ["refund"]},
    "person": {"handover": "Not a refund: {text}"},
}


def wants(topic="refund", order_id="A-17"):
    return call("finish", topic=topic, order_id=order_id)


async def test_an_invented_number_is_asked_for_and_an_approval_resumes_in_place(shop):
    script = wants(), wants(), call("get_order", order_id="B-2"), call("refund", order_id="A-17", amount=99), "Ok"
    clerk = shop.agent(*script, graph=GRAPH)
    result = await clerk.run("Refund please", user="c-1")
    result = await clerk.answer(result.requests[0].id, "A-17", by="c-1")
    assert (await clerk.approve(result.requests[0].id)).output == "Ok"
    prompt = clerk.model.prompts[-1]
    assert [tool.name for tool in prompt.tools] == ["refund", "ask_user", "hand_over", "read_result"]
    assert [it.text for it in prompt.messages[:3]] == ["Refund please", "Please give the order number.", "A-17"]
    assert '"total":120.1' in prompt.messages[3].text
    assert told(clerk)[0].startswith("Refused") and shop.paid == [("A-17", 99)]


async def test_a_persons_answer_ends_the_turn_and_the_next_starts_at_the_first_node(shop):
    clerk = shop.agent(wants("other"), wants(), graph=GRAPH)
    result = await clerk.run("Jobs?")
    assert result.requests[0].why == "Not a refund: Jobs?"
    assert (await clerk.answer(result.requests[0].id, "We are not hiring.")).output == "We are not hiring."
    assert (await clerk.run("Refund", run=result.run)).requests[0].kind == "question"


PAY = {"tool": "refund", "args": {"order_id": "'B-2'", "amount": 1}, "next": "paid"}


async def test_a_refused_node_goes_to_on_error(shop):
    graph = {"pay": PAY | {"on_error": "sorry"}, "paid": {"say": "Paid."}, "sorry": {"say": "No. {state.pay.error}"}}
    assert (await shop.agent(graph=graph).run("Hi", user="c-1")).output == "No. Not this customer's order."


async def test_or_else_to_a_person_and_never_on_to_its_next(shop):
    clerk = shop.agent(graph={"pay": PAY, "paid": {"say": "Paid."}})
    result = await clerk.run("Hi", user="c-1")
    assert (await clerk.answer(result.requests[0].id, "I will call you.")).output == "I will call you."


async def test_with_structured_output_the_model_words_a_persons_answer():
    clerk = agent(call("finish", ok=False), graph={"a": {"say": "Not an object."}}, output={"ok": "boolean"})
    result = await clerk.run("Hi")
    assert (await clerk.answer(result.requests[0].id, "Say no.")).output == {"ok": False}


async def test_the_model_can_choose_but_only_among_the_nodes_given():
    graph = {"a": {"say": "Hm.", "choose": {"b": "for tea", "c": ""}}, **{it: {"say": it} for it in "bcd"}}
    clerk = agent(call("finish", next="d"), call("finish", next="c"), graph=graph)
    assert (await clerk.run("Hi")).output == "c"
    assert "- b: for tea" in clerk.model.prompts[0].messages[-1].text


async def test_a_model_node_that_keeps_missing_goes_to_on_error():
    graph = {"a": {"model": "Go", "output": {"n": "integer"}, "next": "b", "on_error": "b"}, "b": {"say": "{state.a}"}}
    assert "3 answers were not accepted" in (await agent("Hm", repeat=True, graph=graph).run("Hi")).output


async def test_a_function_runs_once_however_often_the_run_resumes():
    runs = []

    def count(text, state):
        runs.append(text)
        if "ask" in state:
            raise ToolError("Enough.")
        return {"letters": len(text)}

    graph = {
        "count": {"python": count, "next": "ask", "on_error": "end"},
        "ask": {"ask": "{state.count.letters}?", "next": "count"},
        "end": {"say": "{state.count.error}"},
    }
    clerk = agent(graph=graph)
    result = await clerk.run("Four")
    assert result.requests[0].why == "4?"
    assert ((await clerk.run("Yes", run=result.run)).output, runs) == ("Enough.", ["Four", "Yes"])


async def test_a_cycle_without_a_model_is_bounded():
    result = await agent(graph={"a": {"say": "a", "next": "b"}, "b": {"say": "b", "next": "a"}}).run("Hi")
    assert result.status == "stopped" and "visits" in result.error


@pytest.mark.parametrize("when", ["False", "user == 'c-1'"])
async def test_a_transition_that_cannot_be_made_goes_to_a_person(when):
    result = await agent(graph={"a": {"say": "a", "next": [{"when": when, "to": "a"}]}}).run("Hi")
    assert result.requests[0].kind == "handover"


async def test_done_when_holds_for_a_graph_too(shop):
    clerk = shop.agent(graph={"a": {"say": "Refunded."}}, done_when=[{"check": "len(done.refund) > 0"}])
    assert (await clerk.run("Hi")).requests[0].kind == "handover"


async def test_a_node_that_did_its_work_never_goes_to_on_error(shop):
    graph = {"pay": PAY | {"next": [{"when": "state.pay.status == 'ok'", "to": "paid"}], "on_error": "again"}}
    result = await shop.agent(rules="act", graph=graph | {"again": PAY, "paid": {"say": "Paid."}}).run("Hi")
    assert (result.requests[0].kind, len(shop.paid)) == ("handover", 1)


async def test_a_person_brought_in_at_the_end_has_the_last_word(shop):
    handover = [{"when": "len(done.refund) > 0", "why": "Look."}]
    clerk = shop.agent(rules="act", graph={"pay": PAY | {"next": []}}, handover=handover)
    assert (await clerk.answer((await clerk.run("Hi")).requests[0].id, "We will call.")).output == "We will call."


async def test_a_model_node_sees_the_results_that_it_names_and_can_read_on_in_a_long_one():
    graph = {
        "private": {"python": lambda: "hidden", "next": "long"},
        "long": {"python": lambda: "x" * 20_000 + "END", "next": "sum"},
        "sum": {"model": "Sum up.", "sees": ["long"]},
    }
    clerk = agent(call("read_result", handle="long", offset=20_000), "Ok", graph=graph)
    await clerk.run("Hi")
    assert told(clerk) == ["END"] and "hidden" not in repr(clerk.model.prompts)


async def test_a_failed_node_says_what_kind_of_failure_it_was(shop):
    graph = {
        "pay": {"tool": "refund", "args": {"order_id": "text", "amount": 5}, "on_error": "no"},
        "no": {"say": "{state.pay.kind}"},
    }
    clerk = shop.agent(graph=graph, budgets=[{"tool": "refund", "max": 0, "period": "1d"}])
    outputs = [(await clerk.run(it, user="c-1")).output for it in ("A-17", "B-2", "Z-9")]
    assert outputs == ["capped", "refused", "unchecked"]


async def test_an_answer_is_the_users_words_without_the_inputs():
    clerk = agent(graph={"which": {"ask": "Which?"}}, inputs={"note": {"type": "string", "default": "x"}})
    assert (await clerk.run("A", run=(await clerk.run("Hi")).run)).output == "A"
