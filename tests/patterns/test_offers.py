"""Narrowing, as a model that awaits `prompt.narrow` sees it."""

from decimal import Decimal

import pytest

from uzda import Agent, tool
from uzda.testing import ScriptedModel, call

RULES = {"balance": [{"when": "args.card_id != 'X-9'", "level": "analyse"}], "top_up": "act", "note": "act"}
LOOK = call("balance", card_id="K-7")


@tool(effect="read", trusted=True)
def balance(card_id: str) -> dict:
    return {"left": Decimal("12.50"), "owner": "alice", "twin": "K-8"}


@tool(effect="critical", trusted=True)
def top_up(card_id: str, amount: Decimal) -> str:
    return "Done."


@tool(effect="critical", trusted=True)
def note(user_id: int, text: str) -> str:
    return "Done."


class Watcher(ScriptedModel):
    async def reply(self, prompt, emit):
        self.offers = await prompt.narrow()
        return await super().reply(prompt, emit)


def clerk(*calls):
    model = Watcher(*calls, "Done.", repeat=True)
    return model, Agent(role="Clerk.", goal="Help.", tools=[balance, top_up, note], authority=RULES, model=model)


async def offers(text, *calls):
    """What is on offer after `calls`."""
    model, agent = clerk(*calls)
    assert (await agent.run(text)).status == "done"
    return model.offers


def cards(offered):
    return offered["balance"]["properties"]["card_id"]["enum"]


def repeats(schema):
    made = schema.get("not", {"anyOf": []})["anyOf"]
    return [{name: field["const"] for name, field in it["properties"].items()} for it in made]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("Put $20 or 2.50 on K-7, please.", ["K-7"]),
        ("Compare #4411 with card_b.", ["4411", "card_b"]),
        ("It's the card 'blue one', isn't it?", ["blue one"]),
        ("Its id is gold.", ["gold"]),
        ("gold", ["gold"]),
    ],
)
async def test_an_identifier_is_one_that_was_given(text, values):
    assert cards(await offers(text)) == values


async def test_a_result_gives_identifiers_too_and_the_model_itself_does_not():
    assert set(cards(await offers("See K-7.", call("balance", card_id="Z-1")))) == {"K-7", "K-8", "alice"}


async def test_a_tool_whose_identifier_nobody_gave_is_withheld_and_people_can_still_be_reached():
    offered = await offers("What is on my card?")
    assert not {"balance", "top_up", "note"} & offered.keys()
    assert {"ask_user", "hand_over"} <= offered.keys()


async def test_numbers_and_text_stay_free():
    offered = await offers("Put half of 30 on K-7, and tell user 12.")
    assert offered["top_up"]["properties"]["amount"] == {"type": "number"}
    assert offered["note"]["properties"]["text"] == {"type": "string"}
    assert 12 in offered["note"]["properties"]["user_id"]["enum"]


async def test_a_write_whose_number_was_not_given_waits_for_a_read_that_succeeds():
    assert "top_up" not in await offers("Double what is on K-7.")
    assert "top_up" in await offers("Double what is on K-7.", LOOK)
    assert "top_up" not in await offers("Double what is on X-9.", call("balance", card_id="X-9"))


async def test_a_call_that_would_be_refused_is_not_steered_to_another():
    assert cards(await offers("See X-9, not K-7.")) == ["X-9", "K-7"]


async def test_only_reads_are_marked_as_such():
    assert [name for name, it in (await offers("Put 5 on K-7.")).items() if it.get("readOnly")] == ["balance"]


async def test_a_read_is_a_repeat_until_a_write_and_a_write_is_one_whatever_its_number():
    assert repeats((await offers("See K-7.", LOOK))["balance"]) == [{"card_id": "K-7"}]
    offered = await offers("Put 5 on K-7.", LOOK, call("top_up", card_id="K-7", amount=5))
    assert (repeats(offered["balance"]), repeats(offered["top_up"])) == ([], [{"card_id": "K-7"}])


async def test_a_new_message_forgets_the_repeats():
    model, agent = clerk(LOOK)
    await agent.run("And now?", run=(await agent.run("See K-7.")).run)
    assert repeats(model.offers["balance"]) == []


async def test_narrowing_is_no_guard_and_leaves_the_prompt_alone():
    model, agent = clerk(call("top_up", card_id="Q-1", amount=5))
    await agent.run("Hello there.")
    assert model.prompts[-1].messages[-1].text == "Done."
    assert "enum" not in str(model.prompts[-1].tools)
