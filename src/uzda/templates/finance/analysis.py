"""The analyst. The model reads headlines; every other signal is a rule."""

from typing import Literal

from indicators import bollinger, forecast, macd, rsi, sma
from market import Market, Stock
from pydantic import BaseModel

from uzda import Steps

MOODS = {"good": 1, "neutral": 0, "bad": -1}
MOOD = """Is this headline good, bad or neutral news for the company's shareholders?
Growth, profit and new orders are good. Losses, fines and failures are bad. Routine notices are neutral."""


class Signal(BaseModel):
    name: str
    points: int
    reason: str


class View(BaseModel):
    signals: list[Signal]
    news: list[tuple[str, str]]

    @property
    def score(self) -> int:
        return sum(it.points for it in self.signals)

    @property
    def stance(self) -> Literal["buy", "hold", "sell"]:
        return "buy" if self.score >= 2 else "sell" if self.score <= -2 else "hold"


async def analyse(steps: Steps) -> dict[str, dict[str, View]]:
    views = {}
    for stock in Market.model_validate_json(steps.text).stocks:
        news = []
        for headline in stock.headlines:
            said = await steps.think(MOOD, data={"headline": headline}, output={"mood": [*MOODS]}, alone=True)
            news.append((headline, said["mood"]))
        views[stock.symbol] = View(signals=[*technical(stock.closes), *fundamental(stock), mood(news)], news=news)
    return {"views": views}


def signal(name: str, good: bool, bad: bool, reason: str) -> Signal:
    return Signal(name=name, points=good - bad, reason=reason)


def technical(closes: list[float]) -> list[Signal]:
    price, short, long, strength = closes[-1], sma(closes, 20)[-1], sma(closes, 50)[-1], rsi(closes)[-1]
    line, trigger = (it[-1] for it in macd(closes))
    lower, upper = (it[-1] for it in bollinger(closes))
    low, middle, high = (it[-1] for it in forecast(closes))
    ahead = f"{middle:,.2f} in 21 trading days, with a 95% interval of {low:,.2f} to {high:,.2f}."
    return [
        signal("SMA", short > long, short < long, f"{short:,.2f} over 20 days, against {long:,.2f} over 50."),
        signal("RSI", strength < 30, strength > 70, f"{strength:.0f}. Under 30 is oversold, and over 70 overbought."),
        signal("MACD", line > trigger, line < trigger, f"{line:.2f}, against a signal line of {trigger:.2f}."),
        signal(
            "Bollinger", price < lower, price > upper, f"{price:,.2f}, with bands at {lower:,.2f} and {upper:,.2f}."
        ),
        signal("Forecast", low > price, high < price, ahead),
    ]


def fundamental(stock: Stock) -> list[Signal]:
    if not (it := stock.figures):
        return [signal("Fundamentals", False, False, "No figures were given.")]
    if it.eps <= 0 or it.book_value <= 0:
        return [
            signal("Fundamentals", False, True, f"A share earns {it.eps:.2f}, on a book value of {it.book_value:.2f}.")
        ]
    pe, roe, debt = stock.closes[-1] / it.eps, it.eps / it.book_value, it.debt_to_equity
    return [
        signal("Value", pe < 15, pe > 30, f"P/E is {pe:.1f}. Under 15 is cheap, and over 30 dear."),
        signal(
            "Quality", roe > 0.15 and debt < 1, debt > 2, f"Return on equity is {roe:.0%}, debt to equity {debt:.1f}."
        ),
    ]


def mood(news: list[tuple[str, str]]) -> Signal:
    """One point at most, so that news alone never turns a sell into a buy."""
    points = [MOODS[it] for _, it in news]
    reason = f"{points.count(1)} good, {points.count(-1)} bad and {points.count(0)} neutral, as the model reads them."
    return signal("News", sum(points) > 0, sum(points) < 0, reason if news else "There is no recent news.")
