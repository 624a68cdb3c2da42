"""The head of the desk: passes the work round the team, puts trades to the contract, and reports."""

from hashlib import sha256
from pathlib import Path
from typing import Literal

from analysis import View
from market import Market
from orders import Order, asked_for, side_of, to_meet_limit
from pydantic import PositiveInt
from report import page
from risk import Risk

from uzda import Call, StepError, Steps, ToolError, tool


async def review(steps: Steps) -> str:
    said = await steps.think("What is the wish in this message?", output={"wish": ["review", "buy", "sell", "other"]})
    if (wish := said["wish"]) == "other":
        return await steps.hand_over(f"This is neither a review nor a trade: {steps.text}")

    market = Market.model_validate(await steps.call("data", task="Load the market."))
    wanted = [] if wish == "review" else [await clarify(steps, wish, [it.symbol for it in market.stocks])]
    task = market.model_dump_json()  # from code to code: no model retypes a price
    risk = Risk.model_validate(await steps.call("risk", task=task))
    views = {name: View(**it) for name, it in (await steps.call("analysis", task=task))["views"].items()}
    trades = [await put(steps, it) for it in wanted or to_meet_limit(risk, views)]

    summary = [
        f"On {market.days[-1]} the portfolio was worth {risk.value:,.2f}.",
        f"If the market fell by {risk.shocks[-1][0]:.0%}, it would lose {risk.worst_loss:.1%}, "
        f"{'over' if risk.worst_loss > risk.loss_limit else 'within'} the limit of {risk.loss_limit:.0%}.",
        f"Views: {', '.join(f'{name} {it.stance}' for name, it in views.items())}.",
        *(["Selling the lowest scores first would restore the limit."] if trades and not wanted else []),
        *trades,
    ]
    path = await steps.call("write_report", html=page(summary, market, views, risk))
    return "\n".join([*summary, f"The report is in {path}" if path else "No report was written."])


async def clarify(steps: Steps, wish: str, symbols: list[str]) -> Order:
    side = side_of(steps.text, wish)
    question = f"What shall I {side}? Give whole shares of one of {', '.join(symbols)}, such as: 10 {symbols[0]}"
    if order := asked_for(side, steps.text, symbols) or asked_for(side, await steps.ask(question), symbols):
        return order
    raise ToolError(f"The client wants to {side}, and it is not clear what.")


async def put(steps: Steps, order: Order) -> str:
    words = f"{order.side} {order.shares} {order.symbol}"
    try:
        return await steps.call("trade", **order._asdict()) or f"Decided, and not executed: {words}."
    except StepError as error:
        return f"I will not {words}. {error}"


@tool(effect="critical", trusted=True, idempotent=True)
def trade(side: Literal["buy", "sell"], shares: PositiveInt, symbol: str, call: Call) -> str:
    """Leave an order in orders/ for the broker. At the level `decide` this never runs."""
    return f"The order is in {save(call, 'orders', 'txt', f'{side} {shares} {symbol}')}"


@tool(effect="write", trusted=True, idempotent=True)
def write_report(html: str, call: Call) -> str:
    """Save the review as one HTML page."""
    return str(save(call, "reports", "html", html))


def save(call: Call, folder: str, suffix: str, text: str) -> Path:
    """The name comes from the call's key, so a repeat writes the same file."""
    name = sha256(call.key.encode()).hexdigest()[:12]
    path = (call.deps or Path(__file__).parent) / folder / f"{name}.{suffix}"
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, "utf-8")
    return path
