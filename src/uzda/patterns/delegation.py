"""Another contract as a tool. Its work is a scope of the same run: the same user, marks, ceiling and budget."""

from functools import partial
from typing import Any

from uzda.contract.schema import Contract
from uzda.data import explain
from uzda.journal.events import Checked, Said
from uzda.patterns.conversation import Talk
from uzda.run.reports import BEGAN
from uzda.run.run import Run
from uzda.run.stops import Blocked, Failure, OverLimit
from uzda.tools.tool import Tool
from uzda.types import Args, Json


def agent_tool(contract: Contract, *, hands_off: bool) -> Tool[Any, Any]:
    lead = "Pass the conversation for good to" if hands_off else "Give a task to"
    about = f"{lead} another agent: {contract.role.strip()} Its goal: {contract.goal.strip()}"
    task = {"task": {"type": "string", "description": "All that it needs. It sees nothing of this conversation."}}
    fields: Json = {"why": {"type": "string"}} if hands_off else task
    schema = {"properties": fields, "required": [] if hands_off else ["task"]}
    made = Tool.of_program(contract.name, about, schema, _accept if hands_off else partial(_delegate, contract.name))
    made.agent, made.hands_off = contract.name, hands_off
    return made


async def _accept(run: Run, step: str, args: Args) -> Json:
    return "It has taken the conversation over."


async def _delegate(agent: str, run: Run, step: str, args: Args) -> Json:
    above = [meter.terms for meter in run.meters]
    if any(terms.contract.name == agent for terms in above):
        raise Failure(f"{agent} is waiting for this very work, so it cannot be given a part of it.")
    if any(len(above) - level > terms.limits.depth for level, terms in enumerate(above)):
        raise Failure("The limit on the depth of agents within agents is reached. Do it yourself, or give up.")
    began = run.ledger.steps[step + BEGAN]
    assert isinstance(began, Checked)
    child = run.enter(agent, since=float(began.value))
    child.names["text"] = args["task"]
    shape, given = child.terms.contract.inputs, run.top.heard[1] or {}
    try:
        inputs = shape and shape.fit({name: value for name, value in given.items() if name in shape.fields})
    except ValueError as error:
        raise Failure(f"The run's inputs do not fit {agent}: {explain(error)}.") from None
    try:
        return await Talk(child).answer(f"{step}/{agent}", Said(args["task"], inputs or None), task=True)
    except Blocked as blocked:
        if not child.terms.guards:
            raise
        raise Failure(f"{agent} did not finish. {blocked.why}") from None
    except OverLimit as limit:
        if limit.terms in above:
            raise
        raise Failure(f"{agent} did not finish. {limit.why}") from None
