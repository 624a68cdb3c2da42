import json
import textwrap
from pathlib import Path

import jsonschema_rs
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support import agent, uzda, write

from uzda import Agent, ContractError, UsageError
from uzda.testing import ScriptedModel, call

ROOT = Path(__file__).parents[2]
HEAD = "role: Clerk.\ngoal: Help.\ntools: [{python: tools.py}]\n"
TOOLS = """
    from uzda import tool

    @tool(effect="read")
    def get_order(order_id: str) -> dict: ...

    @tool(effect="critical")
    def refund(order_id: str, amount: float) -> str: ...

    def plain(city: str) -> str:
        return "sunny"
"""


def load(tmp_path, text, *script):
    write(tmp_path / "clerk", agent_yaml=HEAD + textwrap.dedent(text), tools_py=TOOLS)
    return Agent.load(tmp_path / "clerk", model=ScriptedModel(*script))


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        ("authorty: {}", 4, "Did you mean 'authority'?"),
        ("limits:\n  steps: 3\n  stepz: 4", 6, "Did you mean 'steps'?"),
        ("limits: {steps: many}", 4, "integer"),
        ("limits: {steps: true}", 4, "Expected a number"),
        ("limits: {wait: soon}", 4, "72h"),
        ("limits: {calls: {refnd: 1}}", 4, "Did you mean 'refund'?"),
        ("goal: Again.", 4, "repeated; it is also on line 2"),
        ("authority:\n  refnd: act", 5, "Did you mean 'refund'?"),
        ("authority:\n  get_order: analyze", 5, "Did you mean 'analyse'?"),
        ("authority:\n  refund: analyse", 5, "`analyse` is for reads"),
        ("authority:\n  refund:\n    - {level: deny, why: Not this, nor that}", 6, "in quotes"),
        ("authority:\n  refund:\n    - when:\n      level: act", 6, "empty"),
        ("authority:\n  refund:\n    - {when: args.amout < 5, level: act}", 6, "Did you mean 'amount'?"),
        ("authority:\n  refund:\n    - {when: usr == 'a', level: act}", 6, "Did you mean 'user'?"),
        ("authority:\n  refund:\n    - {when: args.amount <, level: act}", 6, "Cannot read"),
        ("authority:\n  refund:\n    - {when: output.ok, level: act}", 6, "only in `done_when`"),
        ("authority:\n  refund:\n    - {level: deny, why: '{ordr}'}", 6, "Unknown name 'ordr'"),
        ("authority:\n  refund:\n    - {level: propose, by: '${HOME}'}", 6, "cannot come from the environment"),
        ("let:\n  a: get_ordr('x')", 5, "Did you mean 'get_order'?"),
        ("let:\n  a: get_order()", 5, "get_order(order_id)"),
        ("let:\n  a: refund('x', 1)", 5, "cannot be a look-up"),
        ("let:\n  a: a + 1", 5, "through itself"),
        ("let:\n  user: 1", 5, "cannot be a name"),
        ("let:\n  a: done.refund.clear()", 5, "no method 'clear'"),
        ("let:\n  a: __import__('os')", 5, "Unknown function"),
        ("let:\n  a: '(lambda: 1)()'", 5, "Lambda"),
        ("let:\n  a: args.x\ndone_when: [{check: a}]", 5, "only in `authority`"),
        ("done_when: [{check: len(done.refnd) > 0}]", 4, "Did you mean 'refund'?"),
        ("output: {ok: boolean}\ndone_when: [{check: output.okk}]", 5, "Did you mean 'ok'?"),
        ("output:\n  ok: bool", 5, "Did you mean 'boolean'?"),
        ("output:\n  ok: {type: bolean}", 4, "Not a valid JSON Schema"),
        ("inputs: {channel: [web]}\nhandover: [{when: inputs.chanel, why: x}]", 5, "Did you mean 'channel'?"),
        ("graph:\n  a: {say: Hi, next: bb}\n  b: {say: Bye}", 5, "Unknown node 'bb'. Did you mean 'b'?"),
        ("graph:\n  a: {say: Hi, ask: Who}", 5, "exactly one of"),
        ("graph:\n  a: {tool: get_order}", 5, "also needs: order_id"),
        ("graph:\n  a: {python: 'tools.py:refund'}", 5, "passes the gate"),
        ("graph:\n  a: {model: Go, output: {x: string}, next: b}\n  b: {say: '{state.a.y}'}", 6, "has no 'y'"),
        ("budgets: [{tool: refund, sum: amout, max: 5, period: 1d}]", 4, "Did you mean 'amount'?"),
        ("instructions: {file: tool.py}", 4, "Did you mean 'tools.py'?"),
        ("instructions: ${UZDA_NOT_SET}", 4, "UZDA_NOT_SET is not set"),
        ("extends: agent.yaml", 4, "extends itself"),
        ("instructions: policy.md", 4, "Did you mean {file: policy.md}?"),
        ("output: {tags: [string]}", 4, "type: array"),
        ("authority:\n  refund: {level: propose}", 5, "Expected a list, as in"),
        ("authority:\n  refund:\n    - {when: amount > 1, level: act}", 6, "Did you mean 'args.amount'?"),
        ("authority:\n  refund:\n    - {when: 'args.amount > 1,5', level: act}", 6, "stray comma"),
        ("authority: {plain: act}", 4, "needs @tool"),
        ("let: {a: float(text)}", 4, "Did you mean 'number'?"),
        ("budgets: [{tool: refund, sum: order_id, max: 5, period: 1d}]", 4, "not a number"),
        ("name:\u00a0x\nmodel: local", 5, "no-break space"),
        ("model: opnai:gpt", 4, "Did you mean 'openai'?"),
        ("limits:\n\tsteps: 1", 5, "not valid YAML"),
        ("---\nrole: Other.", 5, "second YAML document"),
        ("let: " + "[" * 50 + "]" * 50, 4, "over the limit"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_mistake_gets_file_line_and_a_way_out(tmp_path, text, line, says):
    with pytest.raises(ContractError) as error:
        load(tmp_path, text)
    assert f"agent.yaml:{line}: " in str(error.value)
    assert says in str(error.value)


def test_a_bad_contract_exits_2_before_any_model_call(tmp_path, server):
    done = uzda("run", write(tmp_path, agent_yaml="role: Clerk.\ngaol: Help."), "Hi")
    assert (done.returncode, server.requests) == (2, [])
    assert "agent.yaml:2" in done.stderr


def test_a_tool_file_that_fails_is_named_with_its_line(tmp_path):
    with pytest.raises(ContractError, match=r"tools.py:2: ModuleNotFoundError"):
        Agent.load(write(tmp_path, agent_yaml=HEAD, tools_py="import os\nimport not_there"))


def test_aliases_cannot_blow_up(tmp_path):
    levels = "\n".join(f"  a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]" for n in range(12))
    with pytest.raises(ContractError, match="over the limit"):
        load(tmp_path, f"let:\n  a0: &a0 x\n{levels}")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_a_contract_reads_the_same_however_it_was_saved(tmp_path, encoding):
    text = "role: Кассир.\r\ngoal: Help.\r\ninstructions: {file: p.md}\r\noutput: {ok: [yes, no, 007]}\r\n"
    (tmp_path / "agent.yaml").write_bytes(text.encode(encoding))
    (tmp_path / "p.md").write_bytes("Один\r\n${HOME}".encode("utf-8-sig"))
    model = ScriptedModel(call("finish", ok="no"))
    assert (await Agent.load(tmp_path, model=model).run("Hi")).output == {"ok": "no"}
    assert model.prompts[0].system == "Кассир.\n\nGoal: Help.\n\nОдин\n${HOME}"


async def test_the_environment_reaches_the_model_and_never_the_journal(tmp_path, store, monkeypatch):
    monkeypatch.setenv("SHOP", "marzipan")
    loaded = load(tmp_path, "instructions: You work at ${SHOP}.", RuntimeError("no model marzipan"))
    result = await loaded.run("Hi")
    assert "marzipan" in loaded.binding.model.prompts[0].system
    assert result.error == "RuntimeError: no model ${SHOP}"
    assert not any(b"marzipan" in file.read_bytes() for file in store.glob("uzda.db*"))


async def test_declare_makes_a_tool_of_a_plain_function(tmp_path):
    text = "role: a\ngoal: b\ntools: [{python: tools.py, declare: {plain: {effect: read}}}]"
    loaded = Agent.load(
        write(tmp_path, agent_yaml=text, tools_py=TOOLS), model=ScriptedModel(call("plain", city="x"), "Ok")
    )
    assert (await loaded.run("Hi")).status == "done"


async def test_inputs_are_checked_and_get_their_defaults():
    clerk = agent("Ok", inputs={"channel": ["web", "mail"], "vip": {"type": "boolean", "default": False}})
    with pytest.raises(UsageError, match="channel"):
        await clerk.run("Hi", inputs={"channel": "fax"})
    await clerk.run("Hi", inputs={"channel": "web"})
    assert clerk.model.prompts[0].messages[0].text == 'Hi\n\nInputs: {"vip":false,"channel":"web"}'


def test_the_published_schema_is_current_and_judges_like_the_loader():
    published = json.loads((ROOT / "docs/agent.schema.json").read_text())
    assert json.loads(uzda("schema").stdout) == published
    assert uzda("schema", "--markdown").stdout == (page := (ROOT / "docs/reference.md").read_text())
    assert "|  |\n" not in page, "a field has no description"
    example = yaml.safe_load((ROOT / "examples/refunds/agent.yaml").read_text())
    assert jsonschema_rs.is_valid(published, example | {"extends": "p.yaml", "instructions": {"file": "p.md"}})
    assert not jsonschema_rs.is_valid(published, example | {"authority": {"refund": "permit"}})


KEYS = [
    "let",
    "authority",
    "limits",
    "graph",
    "output",
    "inputs",
    "handover",
    "done_when",
    "budgets",
    "allow",
    "tools",
    "when",
    "level",
    "why",
    "next",
    "say",
]
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 3) | st.sampled_from([*KEYS, "act", "{", "", "1 +"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
)


@given(st.dictionaries(st.sampled_from([*KEYS[:11], "extends", "instructions", "model"]), JUNK, max_size=2))
def test_any_yaml_loads_or_is_a_contract_error(tmp_path, fields):
    (tmp_path / "agent.yaml").write_text(yaml.safe_dump({"role": "a", "goal": "b"} | fields))
    try:
        assert Agent.load(tmp_path).name == tmp_path.name
    except ContractError as error:
        assert "agent.yaml:" in str(error)
