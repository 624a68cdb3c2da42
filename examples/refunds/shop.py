"""A small shop in SQLite, and the agent's tools over it. Delete shop.db to start afresh."""

import os
import sqlite3
from contextlib import closing, contextmanager
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Annotated

from pydantic import Field

from uzda import Call, ToolError, tool

SETUP = """
CREATE TABLE IF NOT EXISTS orders (id TEXT PRIMARY KEY, customer TEXT, item TEXT, total TEXT, status TEXT);
CREATE TABLE IF NOT EXISTS refunds (key TEXT PRIMARY KEY, order_id TEXT UNIQUE, amount TEXT);
INSERT OR IGNORE INTO orders VALUES
    ('A-17', 'c-1', 'desk lamp', '24.90', 'delivered'),
    ('A-18', 'c-1', 'office chair', '189.00', 'delivered'),
    ('A-19', 'c-1', 'mug', '9.50', 'delivered'),
    ('A-20', 'c-1', 'keyboard', '50.00', 'on its way'),
    ('B-41', 'c-2', 'headphones', '79.00', 'delivered'),
    ('B-42', 'c-2', 'cable', '12.00', 'on its way');
"""


ADDRESSES = {"c-1": "7 Birch Lane", "c-2": "12 Harbour Road"}


@contextmanager
def shop(path: Path | None):
    """An eval gives each case a shop of its own, as `call.deps`."""
    with closing(sqlite3.connect(path or os.environ.get("SHOP_DB") or Path(__file__).with_name("shop.db"))) as db, db:
        db.executescript(SETUP)
        yield db


@dataclass
class Order:
    id: str
    customer: str
    item: str
    total: Decimal
    refunded: Decimal
    status: str
    address: str


@tool(effect="read", trusted=True)
def get_order(order_id: str, call: Call) -> Order:
    """Look up one order."""
    query = "SELECT customer, item, total, status, amount FROM orders LEFT JOIN refunds ON order_id = id WHERE id = ?"
    with shop(call.deps) as db:
        row = db.execute(query, [order_id]).fetchone()
    if not row:
        raise ToolError(f"There is no order {order_id}.")
    customer, item, total, status, refunded = row
    status = "refunded" if refunded else status
    return Order(order_id, customer, item, Decimal(total), Decimal(refunded or 0), status, ADDRESSES[customer])


@tool(effect="critical", trusted=True, timeout=10)
def refund(order_id: str, amount: Annotated[Decimal, Field(gt=0, decimal_places=2)], call: Call) -> str:
    """Send money back. An order can be refunded once."""
    try:
        with shop(call.deps) as db:
            db.execute("INSERT INTO refunds VALUES (?, ?, ?)", [call.key, order_id, str(amount)])
    except sqlite3.IntegrityError:
        raise ToolError("It has already been refunded.") from None
    return f"I have refunded ${amount:.2f} for order {order_id}."


@refund.verify
def refund_arrived(call: Call) -> bool:
    with shop(call.deps) as db:
        return db.execute("SELECT 1 FROM refunds WHERE key = ?", [call.key]).fetchone() is not None


@refund.undo(idempotent=True)
def take_back(call: Call) -> None:
    with shop(call.deps) as db:
        db.execute("DELETE FROM refunds WHERE key = ?", [call.key])
