"""The shop in which each of the cases is played."""

from decimal import Decimal
from pathlib import Path

from shop import shop


def own_shop(state: dict | None, folder: Path):
    path = folder / "shop.db"
    with shop(path) as db:
        for order, amount in (state or {}).get("refunds", {}).items():
            db.execute("INSERT INTO refunds VALUES (?, ?, ?)", [f"before {order}", order, str(amount)])
    yield path
    with shop(path) as db:
        refunds = {order: Decimal(amount) for order, amount in db.execute("SELECT order_id, amount FROM refunds")}
    yield {"refunds": refunds}
