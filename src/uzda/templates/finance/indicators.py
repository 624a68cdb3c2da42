"""Indicators of daily closes. Each series ends on the last day, and starts as soon as it is defined."""

from itertools import accumulate, pairwise
from math import exp, log, sqrt
from statistics import NormalDist, fmean, pstdev

Series = list[float]


def windows(values: Series, days: int) -> list[Series]:
    return [values[end - days : end] for end in range(days, len(values) + 1)]


def smoothed(values: Series, days: int, weight: float) -> Series:
    """An exponential average, which starts from the plain one of the first `days`."""
    return [*accumulate(values[days:], lambda old, new: old + weight * (new - old), initial=fmean(values[:days]))]


def sma(closes: Series, days: int) -> Series:
    return [fmean(it) for it in windows(closes, days)]


def ema(closes: Series, days: int) -> Series:
    return smoothed(closes, days, 2 / (days + 1))


def rsi(closes: Series, days: int = 14) -> Series:
    """Wilder's."""
    moves = [new - old for old, new in pairwise(closes)]
    gains = smoothed([max(it, 0) for it in moves], days, 1 / days)
    sizes = smoothed([abs(it) for it in moves], days, 1 / days)
    return [100 * gain / size if size else 50 for gain, size in zip(gains, sizes, strict=True)]


def macd(closes: Series, fast: int = 12, slow: int = 26, signal: int = 9) -> tuple[Series, Series]:
    """The line and its signal. Both averages start on the same day, as in TA-Lib."""
    line = [a - b for a, b in zip(ema(closes[slow - fast :], fast), ema(closes, slow), strict=True)]
    return line[signal - 1 :], ema(line, signal)


def bollinger(closes: Series, days: int = 20, width: float = 2) -> tuple[Series, Series]:
    """The lower band and the upper."""
    bands = [(fmean(it), width * pstdev(it)) for it in windows(closes, days)]
    return [mean - gap for mean, gap in bands], [mean + gap for mean, gap in bands]


def forecast(closes: Series, days: int = 21, confidence: float = 0.95) -> tuple[Series, Series, Series]:
    """The low, middle and high price for each day ahead, if the log price is a random walk with drift."""
    moves = [log(new / old) for old, new in pairwise(closes)]
    drift, spread = fmean(moves), pstdev(moves) * NormalDist().inv_cdf((1 + confidence) / 2)
    low, middle, high = (
        [closes[-1] * exp(drift * day + side * spread * sqrt(day)) for day in range(1, days + 1)] for side in (-1, 0, 1)
    )
    return low, middle, high
