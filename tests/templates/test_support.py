import re

import pytest
from support import uzda

from uzda import Agent, metrics
from uzda.testing import ScriptedModel, call


@pytest.fixture
def folder(tmp_path):
    assert uzda("new", "support", tmp_path / "support").returncode == 0
    return tmp_path / "support"


def label(topic, priority="normal"):
    return call("finish", topic=topic, priority=priority, mood="calm")


async def test_a_colleague_gets_the_reason_the_labels_and_a_summary(folder):
    model = ScriptedModel(label("refund", "critical"), "The lamp cut their hand.")
    result = await Agent.load(folder / "agent.yaml", model=model).run("A-17 cut my hand.", user="c-1")
    assert result.requests[0].why.splitlines() == [
        "The case is critical.",
        "Customer c-1, plan Basic. Topic refund, priority critical, mood calm.",
        "Summary by the model: The lamp cut their hand.",
        "Last message: A-17 cut my hand.",
    ]


async def test_an_answer_draws_on_this_customers_earlier_conversations_only(folder):
    model = ScriptedModel(
        label("tracking"), label("tracking"), label("question"), call("finish", reply="A-20.", source="[your account]")
    )
    agent = Agent.load(folder / "agent.yaml", model=model)
    await agent.run("Where is A-20?", user="c-1")
    await agent.run("Where is B-41?", user="c-2")
    assert "[your account]" in (await agent.run("What did I ask about last time?", user="c-1")).output
    shown = model.prompts[-1].messages[-1].text.replace(" ", "")
    assert '"topic":"tracking","order_id":"A-20"' in shown and "B-41" not in shown


async def test_abroad_it_delegates_both_ways_to_the_translator_beside_it(folder):
    assert uzda("new", "translator", folder.with_name("translator")).returncode == 0
    words = {
        "Erstatten Sie A-17.": {"English": "Refund A-17."},
        "I have made a refund for order A-17: $24.90.": {"German": "Für A-17 wurden 24,90 $ erstattet."},
        "Please rate my help from 1 to 5.": {"German": "Bewerten Sie mich von 1 bis 5."},
    }

    def reply(prompt):
        found = [
            it for text, it in words.items() if f"original: {text}" in prompt.messages[-1].text.replace(': "', ": ")
        ]
        return call("finish", **found[0]) if found else label("refund")

    agent = Agent.load(folder / "abroad.yaml", model=ScriptedModel(reply, repeat=True))
    asked = await agent.run("Erstatten Sie A-17.", user="c-1", inputs={"language": "German"})
    assert [(it.agent, it.tool, it.by) for it in asked.requests] == [("support", "refund", "user")]
    paid = await agent.approve(asked.requests[0].id, by="c-1")
    assert paid.output == "Für A-17 wurden 24,90 $ erstattet.\n\nBewerten Sie mich von 1 bis 5."


async def test_a_refund_in_doubt_is_not_reported_as_unpaid(folder):
    with (folder / "shop.py").open("a") as file:
        file.write("\n\n@refund.verify\ndef bank_is_down() -> bool:\n    raise OSError\n")
    shop = (folder / "shop.py").read_text().replace('return f"{amount:.2f}"', "raise OSError")
    (folder / "shop.py").write_text(shop)
    agent = Agent.load(folder / "agent.yaml", model=ScriptedModel(label("refund")))
    (asked,) = (await agent.run("Refund A-17.", user="c-1")).requests
    (doubt,) = (await agent.approve(asked.id, by="c-1")).requests
    assert (await agent.reject(doubt.id)).output.startswith("I cannot tell whether the refund went through.")


async def talk(folder, *texts):
    """The agent's last words, with a model that takes every message for a refund."""
    agent, run = Agent.load(folder / "agent.yaml", model=ScriptedModel(label("refund"), repeat=True)), None
    for text in texts:
        run = (result := await agent.run(text, user="c-1", run=run)).run
    return result.requests[0].why if result.requests else result.output


ASKED = "How much|Сколько вернуть"
REFUNDS = {
    ("refund 10 for A-17",): "A-17.*10.00",
    ("A-17: верните 10",): "A-17.*10.00",
    ("Верните мне 10,5 за заказ 17, пожалуйста",): "A-17.*10.50",
    ("a17 is scratched, I want 7.50 back",): "A-17.*7.50",
    ("It doesn't work at all. Refund me 10 bucks on order #17",): "A-17.*10.00",
    ("A-17 came 3 days late, refund it",): "A-17.*24.90",
    ("Refund A-17 in full",): "A-17.*24.90",
    ("Refund $10", "Only A-17"): "A-17.*10.00",
    ("I would like a refund of 1 from order A-17",): ASKED,
    ("I would like a refund of $10 for A-17",): "A-17.*10.00",
    ("I'd like a refund for order A-17, thank you",): "A-17.*24.90",
    ("Добрый день, верните деньги за А-17",): "A-17.*24.90",
    ("Refund part of A-17", "the full amount"): "A-17.*24.90",
    ("Верните половину за А-17", "«всё»"): "A-17.*24.90",
    ("Only the wheel is broken on A-18, refund only for it",): ASKED,
    ("I paid $24.90 for A-17, refund 10",): ASKED,
    ("Refund $5 or $10 for A-17",): ASKED,
    ("Refund 10% of A-17",): ASKED,
    ("Refund €10 for A-17",): ASKED,
    ("Refund 2 lamps from A-17",): ASKED,
    ("Refund ten for A-17",): ASKED,
    ("Refund seven dollars for A-17",): ASKED,
    ("Refund all but $20 of A-17",): ASKED,
    ("Refund the shipping for A-17",): ASKED,
    ("I paid $24.90 for A-17, and want something back",): ASKED,
    ("Refund sixty for A-18",): ASKED,
    ("верните пятьдесят за А-18",): ASKED,
    ("верните сорок", "А-18"): ASKED,
    ("Refund only the postage for A-17",): ASKED,
    ("Refund A-17. Only the postage, as it came late.",): ASKED,
    ("I want to return 1, order A-17",): ASKED,
    ("I want to give back 1, order A-17",): ASKED,
    ("Хочу вернуть только 1, заказ А-17",): ASKED,
    ("Refund $10 CAD for A-17",): ASKED,
    ("Refund A-17, it wobbles", "the whole order, please"): "A-17.*24.90",
    ("Refund 0 for A-17",): ASKED,
    ("refnud 10 A-17",): ASKED,
    ("Верните 500 рублей за А-17",): ASKED,
    ("Верните половину за А-17",): ASKED,
    ("Верните половину за А-17", "всё"): "A-17.*24.90",
    ("Refund part of A-17", "20"): "A-17.*20.00",
    ("Refund part of A-17", "just refund it"): ASKED,
    ("Refund $10", "It is A-17"): "A-17.*10.00",
    ("Refund 10", "17"): "A-17.*10.00",
    ("Refund my order 10 dollars", "A-17"): "A-17.*10.00",
    ("Refund 18", "A-18"): ASKED,
    ("Refund A-17", "no, only 10"): "A-17.*10.00",
    ("Refund 10 for A-17", "sorry, A-20"): ASKED,
    ("Refund $30 for A-17", "ok, refund all of it"): "A-17.*24.90",
    ("Refund A-17", "no, order 99"): "number of one order",
    ("Refund A-17", "no, C-5"): "cannot find",
}


async def test_no_more_is_proposed_than_was_asked_for(folder):
    said = {texts: await talk(folder, *texts) for texts in REFUNDS}
    assert {texts: it for texts, it in said.items() if not re.search(REFUNDS[texts], it)} == {}


async def test_a_rating_counts_once_in_the_stats_and_changes_no_replay(folder):
    agent = Agent.load(folder / "agent.yaml", model=ScriptedModel(label("tracking"), repeat=True))
    run = (await agent.run("Where is A-20?", user="c-1")).run
    for text in ("4", "Where is A-20?"):
        result = await agent.run(text, user="c-1", run=run)
    (found,) = await metrics.stats()
    assert (found.ratings, found.rating, sum(it.kind == "rated" for it in result.events)) == (1, 4, 1)
    assert (await agent.replay(run)).same
