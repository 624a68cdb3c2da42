import asyncio
import random
import re
import subprocess
import sys
import time
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import agent, uzda, write

from uzda import Agent, ToolError, tool
from uzda.audit import draw
from uzda.testing import ScriptedModel, call
from uzda.types import UsageError

ROOT = Path(__file__).parents[2]
SVG = "{http://www.w3.org/2000/svg}"
NAMES = ['a"] --> b', "<script>x</script>", "Возврат", "end", "a\nb", "\x1b[0m\u202e", "a/b", "direction LR", "`%%{#1;"]


@tool(effect="read", trusted=True)
def look(n: int) -> int:
    if n < 0:
        raise ToolError("Negative.")
    return n


@tool(effect="critical", trusted=True)
def pay(n: int) -> None: ...


def made(graph, *script, **fields):
    authority = {"look": "analyse", "pay": [{"when": "args.n < 10", "level": "act"}, {"level": "propose"}]}
    return agent(*script, graph=graph, tools=[look, pay], authority=authority, **fields)


def path(text):
    """The marked nodes, each with its note, and the edges taken."""
    names = dict(re.findall(r'(n\d+) ?[(\[]+"(?:<b>)?(.*?)[<"]', text))
    notes = dict(re.findall(r"(n\d+) ?[(\[].*<i>(.*)</i>", text))
    marked = [id for ids in re.findall(r"class (\S+)", text) for id in ids.split(",")]
    edges = re.findall(r"(n\d+) -[-.>x]+(?:\|.*\|)? (n\d+)", text)
    taken = [edges[int(n)] for n in re.findall(r"linkStyle (\d+) .*width", text)]
    nodes = {names[id]: notes.get(id, "").replace("\xd7", "x") for id in marked if names[id] not in ("start", "end")}
    return nodes, {f"{names[a]}>{names[b]}" for a, b in taken}


def run(clerk):
    return path(draw(clerk, clerk.run_sync("Hi")))


BRANCHES = {
    "both": {"parallel": {"one": {"tool": "look", "args": {"n": 1}}, "two": {"say": "Two."}}, "next": "all"},
    "all": {
        "map": "[1, -1, 50]",
        "each": {
            "graph": {
                "get": {"tool": "look", "args": {"n": "item"}, "next": "send", "on_error": "skip"},
                "send": {"tool": "pay", "args": {"n": "item"}},
                "skip": {"say": "Skipped."},
            }
        },
        "next": "pick",
    },
    "pick": {"say": "Well.", "choose": {"pick": "not sure yet", "both": "start again", "bye": ""}},
    "bye": {"say": "Bye."},
}


def test_branches_count_their_items_and_show_which_failed_and_which_wait():
    clerk = made(BRANCHES, call("finish", next="pick"), '{"next": "bye"}')
    result = clerk.run_sync("Hi")
    nodes, edges = path(draw(clerk, result))
    assert nodes == {
        **dict.fromkeys(["both", "one", "two", "skip"], ""),
        "all": "3 items, waiting",
        "each": "x3, 1 waiting",
        "get": "x3, 1 failed",
        "send": "x2, 1 waiting",
    }
    assert {"get>skip", "get>send", "both>all"} <= edges
    assert "all>pick" not in edges
    nodes, edges = path(draw(clerk, asyncio.run(clerk.approve(result.requests[0].id))))
    assert (nodes["all"], nodes["pick"], nodes["bye"]) == ("3 items", "x2", "")
    assert {it for it in edges if it.startswith(("pick", "bye"))} == {"pick>pick", "pick>bye", "bye>end"}


def test_of_two_rules_to_one_node_only_the_one_that_held_is_marked():
    rules = [{"when": "state.a == 'no'", "to": "b"}, {"when": "state.a == 'yes'", "to": "b"}, {"to": "a"}]
    clerk = made({"a": {"say": "yes", "next": rules}, "b": {"say": "B."}})
    text = draw(clerk, clerk.run_sync("Hi"))
    assert re.findall(r'\|"(.*)"\|', text) == ["a == 'no'", "a == 'yes'", "otherwise"]
    assert re.findall(r"linkStyle (\d+)", text) == ["0", "2", "4"]


def test_a_node_that_failed_before_its_first_event_is_found():
    graph = {"a": {"say": "A.", "next": "b"}, "b": {"model": "Answer."}}
    assert run(made(graph)) == ({"a": "", "b": "failed"}, {"start>a", "a>b"})


def test_a_node_with_nothing_to_do_is_on_the_path():
    idle = {"goals": [{"name": "never", "when": "False", "steps": [{"tool": "look", "args": {"n": 1}}]}]}
    graph = {"a": idle | {"next": "b"}, "b": {"map": "[]", "each": {"say": "No."}, "next": "c"}, "c": {"say": "C."}}
    assert run(made(graph)) == ({"a": "", "b": "0 items", "c": ""}, {"start>a", "a>b", "b>c", "c>end"})


def test_a_model_that_gives_up_takes_the_error_edge():
    graph = {"a": {"model": "Count.", "output": {"n": "integer"}, "on_error": "b"}, "b": {"say": "B."}}
    assert run(made(graph, "x", "y", "z")) == ({"a": "failed", "b": ""}, {"start>a", "a>b", "b>end"})


def test_a_failure_without_an_error_edge_waits_for_a_person():
    graph = {"a": {"tool": "look", "args": {"n": -1}, "next": "b"}, "b": {"say": "B."}}
    assert run(made(graph)) == ({"a": "failed, waiting"}, {"start>a"})


def test_a_limit_marks_where_it_stopped():
    assert run(made({"a": {"say": "A.", "next": "a"}}, limits={"visits": 3}))[0] == {"a": "x3, 1 stopped"}


def test_the_nodes_of_a_sub_agent_are_not_taken_for_the_callers(tmp_path):
    inner = "{name: inner, role: R, goal: G, graph: {b: {say: B, next: a}, a: {say: A}}}"
    outer = """
        {role: R, goal: G, tools: [{agent: inner.yaml}], authority: {inner: act},
         graph: {a: {agent: Delegate., on_error: b}, b: {say: B}}}
    """
    model = ScriptedModel(call("inner", task="Go."), "Done.")
    clerk = Agent.load(write(tmp_path, agent_yaml=outer, inner_yaml=inner), model=model)
    result = clerk.run_sync("Hi")
    assert any(event.step.endswith("1.b/say") for event in result.events)
    assert path(draw(clerk, result)) == ({"a": ""}, {"start>a", "a>end"})


def test_after_a_hand_off_each_agent_has_its_own_path(tmp_path):
    inner = "{name: inner, role: R, goal: G, graph: {b: {say: B, next: a}, a: {say: A}}}"
    outer = """
        {role: R, goal: G, tools: [{agent: inner.yaml, handoff: true}], authority: {inner: act},
         graph: {a: {agent: Pass it on., next: b}, b: {say: B}}}
    """
    clerk = Agent.load(write(tmp_path, agent_yaml=outer, inner_yaml=inner), model=ScriptedModel(call("inner", why="x")))
    result = clerk.run_sync("Again", run=clerk.run_sync("Hi").run)
    other = Agent.load(tmp_path / "inner.yaml")
    assert path(draw(clerk, result, turn=1)) == ({"a": ""}, {"start>a"})
    assert path(draw(clerk, result)) == ({}, set())
    assert path(draw(other, result, turn=1))[0] == path(draw(other, result))[0] == {"a": "", "b": ""}
    with pytest.raises(UsageError, match="belongs to"):
        draw(made(BRANCHES), result)


def test_the_command_draws_the_stored_contract_and_any_turn(tmp_path):
    graph = "{a: {say: A, next: [{when: text == 'one', to: b}, {to: c}]}, b: {say: B}, c: {ask: Well}}"
    write(tmp_path, agent_yaml=f"{{role: R, goal: G, graph: {graph}}}")
    id = uzda("run", tmp_path, "one", "--json").json["run"]
    uzda("run", tmp_path, "two", "--continue", id, "--json")
    write(tmp_path, agent_yaml="{role: R, goal: G, graph: {new: {say: N}}}")
    assert path(uzda("graph", "--run", id).stdout)[0] == {"a": "", "c": "waiting"}
    assert path(uzda("graph", tmp_path, "--run", id, "--turn", 1).stdout)[0] == {"a": "", "b": ""}
    assert "no turn 3" in uzda("graph", "--run", id, "--turn", 3).stderr
    assert uzda("graph", tmp_path, "--out", tmp_path / "it.svg").stdout == ""
    assert ">new<" in (tmp_path / "it.svg").read_text()
    assert "Cannot write" in uzda("graph", tmp_path, "--out", tmp_path / "no/it.svg").stderr
    assert uzda("graph").returncode == 2


def test_it_draws_within_an_event_loop():
    async def main(clerk):
        return draw(clerk, await clerk.run("Hi"))

    assert path(asyncio.run(main(made({"a": {"say": "A."}}))))[0] == {"a": ""}


def test_a_contract_without_a_graph_is_a_usage_error():
    with pytest.raises(UsageError, match="no `graph`"):
        draw(agent())


def test_the_branch_of_a_parallel_node_that_waits_or_fails_is_the_one_marked():
    branches = {"small": {"tool": "look", "args": {"n": 1}}, "big": {"tool": "pay", "args": {"n": 50}}}
    assert run(made({"both": {"parallel": branches}}))[0] == {"both": "waiting", "small": "", "big": "waiting"}
    branches["big"] = {"tool": "look", "args": {"n": -1}}
    graph = {"both": {"parallel": branches, "on_error": "sorry"}, "sorry": {"say": "Sorry."}}
    assert run(made(graph))[0] == {"both": "failed", "small": "", "big": "failed", "sorry": ""}


def test_values_from_the_environment_stay_out(monkeypatch):
    monkeypatch.setenv("KEY", "openai:hunter2")
    clerk = made({"a": {"parallel": {"b": {"model": "Use x${KEY}x.", "using": "${KEY}"}}}})
    assert "hunter2" not in draw(clerk)
    assert "Use x${KEY}x." in draw(clerk, svg=True)


def odd():
    ahead = [{"next": [{"when": f"text != {it!r}", "to": it}]} for it in NAMES[1:]]
    return made({name: {"say": '<b>"&\x07'} | more for name, more in zip(NAMES, [*ahead, {}], strict=True)})


def test_any_name_stays_text():
    clerk = odd()
    result = clerk.run_sync("Hi")
    root = ElementTree.fromstring(draw(clerk, result, svg=True))
    assert {it.tag.removeprefix(SVG) for it in root.iter()} == {"svg", "title", "g", "rect", "text", "path", "circle"}
    assert {*NAMES[:4], "a b", r"\x1b[0m\u202e"} <= {it.text for it in root.iter(f"{SVG}text")}
    text = draw(clerk, result)
    assert len(path(text)[1]) == len(NAMES) + 1
    assert all(row.isprintable() and row.count('"') in (0, 2) for row in text.splitlines())
    assert not re.search(r"<(?!/?[bi]>|br>)|`|direction LR|%%\{", text)


def test_two_hundred_tangled_nodes_are_drawn_quickly_and_apart():
    rng, names = random.Random(1), [f"n{i}" for i in range(200)]
    rules = lambda i: [{"when": "text == 'x'", "to": rng.choice(names)}, {"to": names[(i + 1) % 200]}]  # noqa: E731
    clerk = made({name: {"say": "Hi.", "next": rules(i), "on_error": "n199"} for i, name in enumerate(names)})
    began = time.process_time()
    text = draw(clerk, svg=True)
    assert time.process_time() - began < 1
    found = re.findall(r'translate\((\d+) (\d+)\)"><rect width="(\d+)" height="(\d+)"', text)
    assert len(found) == 800
    for (x, y, w, h), (u, v, s, t) in combinations([[*map(int, it)] for it in found], 2):
        assert x + w <= u or u + s <= x or y + h <= v or v + t <= y


def test_it_loads_only_when_used():
    code = "import sys, uzda.cli, uzda.audit; assert 'uzda.audit.drawing' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_picture_in_the_manual_is_current():
    """To renew it: uzda graph examples/refunds --out docs/refunds.svg"""
    assert draw(Agent.load(ROOT / "examples/refunds"), svg=True) == (ROOT / "docs/refunds.svg").read_text("utf-8")
