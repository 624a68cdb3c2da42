"""Conversations that their caller names, and messages that count once."""

import asyncio

import pytest
from support import agent, events

from uzda.types import ModelError, ToolCall, UsageError


async def test_a_thread_is_one_run_for_each_agent_and_user_and_outlives_its_agent():
    first = await agent("One.").run("Hi", user="anna", thread="t")
    later = agent("Two.", repeat=True)
    assert (await later.run("More", user="anna", thread="t")).run == first.run == later.thread("t", "anna")
    assert [it.text for it in later.model.prompts[-1].messages] == ["Hi", "One.", "More"]
    others = [
        await later.run("Hi", user="bob", thread="t"),
        await later.run("Hi", user="anna", thread="u"),
        await later.run("Hi", user="anna", key="t"),
        await agent("One.", name="other").run("Hi", user="anna", thread="t"),
    ]
    assert len({it.run for it in [first, *others]}) == 5


async def test_a_message_under_a_key_counts_once_even_when_its_copies_race():
    clerk = agent("Yes.", repeat=True)
    for key in "ab":
        results = await asyncio.gather(*(clerk.run("Hi", thread="t", key=key) for _ in range(4)))
    assert len(events(results[0], "said")) == len(clerk.model.prompts) == 2
    with pytest.raises(UsageError, match="another message"):
        await clerk.run("Bye", thread="t", key="a")


async def test_the_same_key_by_another_way_in_is_another_message():
    clerk = agent("Yes.", repeat=True)
    for via in ("mail", "chat", "chat"):
        result = await clerk.run("Hi", thread="t", key="1", via=via)
    assert [it.via for it in events(result, "said")] == ["mail", "chat"]


async def test_a_repeated_answer_does_not_answer_the_next_question():
    clerk = agent(*(ToolCall("", "ask_user", {"question": it}) for it in ("Which?", "Sure?")))
    await clerk.run("Hi", thread="t")
    for _ in range(2):
        result = await clerk.run("Yes", thread="t", key="2")
    assert [it.why for it in result.requests] == ["Sure?"]


async def test_a_repeat_gives_a_failed_run_as_it_stands_and_resuming_finishes_it():
    def down(prompt):
        raise ModelError("Down.")

    failed = await agent(down).run("Hi", thread="t", key="1")
    clerk = agent("Back.")
    assert (await clerk.run("Hi", thread="t", key="1")).status == "failed"
    assert (await clerk.resume(failed.run)).output == "Back."


@pytest.mark.parametrize("options", [{"thread": ""}, {"thread": 1}, {"key": ""}, {"thread": "t", "run": "r"}])
async def test_a_bad_name_is_refused(options):
    with pytest.raises(UsageError):
        await agent().run("Hi", **options)


async def test_a_later_message_without_inputs_does_not_bring_their_defaults_back():
    made = agent(inputs={"plan": {"type": "string", "default": "free"}}, graph={"tell": {"say": "{inputs.plan}"}})
    first = await made.run("Hi", inputs={"plan": "gold"})
    assert (await made.run("Again", run=first.run)).output == "gold"
    assert (await made.run("Anew", run=first.run, inputs={})).output == (await made.run("Hi")).output == "free"
