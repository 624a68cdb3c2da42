"""Sharing work out: a supervisor with roles, and an auction."""

from typing import Any

from uzda.contract.patterns import Auction, Supervise
from uzda.patterns.steps import Steps
from uzda.types import Json, StepError

_BID = {"confidence": {"type": "integer", "minimum": 0, "maximum": 100}}


async def supervise(steps: Steps, task: str, *, output: Any = None, **settings: Any) -> Any:
    """Round by round, the supervisor gives out tasks, which run at once, each in a clean context."""
    how, reports = Supervise.of(settings), list[Json]()
    workers = {name: role.instructions for name, role in how.roles.items()}
    workers |= {it.name: it.description for it in steps.tools if it.name in how.agents}
    one = {"to": {"type": "string", "enum": [*workers]}, "task": {"type": "string"}}
    orders = {
        "tasks": {"type": "array", "maxItems": 20, "items": {"type": "object", "properties": one, "required": [*one]}}
    }

    async def carry_out(steps: Steps, order: Json) -> Any:
        if not (role := how.roles.get(order["to"])):
            return await steps.call(order["to"], task=order["task"])
        prompt, tools = f"{role.instructions}\n\nYour task: {order['task']}", role.tools or None
        return await steps.think(prompt, tools=tools, using=role.using, alone=True, name=order["to"])

    prompt = (
        f"You supervise the workers on this job: {task}\nGive out the next tasks. They run at the same time, and a "
        "worker sees only the words of its task. Repeat none that is done. When the job is done, give no tasks."
    )
    for number in range(how.rounds + 1):
        data = {"workers": workers, "reports": reports}
        if not (given := (await steps.think(prompt, output=orders, data=data, name="supervise"))["tasks"]):
            break
        if number == how.rounds:
            raise StepError(f"The job was not done in {how.rounds} rounds.")
        for order, end in zip(given, await steps.map(carry_out, given, keep_errors=True), strict=True):
            if isinstance(end, StepError) and end.rejected:  # no other worker is sent around a person's no
                raise end
            reports.append(order | ({"failed": str(end)} if isinstance(end, StepError) else {"report": end}))
    prompt = f"From the reports, give the answer to this: {task}"
    return await steps.think(prompt, output=output, data={"reports": reports}, name="answer")


async def auction(steps: Steps, task: str, **settings: Any) -> Any:
    """The task goes to the highest bid, weighed by the bidder's record. If it fails with no effect, to the next."""
    how = Auction.of(settings)

    async def bid(steps: Steps, agent: str) -> Json:
        prompt = (
            "Do not do the task. Say how sure you are, in per cent, that it is your kind of work and you can do it."
        )
        offer = await steps.think(prompt, output=_BID, data={"task": task}, using=agent, alone=True, name="bid")
        return agent, offer["confidence"], await steps.standing(agent)

    bids = [it for it in await steps.map(bid, how.agents, keep_errors=True) if not isinstance(it, StepError)]
    bids.sort(key=lambda it: -it[1] * it[2])
    await steps.note("Bids: " + ", ".join(f"{agent} {sure}% (record {record:.0%})" for agent, sure, record in bids))
    error = StepError("No agent bid for the task.")
    for agent in (agent for agent, sure, _ in bids if sure >= how.confidence * 100):
        try:
            return await steps.call(agent, task=task)
        except StepError as failure:
            error = failure
            if failure.acted or failure.rejected:
                break
    raise error
