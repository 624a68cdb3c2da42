"""AG-UI, with every event checked against the SDK's types."""

import time

from ag_ui.core import Event
from pydantic import TypeAdapter
from support import ModelServer

EVENT = TypeAdapter(Event)


def post(caller, text=None, id=None, thread="t", **more):
    messages = [] if text is None else [{"id": id or text, "role": "user", "content": text}]
    got = caller.post("/agents/shop/ag-ui", json={"threadId": thread, "runId": "r", "messages": messages} | more)
    events = [EVENT.validate_json(it[6:]) for it in got.text.splitlines() if it.startswith("data: ")]
    assert events[0].type == "RUN_STARTED" and not any(it.model_extra for it in events)
    return events


def resume(caller, events, payload=None, status="resolved", **more):
    entry = {"interruptId": events[-1].outcome.interrupts[0].id, "status": status, "payload": payload}
    return post(caller, resume=[entry], **more)


def shown(events):
    """The replies that a client is left with."""
    texts = {}
    for it in events:
        if it.type == "MESSAGES_SNAPSHOT":
            texts = {}
        elif it.type == "TEXT_MESSAGE_CONTENT":
            texts[it.message_id] = texts.get(it.message_id, "") + it.delta
    return [*texts.values()]


def test_a_question_and_an_approval_are_interrupts_that_count_once(server):
    anna = server.start(authority={"pay": [{"level": "propose", "by": "user"}]}).caller("anna")
    [question] = (asked := post(anna, "Hello"))[-1].outcome.interrupts
    assert (question.reason, question.message) == ("input_required", "How much?")
    [approval] = (proposed := resume(anna, asked, "10"))[-1].outcome.interrupts
    assert approval.metadata == {"tool": "pay", "args": {"amount": 10}}
    for payload in (None, "yes", {"approved": 1}, {"approved": True, "editedArgs": {"amount": "x"}}):
        assert resume(anna, proposed, payload)[-1].type == "RUN_ERROR"
    assert resume(server.caller("bob"), proposed, {"approved": True})[-1].type == "RUN_ERROR"
    for _ in range(2):
        assert shown(resume(anna, proposed, {"approved": True, "editedArgs": {"amount": 7}})) == ["Paid 7."]
    assert shown(resume(anna, post(anna, "3"), status="cancelled")) == ["Not paid."]
    assert (server.paid(), len(anna.get("/runs").json()["runs"])) == ([7], 1)


def test_a_message_counts_once_and_a_managers_request_is_neither_shown_nor_the_users_to_settle(server):
    anna, boss = server.start().caller("anna", "operator", "manager"), server.caller("boss", "operator", "manager")
    assert [post(anna, "10", id)[-1].result for id in "aab"] == ["Paid 10."] * 3
    assert "zebra" not in str(waits := post(anna, "120"))
    [request] = boss.get("/inbox").json()["requests"]
    entry = {"interruptId": request["id"], "status": "resolved", "payload": {"approved": True}}
    assert [post(it, resume=[entry])[-1].type for it in (anna, boss)] == ["RUN_ERROR"] * 2
    assert resume(anna, waits)[-1].outcome.type == "interrupt"
    boss.post(f"/requests/{request['id']}", json={"verdict": "approved"})
    assert (shown(resume(anna, waits)), server.paid()) == (["Paid 120."], [10, 10, 120])


def test_a_draft_streams_and_is_taken_back_if_it_is_not_accepted(server, monkeypatch):
    with ModelServer() as model:
        monkeypatch.setenv("OPENAI_BASE_URL", model.url)
        checked = [{"check": "'draft' not in output", "why": "No."}]
        anna = server.start("--model", "openai:test", graph=None, done_when=checked).caller("anna")
        model.script += [lambda _: time.sleep(0.2) or "A draft.", "Final words.", (400, b"db.internal", {}), "Better."]
        events = post(anna, "Hi")
        assert "draft" in str(events) and shown(events) == ["Final words."]
        assert post(anna, "More")[-1].message == "Something went wrong."
        assert shown(post(anna, "More")) == ["Better."]


def test_bad_input_gets_a_clear_error(server):
    anna = server.start().caller("anna")
    for body in (b"{", b"[]", b"[" * 9999, b'{"threadId": "\\ud800"}', b'{"threadId": "t", "messages": [{}]}'):
        assert "RunAgentInput" in anna.post("/agents/shop/ag-ui", content=body).json()["detail"]
    assert "user's" in post(anna)[-1].message
    assert "inputs" in post(anna, "1", forwardedProps={"inputs": {"note": 1}})[-1].message
    assert post(anna, "1", forwardedProps={"untrusted": True})[-1].outcome.type == "interrupt"


def test_a_message_that_comes_again_after_a_later_one_gets_its_own_answer(server):
    anna = server.start().caller("anna")
    assert [post(anna, it)[-1].result for it in ("11", "12", "11")] == ["Paid 11.", "Paid 12.", "Paid 11."]
    assert server.paid() == [11, 12]


def test_each_answer_goes_to_the_question_that_it_names(server):
    both = {"parallel": {"a": {"ask": "A?"}, "b": {"ask": "B?"}}, "next": "tell"}
    anna = server.start(inputs=None, graph={"both": both, "tell": {"say": "{state.both.a} {state.both.b}"}}).caller(
        "anna"
    )
    asked = post(anna, "Hello")[-1].outcome.interrupts
    first, second = ({"interruptId": it.id, "status": "resolved", "payload": it.message[0]} for it in asked)
    assert post(anna, resume=[second])[-1].type == "RUN_ERROR"
    assert post(anna, resume=[second, first])[-1].result == "A B"
