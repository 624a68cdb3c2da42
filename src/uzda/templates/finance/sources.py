"""The data clerk's sources: a broker's exports in data/, and a market API for prices that have no file."""

import os
from collections import defaultdict
from datetime import date
from http.client import HTTPException
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Annotated, Any
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import urlopen

from market import Figures, Market, Stock
from pydantic import AliasChoices, BaseModel, Field, StringConstraints

from uzda import Call, ToolError, read_table, tool

MOST_DAYS, LEAST_DAYS = 253, 60
NEWS_DAYS, MOST_HEADLINES = 30, 5


def column(*names: str) -> Any:
    """Of these headers, the first that the file has is read."""
    return Field(validation_alias=AliasChoices(*names))


# A symbol becomes part of a path and of a URL.
Symbol = Annotated[
    str, StringConstraints(to_upper=True, pattern=r"^[\w^][\w.=-]{0,19}$"), column("symbol", "ticker", "тикер")
]
Day = Annotated[date, column("date", "timestamp", "datetime", "tradedate", "дата")]


class Position(BaseModel):
    symbol: Symbol
    shares: Annotated[float, Field(ge=0), column("quantity", "qty", "position", "количество")]


class Price(BaseModel):
    day: Day
    close: Annotated[
        float, Field(gt=0), column("adj close", "adjusted close", "close", "close/last", "цена закрытия", "цена")
    ]


class Company(Figures):
    symbol: Symbol


class News(BaseModel):
    day: Day
    symbol: Symbol
    headline: Annotated[str, column("headline", "title", "заголовок")]


@tool(effect="read", timeout=300)
def load_market(call: Call) -> Market:
    """Read the positions and all that is known about them."""
    folder = (call.deps or Path(__file__).parent) / "data"
    held: dict[str, float] = defaultdict(float)
    for lot in read_table(saved(folder, "positions") or folder / "positions.csv", Position):
        held[lot.symbol] += lot.shares
    cash = held.pop("CASH", 0)
    if not any(held.values()):
        raise ToolError("The positions file holds no shares.")

    index = os.environ.get("BENCHMARK", "INDEX")
    prices = {symbol: closes(folder / "prices", symbol) for symbol in {*held, index}}
    days = shared_days(prices)
    figures = {it.symbol: it for it in read_table(path, Company)} if (path := saved(folder, "fundamentals")) else {}
    news = read_table(path, News) if (path := saved(folder, "news")) else []
    recent = sorted((it for it in news if (days[-1] - it.day).days <= NEWS_DAYS), key=lambda it: it.day)
    stocks = [
        Stock(
            symbol=symbol,
            shares=shares,
            closes=[prices[symbol][day] for day in days],
            figures=figures.get(symbol),
            headlines=[it.headline for it in recent if it.symbol == symbol][-MOST_HEADLINES:],
        )
        for symbol, shares in sorted(held.items())
    ]
    return Market(cash=cash, days=days, index=[prices[index][day] for day in days], stocks=stocks)


def saved(folder: Path, name: str) -> Path | None:
    return next(filter(Path.exists, (folder / f"{name}.csv", folder / f"{name}.xlsx")), None)


def closes(folder: Path, symbol: str) -> dict[date, float]:
    found: dict[date, float] = {}
    for row in read_table(path, Price) if (path := saved(folder, symbol)) else download(symbol):
        if found.setdefault(row.day, row.close) != row.close:
            raise ToolError(f"{symbol} has two prices for {row.day}. Export one close a day.")
    if len(found) < LEAST_DAYS:
        raise ToolError(f"{symbol} has prices for {len(found)} days, and {LEAST_DAYS} are needed.")
    if len({*found.values()}) == 1:
        raise ToolError(f"The price of {symbol} never changes. If it is a money fund, list it as CASH.")
    return found


def download(symbol: str) -> list[Price]:
    """No error quotes the address, as it may hold a key."""
    if not (url := os.environ.get("MARKET_URL")):
        raise ToolError(f"There are no prices for {symbol}. Add data/prices/{symbol}.csv, or set MARKET_URL.")
    if not url.startswith(("https://", "http://")) or "{symbol}" not in url:
        raise ToolError("MARKET_URL must be an http or https address with {symbol} in it.")
    try:
        with urlopen(url.replace("{symbol}", quote(symbol)), timeout=20) as reply:
            body = reply.read()
    except HTTPError as error:
        raise ToolError(f"The market API answered {error.code} for {symbol}.") from None
    except (OSError, HTTPException, ValueError):
        raise ToolError(f"The market API gave no answer for {symbol}.") from None
    with TemporaryDirectory() as scratch:
        (path := Path(scratch, f"The market API's reply for {symbol}")).write_bytes(body)
        return read_table(path, Price)


def shared_days(prices: dict[str, dict[date, float]]) -> list[date]:
    ends = {symbol: max(days) for symbol, days in prices.items()}
    stale, fresh = min(ends, key=ends.__getitem__), max(ends.values())
    if (fresh - ends[stale]).days > 7:
        raise ToolError(f"The prices of {stale} end on {ends[stale]}, and others on {fresh}. Export them again.")
    days = sorted(set.intersection(*map(set, prices.values())))[-MOST_DAYS:]
    if len(days) < LEAST_DAYS:
        raise ToolError(f"The prices share only {len(days)} days, and {LEAST_DAYS} are needed.")
    if median((later - day).days for day, later in pairwise(days)) > 1:
        raise ToolError("The prices are not daily. Export one close for each trading day.")
    return days
