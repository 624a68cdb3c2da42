"""`once` deeds and budgets in SQLite. All of this runs inside a transaction."""

import sqlite3
import time
from decimal import Decimal

from uzda.journal.store import Batch, Claim, Exhausted


def settle(db: sqlite3.Connection, batch: Batch) -> None:
    for holder in batch.freed:
        for name, amount in db.execute(
            "DELETE FROM claims WHERE holder = ? RETURNING name, amount", [holder]
        ).fetchall():
            db.execute("REPLACE INTO totals VALUES (?, ?)", (name, str(_total(db, name) - Decimal(amount))))
    for claim in batch.claims:
        total, spent = weigh(db, claim)
        until = time.time() + claim.period if claim.period else None
        db.executemany("DELETE FROM claims WHERE rowid = ?", spent)
        db.execute("INSERT INTO claims VALUES (?, ?, ?, ?)", (claim.holder, claim.name, str(claim.amount), until))
        db.execute("REPLACE INTO totals VALUES (?, ?)", (claim.name, str(total)))


def _total(db: sqlite3.Connection, name: str) -> Decimal:
    row = db.execute("SELECT total FROM totals WHERE name = ?", [name]).fetchone()
    return Decimal(row[0] if row else 0)


def weigh(db: sqlite3.Connection, claim: Claim) -> tuple[Decimal, list[tuple[int]]]:
    """The total with `claim` in it, and the rows that no longer count: the expired, and the holder's earlier one."""
    gone = db.execute(
        """SELECT rowid, amount FROM claims WHERE name = ?1 AND until <= ?2
           UNION SELECT rowid, amount FROM claims WHERE holder = ?3 AND name = ?1""",
        (claim.name, time.time(), claim.holder),
    ).fetchall()
    total = _total(db, claim.name) - sum(Decimal(amount) for _, amount in gone) + claim.amount
    if total > claim.cap:
        raise Exhausted(claim)
    return total, [(rowid,) for rowid, _ in gone]
