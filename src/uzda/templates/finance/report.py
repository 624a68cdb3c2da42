"""The review as one page, which loads nothing and runs nothing."""

from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from analysis import MOODS, View
from indicators import bollinger, forecast, macd, rsi, sma
from market import Market, Stock
from markup import chart, table, tag
from risk import Risk

from uzda import read_text

TONES = {1: "good", 0: "plain", -1: "bad"}
STANCES = {"buy": 1, "hold": 0, "sell": -1}
CAVEAT = (
    "This is not investment advice. The history is that of today's positions, as if held throughout. In a shock each "
    "stock falls by its beta times the market's fall; real crashes can be worse. The forecast only extends the past."
)


def page(summary: list[str], market: Market, views: dict[str, View], risk: Risk) -> str:
    days = [it.isoformat() for it in market.days]
    head = [
        tag("meta", charset="utf-8"),
        Element("meta", name="viewport", content="width=device-width"),
        Element(
            "meta", {"http-equiv": "Content-Security-Policy"}, content="default-src 'none'; style-src 'unsafe-inline'"
        ),
        tag("title", f"Portfolio review, {days[-1]}"),
        tag("style", read_text(Path(__file__).with_name("report.css"))),
    ]
    body = [
        tag("h1", "Portfolio review"),
        tag("ul", [tag("li", it) for it in summary]),
        *portfolio(days, market, risk),
        *(company(days, it, views[it.symbol]) for it in market.stocks),
        tag("footer", CAVEAT),
    ]
    return "<!doctype html>" + tostring(
        tag("html", [tag("head", head), tag("body", body)], lang="en"), "unicode", method="html"
    )


def badge(text: str, points: int) -> Element:
    return tag("b", text, f"badge {TONES[points]}")


def portfolio(days: list[str], market: Market, risk: Risk) -> list[Element]:
    figures = {
        "Value at risk, 1 day, 95%": f"{risk.var:.2%}",
        "Sharpe ratio": f"{risk.sharpe:.2f}",
        "Beta": f"{risk.beta:.2f}",
        "Largest drawdown": f"{risk.drawdown:.1%}",
        "Cash": f"{risk.cash / risk.value:.0%}",
    }
    growth = {
        name: [100 * it / series[0] for it in series]
        for name, series in (("Portfolio, from 100", risk.history), ("Index", market.index))
    }
    shocks: list[list[str | Element]] = [
        [
            f"{shock:.0%}",
            f"{loss * risk.value:,.0f}",
            f"{loss:.1%}",
            badge("over", -1) if loss > risk.loss_limit else badge("within", 1),
        ]
        for shock, loss in risk.shocks
    ]
    held = risk.positions.items()
    positions = [
        [name, f"{it.shares:,.10g}", f"{it.price:,.2f}", f"{it.shares * it.price / risk.value:.1%}", f"{it.beta:.2f}"]
        for name, it in held
    ]
    left = [
        chart(days, growth),
        tag("h3", "Shocks"),
        table(["Market falls", "Loss", "Of value", f"Limit of {risk.loss_limit:.0%}"], shocks, "numbers"),
    ]
    right = [
        tag("h3", "Positions"),
        table(["Stock", "Shares", "Price", "Weight", "Beta"], positions, "numbers"),
        tag("h3", "Correlations of daily returns"),
        table(["", *risk.positions], [[name, *(f"{r:.2f}" for r in it.correlations)] for name, it in held], "numbers"),
    ]
    return [
        tag("dl", [tag("div", [tag("dt", name), tag("dd", it)]) for name, it in figures.items()]),
        tag("section", [tag("h2", "Risk before any trade"), tag("div", left), tag("div", right)]),
    ]


def company(days: list[str], stock: Stock, view: View) -> Element:
    closes = stock.closes
    (low, _, high), (line, signal) = forecast(closes), macd(closes)
    prices = {"Close": closes, "SMA 20": sma(closes, 20), "SMA 50": sma(closes, 50)}
    charts = [
        chart(days, prices, ("Bollinger bands", *bollinger(closes)), ("Forecast, 95%", low, high), room=len(low)),
        chart(days, {"RSI 14": rsi(closes)}, height=50, marks=(30, 70), room=len(low)),
        chart(days, {"MACD": line, "Signal": signal}, height=50, marks=(0,), room=len(low)),
    ]
    signals: list[list[str | Element]] = [
        [it.name, badge(f"{it.points:+}" if it.points else "0", it.points), it.reason] for it in view.signals
    ]
    reasons = [table(["Signal", "Points", "Reason"], signals)]
    if view.news:
        reasons += [table(["Headline", "Mood"], [[text, badge(mood, MOODS[mood])] for text, mood in view.news])]
    title = tag("h2", [tag("span", stock.symbol), badge(f"{view.stance}, score {view.score:+}", STANCES[view.stance])])
    return tag("section", [title, tag("div", charts), tag("div", reasons)])
