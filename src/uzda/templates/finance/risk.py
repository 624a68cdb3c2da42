"""The risk officer: what today's positions would have done over the past year, and would lose in a crash."""

from itertools import accumulate, pairwise
from math import sqrt
from statistics import correlation, fmean, linear_regression, quantiles, stdev

from market import Market
from pydantic import BaseModel

from uzda import Steps

SHOCKS = 0.10, 0.30, 0.40
LOSS_LIMIT = 0.15
RISK_FREE = 0.03  # a year
TRADING_DAYS = 252


class Exposure(BaseModel):
    shares: float
    price: float
    beta: float
    worst_loss_a_share: float
    correlations: list[float]


class Risk(BaseModel):
    """Losses are positive fractions of `value`."""

    value: float
    cash: float
    history: list[float]
    var: float
    sharpe: float
    beta: float
    drawdown: float
    shocks: list[tuple[float, float]]
    worst_loss: float
    loss_limit: float
    positions: dict[str, Exposure]


async def assess(steps: Steps) -> Risk:
    return measure(Market.model_validate_json(steps.text))


def returns(prices: list[float]) -> list[float]:
    return [new / old - 1 for old, new in pairwise(prices)]


def fall(beta: float, shock: float) -> float:
    """A stock follows the index by its beta, and can lose no more than all."""
    return min(1, beta * shock)


def measure(market: Market) -> Risk:
    stocks, index = market.stocks, returns(market.index)
    history = [market.cash + sum(it.shares * it.closes[day] for it in stocks) for day in range(len(market.days))]
    daily, moves = returns(history), {it.symbol: returns(it.closes) for it in stocks}
    betas = {symbol: linear_regression(index, it).slope for symbol, it in moves.items()}
    losses = [
        sum(it.shares * it.closes[-1] * fall(betas[it.symbol], shock) for it in stocks) / history[-1]
        for shock in SHOCKS
    ]
    return Risk(
        value=history[-1],
        cash=market.cash,
        history=history,
        var=-quantiles(daily, n=20, method="inclusive")[0],
        sharpe=(fmean(daily) - RISK_FREE / TRADING_DAYS) / stdev(daily) * sqrt(TRADING_DAYS),
        beta=linear_regression(index, daily).slope,
        drawdown=max(1 - value / peak for value, peak in zip(history, accumulate(history, max), strict=True)),
        shocks=[*zip(SHOCKS, losses, strict=True)],
        worst_loss=losses[-1],
        loss_limit=LOSS_LIMIT,
        positions={
            it.symbol: Exposure(
                shares=it.shares,
                price=it.closes[-1],
                beta=betas[it.symbol],
                worst_loss_a_share=it.closes[-1] * fall(betas[it.symbol], SHOCKS[-1]),
                correlations=[correlation(moves[it.symbol], other) for other in moves.values()],
            )
            for it in stocks
        },
    )
