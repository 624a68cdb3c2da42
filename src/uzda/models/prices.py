"""What a reply costs. The rates come from genai-prices, and the sum is ours, as its own is slow."""

import asyncio
import hashlib
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeAlias

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from uzda.contract.model import Price
from uzda.models.cache import cache_folder
from uzda.types import Reply, Usage

Rate: TypeAlias = list[tuple[int, Decimal]]
"""Dollars for a million tokens, each with the size of input above which it holds for all tokens. Highest first."""


class Tariff(Struct, frozen=True):
    """A rate that is empty is that of `input`."""

    input: Rate
    output: Rate
    cached: Rate
    cache_write: Rate
    per_request: Decimal = Decimal(0)
    since: date | None = None
    hours: tuple[time, time] | None = None

    def holds(self, now: datetime) -> bool:
        if self.hours:
            start, end = self.hours
            return start <= now.timetz() < end if start <= end else not end <= now.timetz() < start
        return self.since is None or now.date() >= self.since

    def cost(self, used: Usage) -> Decimal:
        fresh = max(0, used.input_tokens - used.cached_tokens - used.cache_write_tokens)
        total = Decimal(0)
        for tokens, rate in (
            (fresh, self.input),
            (used.output_tokens, self.output),
            (used.cached_tokens, self.cached or self.input),
            (used.cache_write_tokens, self.cache_write or self.input),
        ):
            for above, dollars in rate:
                if used.input_tokens > above:
                    total += tokens * dollars
                    break
        return total / 1_000_000 + self.per_request


class Prices:
    """The tariffs of one model. Loading genai-prices takes half a second, so what it says is kept on disk."""

    _searching = threading.Lock()

    def __init__(self, given: Price | None, name: str, seller: str, url: str) -> None:
        self._query = name, seller, url
        self._tariffs: list[Tariff] | None = None if seller else []
        if given:
            self._tariffs = [
                Tariff(_rate(given.input), _rate(given.output), _rate(given.cached), _rate(given.cache_write))
            ]

    async def load(self) -> None:
        """After this, `cost` does not block."""
        if self._tariffs is None:
            await asyncio.to_thread(self._load)

    def cost(self, used: Usage) -> Decimal | None:
        if not (tariffs := self._load() if self._tariffs is None else self._tariffs):
            return None
        now = datetime.now(UTC)
        return next((it for it in tariffs[:0:-1] if it.holds(now)), tariffs[0]).cost(used)

    def _load(self) -> list[Tariff]:
        file = self._file()
        with self._searching:
            try:
                self._tariffs = msgspec.json.decode(file.read_bytes(), type=list[Tariff])
            except (OSError, ValueError):  # not there yet, or half written
                self._tariffs = search(*self._query)
                with suppress(OSError):
                    file.parent.mkdir(parents=True, exist_ok=True)
                    file.write_bytes(msgspec.json.encode(self._tariffs))
            return self._tariffs

    def _file(self) -> Path:
        """Named after the query and the installed code, so that an upgrade brings its prices."""
        package: Any = find_spec("genai_prices")
        versions = [(it, os.stat(it).st_mtime) for it in (package.origin, __file__)]
        name = hashlib.sha256(repr((self._query, versions)).encode()).hexdigest()[:32]
        return cache_folder() / "prices" / f"{name}.json"


def search(name: str, seller: str, url: str) -> list[Tariff]:
    """The price at this URL, else this provider's, else the model maker's. Later tariffs override earlier ones."""
    from genai_prices.data_snapshot import get_snapshot

    for by_id, by_url in ((None, url), (seller, None), (None, None)):
        with suppress(LookupError):
            prices = get_snapshot().find_provider_model(name, None, by_id, by_url)[1].prices
            if isinstance(prices, list):
                return [_tariff(it.prices, it.constraint) for it in prices]
            return [_tariff(prices, None)]
    return []


def _tariff(prices: Any, when: Any) -> Tariff:
    return Tariff(
        _rate(prices.input_mtok),
        _rate(prices.output_mtok),
        _rate(prices.cache_read_mtok),
        _rate(prices.cache_write_mtok),
        Decimal(prices.requests_kcount or 0) / 1000,
        getattr(when, "start_date", None),
        (when.start_time, when.end_time) if hasattr(when, "start_time") else None,
    )


def _rate(price: Any) -> Rate:
    if hasattr(price, "tiers"):
        return [(tier.start, tier.price) for tier in reversed(price.tiers)] + _rate(price.base)
    return [] if price is None else [(-1, price)]


def priced(reply: Reply, price: Callable[[Usage], Decimal | None]) -> Reply:
    """`reply` with its cost, if that is known. What the provider reported stands."""
    if reply.usage.cost is None and (cost := price(reply.usage)) is not None:
        return replace(reply, usage=replace(reply.usage, cost=cost))
    return reply
