import textwrap
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import agent, uzda, write

from uzda import Agent, tool
from uzda.audit import check
from uzda.tools.tool import Tool

TOOLS = """
    from typing import Annotated
    from pydantic import BaseModel, Field
    from uzda import tool

    @tool(effect="read")
    def inbox(): ...

    @tool(effect="read")
    def web(query: str): ...

    @tool(effect="read", trusted=True, secret=True)
    def salaries(): ...

    @tool(effect="write", trusted=True, to={"to": "email"})
    def send(to: str, body: str): ...

    @tool(effect="write", trusted=True)
    def post(url: str): ...

    @tool(effect="critical", trusted=True)
    def pay(payee: str, amount: float): ...

    @tool(effect="critical", trusted=True, once=["amount"])
    def tip(amount: Annotated[int, Field(gt=0)]): ...

    tip.verify(lambda: True)

    class Bill(BaseModel):
        total: int

    @tool(effect="read", trusted=True)
    def bill(number: str) -> Bill | None: ...

    @tool(effect="write", trusted=True, once=["number"])
    def book(number: str | None, lines: list[Bill]): ...
"""


def folder(tmp_path, text):
    head = "role: Clerk.\ngoal: Help.\ntools: [{python: tools.py}]\n"
    return write(tmp_path / "clerk", agent_yaml=head + textwrap.dedent(text).lstrip("\n"), tools_py=TOOLS)


def findings(tmp_path, text):
    report = check(Agent.load(folder(tmp_path, text)))
    return "\n".join(f"{it.severity} {it.where.rpartition('/')[2]} {it.text}" for it in report.findings)


def rules(*whens):
    return "authority:\n  pay:\n" + "".join(f'    - {{when: "{when}", level: act}}\n' for when in whens)


def test_the_table_says_what_runs_alone_and_on_what_condition(tmp_path):
    text = """
        authority:
          inbox: analyse
          tip: [{level: propose, by: user}]
          pay:
            - {when: args.payee == user, level: deny}
            - {when: args.amount <= 50, level: act}
            - {level: propose, by: manager}
        budgets: [{tool: pay, sum: amount, max: 5000, period: 1d}]
    """
    done = uzda("check", folder(tmp_path, text), "--json")
    table = {row["tool"]: row for row in done.json["authority"]}
    assert (done.returncode, [table[it]["alone"] for it in ("inbox", "tip", "send")]) == (
        0,
        ["always", "never", "never"],
    )
    assert table["pay"]["alone"] == "if args.amount <= 50, unless args.payee == user"
    assert table["pay"]["otherwise"] == ["is refused if args.payee == user", "asks manager"]
    assert table["pay"]["caps"] == ["5000 in pay's amount per agent in any 1d"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "authority: {inbox: analyse, pay: act}",
            "(inbox, attachments, input marked untrusted) can reach pay, which then waits",
        ),
        ("authority: {pay: [{when: user == 'a', level: deny, why: '{inbox()}'}, {level: act}]}", "(inbox, attachments"),
        ("authority: {pay: [{when: typed(args.payee), level: act, vouch: true}]}", "No condition reads: amount."),
        ("authority: {pay: [{when: typed(args.payee), level: act, vouch: true}]}", "runs with no person where"),
        ("authority: {pay: [{level: act, vouch: true}]}", "error agent.yaml:4: authority.pay[0] This vouches"),
        ("authority: {salaries: analyse, send: act}", "A secret (salaries) can leave through send, if a person"),
        ("authority: {salaries: analyse, post: act}", "can be passed to post with no person"),
        ("authority: {salaries: analyse, pay: [{when: web(args.payee), level: propose}]}", "passed to web with no"),
        ("authority: {post: act}", "takes 'url' but declares no `to`"),
        ("authority: {pay: act}", "pay is critical and has no `verify`"),
        (rules("args.amount <= 50"), "pay's amount has no lower bound"),
        ("authority: {book: act}", "once for each number, which may be spelt in two ways"),
        (rules("bill(args.payee).totl > 1"), "bill(args.payee) has no 'totl'. Did you mean 'total'?"),
        ("let: {due: bill('1')}\n" + rules("due.totl > 1"), "due has no 'totl'"),
        ("authority: {crm_*: act}", "matches no tool"),
        (rules("args.amount <= 100", "args.amount <= 50"), "error agent.yaml:7: authority.pay[1] This rule can never"),
        (rules("args.amount < 5", "5 <= args.amount", "user == 'a' and args.amount > 0"), "pay[2] This rule can never"),
        (rules("args.amount > 9 and args.amount < 3"), "pay[0] This rule can never"),
        (rules("args.payee in ['a', 'b']", "args.payee == 'a'"), "pay[1] This rule can never"),
        (rules("typed(args.payee)", "typed(args.payee) and turns > 1"), "pay[1] This rule can never"),
        ("authority: {pay: [{level: propose}, {when: args.amount < 5, level: act}]}", "pay[1] This rule can never"),
        ("graph:\n  a: {say: a}\n  b: {say: b}", "error agent.yaml:6: graph.b The node 'b' is unreachable"),
        ("graph:\n  a: {say: a, next: [{to: b}, {to: c}]}\n  b: {say: b}\n  c: {say: c}", "'c' is unreachable"),
        ("graph:\n  a: {say: a, next: a}", "No path ends"),
        ("authority: {}\ngraph:\n  a: {tool: inbox}", "never lets inbox run"),
    ],
    ids=lambda value: value[-40:],
)
def test_it_finds(tmp_path, text, expected):
    assert expected in findings(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "absent"),
    [
        (rules("0 < args.amount <= 50"), "lower bound"),
        ("authority: {pay: [{when: args.amount <= 0, level: deny}, {level: act}]}", "lower bound"),
        ("authority: {tip: act}", "warning"),
        ("authority: {book: [{when: bill(args.number).total > 0 and web('').any, level: act}]}", "warning"),
        ("authority: {'*': [{level: analyse}, {level: propose}]}", "error"),
        ("authority: {pay: [{when: inbox() == 1, level: act}]}", "(inbox"),
        (rules("args.amount < 50", "args.amount <= 50", "args.amount > 50 and typed(args.payee)"), "error"),
    ],
)
def test_it_does_not_cry_wolf(tmp_path, text, absent):
    assert absent not in findings(tmp_path, text)


@pytest.mark.parametrize("field", [{"type": ["number", "null"]}, {"allOf": [{"type": "integer"}]}])
def test_a_number_is_found_as_openapi_writes_it(field):
    pay = Tool.of_schema("api", "pay", "", {"properties": {"amount": field}}, lambda args: None)
    found = check(agent(tools=[pay], authority={"api_pay": "act"})).findings
    assert any("amount has no lower bound" in it.text for it in found)


ATOMS = st.builds(
    "args.{} {} {}".format,
    st.sampled_from("xy"),
    st.sampled_from(["<", "<=", "==", "!=", ">", ">="]),
    st.integers(0, 2),
)
WHENS = st.recursive(
    ATOMS, lambda it: st.builds("({} {} {})".format, it, st.sampled_from(["and", "or", "and not"]), it), max_leaves=3
)


@given(st.lists(WHENS, min_size=1, max_size=4))
def test_a_rule_called_dead_really_is(whens):
    move = tool(name="move")(lambda x, y: None)
    report = check(agent(tools=[move], authority={"move": [{"when": when, "level": "act"} for when in whens]}))
    dead = {it.where for it in report.findings if it.severity == "error"}
    for args in (SimpleNamespace(x=x / 2, y=y / 2) for x in range(-1, 6) for y in range(-1, 6)):
        first = next((i for i, when in enumerate(whens) if eval(when, {"args": args})), None)
        assert f"authority.move[{first}]" not in dead


def test_errors_fail_ci_and_the_example_has_none(tmp_path):
    assert uzda("check", folder(tmp_path, rules("False"))).returncode == 1
    done = uzda("check", Path(__file__).parents[2] / "examples/refunds")
    assert done.returncode == 0 and done.stdout.endswith("Errors: 0. Warnings: 0.\n")
