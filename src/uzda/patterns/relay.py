"""A turn in which an agent outside has done the choosing, so that only the gate is left."""

from uzda.run import gate
from uzda.run.reports import report
from uzda.run.run import Run
from uzda.run.terms import Terms
from uzda.types import Json, ToolCall


def on_offer(terms: Terms) -> list[str]:
    """There is no conversation here to hand off."""
    return [name for name in terms.offered if not terms.tools[name].hands_off]


async def relay(run: Run, at: str, call: ToolCall) -> Json:
    settled = await gate.call(run, f"{at}/1/0", call.name, call.args, on_offer(run.terms))
    return {"outcome": settled.outcome, "text": report(run.ledger, settled)}
