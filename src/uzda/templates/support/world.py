"""The shop in which each of the cases is played."""

from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

from shop import shop


def own_shop(folder: Path) -> Iterator[object]:
    yield folder
    with shop(folder) as db:
        refunds = {order: Decimal(amount) for order, amount in db.execute("SELECT order_id, amount FROM refunds")}
        plans = dict(db.execute("SELECT id, plan FROM customers"))
    yield {"refunds": refunds, "plans": plans}
