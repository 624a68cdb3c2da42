from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import agent, told

from uzda import ToolError, tool
from uzda.testing import call

DATA = {"items": [{"price": 0.1}, {"price": 0.2}], "format": "a4", "_id": 7, "at": "2020-01-01", "text": "{user}"}


@tool(effect="read", trusted=True)
async def data() -> dict:
    return DATA


@tool(effect="read", trusted=True)
def search(query: str) -> str:
    if query == "bad":
        raise ToolError("Try E-5.")
    return f"For {query}: see K-9."


@tool(effect="write")
def act(value: str | Decimal = "") -> None: ...


async def allows(when, value="", text="Hi", before=(), **options):
    authority = {"search": "analyse", "act": [{"when": when, "level": "act"}]}
    lets = {"d": "data()", "who": "text"}
    clerk = agent(*before, call("act", value=value), "Ok", tools=[data, search, act], let=lets, authority=authority)
    await clerk.run(text, **options)
    return told(clerk)[-1] == "Done."


@pytest.mark.parametrize(
    "when",
    [
        "0.1 + 0.2 == 0.3",
        "sum(item.price for item in d.items) == 0.3",
        "1 / 4 == 0.25 and 1.5 * 2 == 3 and 2 ** -1 == 0.5",
        "1.00000000000000000001 > 1",
        "d.format == 'a4' and d._id == 7 and d['_id'] == 7",
        "d.get('nothing', 1) == 1 and 'format' in d.keys()",
        "text.lower().startswith('hi') and turns == 1",
        "sorted(['bb', 'a'], key=len) == ['a', 'bb'] and all(a < b for a, b in zip([1], [2]))",
        "[who for text in [1]] == ['Hi']",
        "now.year >= 2025 and days_since(d.at) > 365 and number('1.50') == 1.5",
        "done.search == []",
        "search(now.isoformat()) != ''",
    ],
)
async def test_conditions_that_hold(when):
    assert await allows(when)


@pytest.mark.parametrize(
    "when",
    ["user != 'c-2'", "d.missing == 1", "len(d.items)", "'yes'", "1 / 0 > 0", "text.__class__ != 1", "9**9**9 > 1"],
)
async def test_a_rule_that_fails_or_is_not_a_boolean_refuses(when):
    assert not await allows(when)


async def test_a_failed_rule_does_not_fall_through_to_a_looser_one():
    rules = [{"when": "user == 'banned'", "level": "deny"}, {"level": "act"}]
    clerk = agent(call("act"), "Ok", tools=[act], authority={"act": rules})
    await clerk.run("Hi")
    assert told(clerk)[0].startswith("Refused")


async def test_braces_in_data_are_never_evaluated():
    rule = {"level": "deny", "why": """{data().text} "{args.value}" costs ${0.1 + 0.2:.2f}\""""}
    clerk = agent(call("act", value="{1+1}"), "Ok", tools=[data, act], authority={"act": [rule]})
    await clerk.run("Hi", user="c-1")
    assert told(clerk) == ['Refused: {user} "{1+1}" costs $0.30"']


@pytest.mark.parametrize(
    ("value", "text", "expected"),
    [
        ("A-17", "Refund A-17.", True),
        ("A-17", "заказ «a-17», пожалуйста", True),
        ("A-17", "order:A-17", True),
        ("A-1", "Refund A-17", False),
        ("17", "Refund A-17", False),
        ("A-17", "Refund A-17-B", False),
        ("bob@x.com", "Write to bob@x.com.evil.io", False),
        ("bob@x.com", "Write to jim.bob@x.com", False),
        ("", "Anything", False),
        (5, "Pay 5.50", False),
        (5, "Pay .5", False),
        (50, "Pay 5,50", False),
        (200, "Pay 1,200", False),
        (17, "Refund A-17", False),
        (120, "Pay $120.00!", True),
        (1200.5, "Pay 1,200.50", True),
        (1200.5, "Переведи 1 200,5 рублей", True),
    ],
)
async def test_typed_wants_the_whole_value(value, text, expected):
    assert await allows("typed(args.value)", value, text) is expected


@given(st.from_regex(r"[A-Z]-[0-9]{1,4}", fullmatch=True), st.from_regex(r"[a-z0-9я]{1,3}", fullmatch=True))
async def test_no_part_of_a_longer_word_counts_as_typed(value, more):
    assert not await allows("typed(args.value)", value, f"see {value}{more} and {more}{value}")


async def test_untrusted_input_was_not_typed():
    assert not await allows("typed(args.value)", "A-17", "A-17", untrusted=True)


async def test_seen_takes_results_and_not_echoes_errors_or_look_ups():
    searches = [call("search", query="X-1"), call("search", query="bad")]
    assert await allows("seen(args.value)", "K-9", before=searches)
    assert not await allows("seen(args.value)", "X-1", before=searches)
    assert not await allows("seen(args.value)", "E-5", before=searches)
    assert not await allows("d.format == 'a4' and seen(args.value)", "a4")
