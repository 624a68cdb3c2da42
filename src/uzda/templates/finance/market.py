"""What the data clerk hands to the rest of the team."""

from datetime import date

from pydantic import BaseModel


class Figures(BaseModel):
    symbol: str
    eps: float
    book_value: float
    debt_to_equity: float


class Stock(BaseModel):
    symbol: str
    shares: float
    closes: list[float]
    figures: Figures | None
    headlines: list[str]


class Market(BaseModel):
    """`index` and every stock's `closes` have one price for each of `days`."""

    cash: float
    days: list[date]
    index: list[float]
    stocks: list[Stock]
