import pytest
from support import agent

from uzda import debate, reflect, vote
from uzda.testing import call


def review(confidence, faults=""):
    return call("finish", faults=faults, confidence=confidence)


async def test_the_majority_wins_whatever_its_spelling():
    assert (await agent("Omsk", "Kazan.", " kazan", graph={"v": {"vote": None}}).run("Where?")).output == "Kazan."


async def test_weights_count_and_only_the_named_field_is_voted_on():
    def voter(name, city):
        return agent(call("finish", why=name, city=city), name=name)

    async def flow(steps):
        return await vote(steps, "Where?", output={"why": "string", "city": "string"}, field="city", voters=weights)

    weights = {"a": 1, "b": 1, "expert": 2.5}
    staff = [voter("a", "Omsk"), voter("b", "Omsk"), voter("expert", "Kazan")]
    assert (await agent(workflow=flow, tools=staff).run()).output == {"why": "expert", "city": "Kazan"}


@pytest.mark.parametrize(("words", "answer"), [("", "Omsk"), ("b", "Kazan"), ("В", "Kazan"), ("Tver", "Tver")])
async def test_a_tie_goes_to_a_person(words, answer):
    made = agent("Omsk", "Kazan", graph={"v": {"vote": {"voters": 2}}})
    (request,) = (await made.run("Where?")).requests
    assert request.kind == "handover" and "tied" in request.why and "B: Kazan" in request.why
    assert (await (made.answer(request.id, words) if words else made.approve(request.id))).output == answer


async def test_too_little_agreement_hands_over():
    made = agent("a", "a", "b", graph={"v": {"vote": {"confidence": 0.8}}})
    assert "Only 67% of the votes agree" in (await made.run("?")).requests[0].why


async def test_another_model_reviews_until_it_is_confident(server):
    server.script += ["Draft.", review(20, "No date."), "Dated draft.", review(90)]

    async def flow(steps):
        return await reflect(steps, "Write.", by="openai:critic", criteria="Dates.")

    assert (await agent(workflow=flow, model=None).run()).output == "Dated draft."
    assert "No date." in server.requests[2]["messages"][-1]["content"]
    assert [it["model"] for it in server.requests] == ["test", "critic"] * 2


@pytest.mark.parametrize("handover", [True, False])
async def test_rounds_are_bounded_and_a_doubted_draft_goes_to_a_person(handover):
    made = agent("One.", review(10), "Two.", review(60, "Weak."), graph={"r": {"reflect": {"handover": handover}}})
    result = await made.run("Write.")
    if handover:
        assert "Weak." in result.requests[0].why
        result = await made.approve(result.requests[0].id)
    assert result.output == "Two."


async def test_a_person_reviews_by_rejecting_with_a_reason_or_by_editing():
    made = agent("One.", "Two.", graph={"r": {"reflect": {"person": "editor"}}})
    (request,) = (await made.run("Write.")).requests
    assert (request.kind, request.by, request.args) == ("approval", "editor", {"answer": "One."})
    (request,) = (await made.reject(request.id, "Too short.")).requests
    assert "Too short." in made.model.prompts[1].messages[-1].text
    assert (await made.approve(request.id, args={"answer": "Three."})).output == "Three."


async def test_in_a_debate_each_side_hears_the_round_before_and_the_judge_hears_all():
    async def flow(steps):
        return await debate(steps, "Rent or buy?", output=bool, sides=["Rent", "Buy"])

    made = agent("r1", "b1", "r2", "b2", call("finish", answer=True), workflow=flow)
    assert (await made.run()).output is True
    heard = [[word in it.messages[-1].text for word in ("r1", "b1", "r2")] for it in made.model.prompts]
    assert heard == [[False] * 3] * 2 + [[True, True, False]] * 2 + [[True] * 3]


async def test_a_wrong_setting_in_python_is_named():
    async def flow(steps):
        return await vote(steps, "?", voter=3)

    assert "Did you mean 'voters'?" in (await agent(workflow=flow).run()).error


async def test_a_letter_that_is_an_answer_is_no_label():
    made = agent("B", "A", graph={"v": {"vote": {"voters": 2}}})
    assert (await made.answer((await made.run("?")).requests[0].id, "B")).output == "B"


async def test_a_persons_edit_is_checked_and_taken_as_it_is_and_their_no_stands():
    node = {"reflect": {"person": "operator", "rounds": 1, "handover": False}, "output": {"n": "integer"}}
    made = agent(call("finish", n=1), repeat=True, graph={"r": node})
    (request,) = (await made.approve((await made.run()).requests[0].id, args={"answer": {"n": "x"}})).requests
    assert (await made.approve(request.id, args={"answer": {"n": 5}})).output == {"n": 5}
    assert (await made.reject((await made.run()).requests[0].id)).status == "waiting"
