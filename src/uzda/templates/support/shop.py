"""The agent's tools, over a small shop in SQLite. Delete shop.db to start afresh."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from uzda import Call, ToolError, read_text, tool

HERE = Path(__file__).parent
ORDERS = """
SELECT id, customer, item, total, placed, iif(amount IS NULL, status, 'refunded') AS status
FROM orders LEFT JOIN refunds ON order_id = id
"""


@contextmanager
def shop(folder: Path | None) -> Iterator[sqlite3.Connection]:
    """An eval gives each case a folder of its own, as `call.deps`."""
    with closing(sqlite3.connect((folder or HERE) / "shop.db")) as db, db:
        if db.execute("PRAGMA user_version").fetchone() == (0,):
            db.executescript(read_text(HERE / "sample.sql"))
        db.row_factory = sqlite3.Row
        yield db


@tool(effect="read", trusted=True)
def get_customer(call: Call) -> dict[str, Any] | None:
    """The signed-in customer's plan, latest orders and earlier tickets, and this conversation's ticket; or None."""
    orders = f"SELECT id, item, placed, status FROM ({ORDERS}) WHERE customer = ? ORDER BY placed DESC LIMIT 5"
    history = "SELECT day, topic, order_id FROM tickets WHERE customer = ? AND run != ? ORDER BY day DESC LIMIT 5"
    with shop(call.deps) as db:
        if not (customer := db.execute("SELECT * FROM customers WHERE id = ?", [call.user]).fetchone()):
            return None
        ticket = db.execute("SELECT * FROM tickets WHERE run = ?", [call.run]).fetchone()
        return {
            "plan": customer["plan"],
            "overdue": bool(customer["overdue"]),
            "prices": dict(db.execute("SELECT name, price FROM plans")),
            "orders": [dict(it) for it in db.execute(orders, [call.user])],
            "history": [dict(it) for it in db.execute(history, [call.user, call.run])],
            "ticket": ticket and dict(ticket),
        }


@tool(effect="read", trusted=True)
def get_order(order_id: str, call: Call) -> dict[str, Any]:
    """Look up one order."""
    with shop(call.deps) as db:
        if not (order := db.execute(f"{ORDERS} WHERE id = ?", [order_id]).fetchone()):
            raise ToolError(f"There is no order {order_id}.")
    return dict(order, total=Decimal(order["total"]))


@tool(effect="critical", trusted=True, timeout=10, once=["order_id"])
def refund(order_id: str, amount: Annotated[Decimal, Field(gt=0, decimal_places=2)], call: Call) -> str:
    """Send money back, and give the sum that was sent."""
    with shop(call.deps) as db:
        db.execute("INSERT INTO refunds VALUES (?, ?, ?)", [call.key, order_id, str(amount)])
    return f"{amount:.2f}"


@refund.verify
def refund_arrived(call: Call) -> bool:
    with shop(call.deps) as db:
        return db.execute("SELECT 1 FROM refunds WHERE key = ?", [call.key]).fetchone() is not None


@tool(effect="write", trusted=True, idempotent=True)
def change_plan(plan: Literal["Basic", "Plus", "Pro"], call: Call) -> str:
    """Move the signed-in customer to another plan."""
    with shop(call.deps) as db:
        db.execute("UPDATE customers SET plan = ? WHERE id = ?", [plan, call.user])
    return plan


@tool(effect="write", trusted=True, idempotent=True)
def log_ticket(
    topic: str, priority: str, mood: str, language: str, order_id: str | None, amount: str | None, call: Call
) -> None:
    """Keep this conversation's one ticket up to date."""
    row = [call.run, call.user, topic, priority, mood, language, order_id, amount]
    with shop(call.deps) as db:
        db.execute("REPLACE INTO tickets VALUES (?, ?, date('now'), ?, ?, ?, ?, ?, ?)", row)
