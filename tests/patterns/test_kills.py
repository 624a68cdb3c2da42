"""Every pattern is killed at every step, in a process of its own, and resumed in this one."""

import asyncio
import faulthandler
import json
import os
import sqlite3
import sys
import time
import traceback
from contextlib import closing
from itertools import count
from pathlib import Path
from typing import Literal

import pytest
from support import afresh

from uzda import Agent, Call, ToolError, llm, tool
from uzda.testing import ScriptedModel, call


@llm
async def mood(text: str) -> Literal["calm", "angry"]:
    """Name the mood."""


async def flow(steps):
    at = await steps.compute(time.time)
    who = await steps.ask("Who?")
    paid = await steps.map(lambda steps, to: steps.call("pay", to=to), [who, "b"])
    await steps.sleep(0.01)
    said = await steps.confirm("letter", {"text": await mood(who), "at": at})
    return f"{paid} {said.args['text']} {await steps.think('Do pay c', tools=['pay'])}"


def pay(to):
    return {"tool": "pay", "args": {"to": f"'{to}'"}}


def node(**fields):
    return {"graph": {"only": fields}}


PLAN = [
    {"id": "a", "tool": "pay", "args": {"to": "a"}},
    {"id": "b", "tool": "pay", "args": {"to": "closed"}},
    {"id": "c", "about": "Sum up", "needs": ["a", "b"]},
]
PATTERNS = {
    "loop": {},
    "workflow": {"workflow": flow},
    "function": node(workflow=mood, args={"text": "text"}),
    "parallel": node(parallel={"a": pay("a"), "b": {"graph": {"x": pay("big") | {"next": "y"}, "y": {"model": "Hi"}}}}),
    "map": node(map="['a', 'b', 'c']", each={"tool": "pay", "args": {"to": "item"}}),
    "plan": node(plan={"approve": "manager"}),
    "task": node(tool="both")
    | {"tasks": {"both": {"methods": [{"steps": [pay("closed")]}, {"steps": [pay("a"), pay("b")]}]}}},
    "goals": node(
        goals=[
            {"name": "x", "steps": [pay("a"), pay("b")]},
            {"name": "y", "priority": 1, "when": "len(done.pay) == 1", "steps": [pay("c")]},
        ]
    ),
    "reflex": {"reflexes": [{"when": "True", "steps": [pay("a")], "say": "Help is coming."}]},
    "reflect": node(reflect={}),
    "vote": node(vote={"voters": ["self", "helper"]}),
    "debate": node(debate={}),
    "supervise": node(supervise={"roles": {"payer": {"instructions": "Pay.", "tools": ["pay"]}}, "agents": ["helper"]}),
    "auction": node(auction={"agents": ["helper"]}),
    "delegation": node(tool="helper", args={"task": "'Do pay big'"}),
    "hand-off": node(tool="heir"),
}


def reply(prompt):
    """It depends on the prompt alone, as a resumed run gets a new model."""
    last, fields = (
        prompt.messages[-1],
        next((it.parameters["properties"] for it in prompt.tools if it.name == "finish"), {}),
    )
    if "steps" in fields:
        return call("finish", steps=PLAN)
    if "id" in fields:
        return call("finish", id="b", tool="pay", args={"to": "b"})
    if "tasks" in fields:
        orders = [{"to": "payer", "task": "Do pay a"}, {"to": "helper", "task": "Do pay b"}]
        return call("finish", tasks=orders * ("reports: []" in last.text))
    if "faults" in fields:
        return call("finish", faults="Short.", confidence=90 if "Mended" in last.text else 10)
    if fields:
        return call("finish", **{"confidence": 90} if "confidence" in fields else {"answer": "calm"})
    if last.role == "user" and any(it.name == "pay" for it in prompt.tools):
        return call("pay", to=last.text.split()[-1] if "Do pay" in last.text else "a")
    return "Mended." if "Mend" in last.text else f"From the {prompt.system.split()[0]}."


def build(name, folder, tick):
    def paid():
        return [json.loads(line) for line in (folder / "bank").read_text().splitlines()]

    @tool(effect="critical", trusted=True, timeout=0.2)
    async def pay(to: str, call: Call):
        if to == "closed":
            raise ToolError("That account is closed.")
        with (folder / "bank").open("a") as bank:
            print(json.dumps([to, call.key]), file=bank)
        tick()

    @pay.verify
    async def arrived(call: Call):
        return any(key == call.key for _, key in paid())

    (folder / "bank").touch()
    model = ScriptedModel(reply, repeat=True)
    rules = {"pay": [{"when": "args.to == 'big'", "level": "propose"}, {"level": "act"}], "*": "act"}
    shared = {"goal": "Pay.", "authority": rules, "model": model, "store": folder}
    helper, heir = (Agent(name=it, role=it, tools=[pay], **shared) for it in ("helper", "heir"))
    tools = [pay, helper, {"agent": heir, "handoff": True}]
    return Agent(name="top", role="top", tools=tools, **shared, **PATTERNS[name]), model, paid


async def finish(agent, watch=None):
    """Starts the run or takes it up, and says yes to all that it asks."""
    runs = await agent.runs()
    result = await (agent.resume(runs[0].run, watch=watch) if runs else agent.run("Do pay a", watch=watch))
    while result.requests:
        request = result.requests[0]
        assert request.kind != "doubt"
        verdict = {"text": "a"} if request.kind == "question" else {}
        result = await agent.settle(request.id, "answered" if verdict else "approved", watch=watch, **verdict)
    return result


def killed(name, folder, at):
    """Whether the process died at its moment `at`: just after a commit, or just after an effect."""
    folder.mkdir()
    if not (child := os.fork()):
        try:
            faulthandler.dump_traceback_later(60, exit=True)
            moments, stored = count(1), 0

            def tick():
                if next(moments) == at:
                    os._exit(9)

            def watch(event):  # the events of one commit come together
                nonlocal stored
                if event.seq > stored:
                    with closing(sqlite3.connect(folder / "uzda.db")) as db:
                        (stored,) = db.execute("SELECT max(seq) FROM events").fetchone()
                    tick()

            agent = build(name, folder, tick)[0]
            asyncio.run(finish(agent, watch))
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, 9), at
    return code == 9


@pytest.mark.parametrize("name", PATTERNS)
def test_a_kill_at_any_step_changes_no_result_and_repeats_no_effect_or_reply(name, tmp_path):
    agent, model, paid = build(name, tmp_path, lambda: None)
    whole = asyncio.run(finish(agent))
    wanted, replies = sorted(to for to, _ in paid()), len(model.prompts)
    assert whole.status == "done", whole
    assert asyncio.run(agent.replay(whole.run)).same and len(model.prompts) == replies and len(paid()) == len(wanted)
    kills = int(afresh(__file__, name, tmp_path))
    assert kills
    for at in range(1, kills + 1):
        agent, model, paid = build(name, tmp_path / str(at), lambda: None)
        recorded = asyncio.run(agent.runs())[0].usage.steps
        result = asyncio.run(finish(agent))
        assert result.status == "done", (at, result)
        assert result.output == whole.output, at
        assert sorted(to for to, _ in paid()) == wanted, at
        assert recorded + len(model.prompts) == replies, at


if __name__ == "__main__":
    build(pattern := sys.argv[1], root := Path(sys.argv[2]), None)  # so that no fork has to import it all
    print(next(at for at in count() if not killed(pattern, root / str(at + 1), at + 1)))
