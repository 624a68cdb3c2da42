"""`once` deeds and budgets. The caller sees to it that no two transactions settle at once."""

import time
from decimal import Decimal

from uzda.journal.database import Sql
from uzda.journal.store import Batch, Claim, Exhausted

_SET = "INSERT INTO totals VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET total = ?2"


def settle(db: Sql, batch: Batch) -> None:
    for holder in batch.freed:
        for name, amount in db.execute(
            "DELETE FROM claims WHERE holder = ? RETURNING name, amount", [holder]
        ).fetchall():
            (total,) = db.execute("SELECT total FROM totals WHERE name = ?", [name]).fetchone()
            db.execute(_SET, (name, str(Decimal(total) - Decimal(amount))))
    for claim in batch.claims:
        total, spent = weigh(db, claim)
        until = time.time() + claim.period if claim.period else None
        db.executemany("DELETE FROM claims WHERE holder = ? AND name = ?", [(it, claim.name) for it in spent])
        db.execute("INSERT INTO claims VALUES (?, ?, ?, ?)", (claim.holder, claim.name, str(claim.amount), until))
        db.execute(_SET, (claim.name, str(total)))


def weigh(db: Sql, claim: Claim) -> tuple[Decimal, list[str]]:
    """The total with `claim` in it, and the holders whose share no longer counts: the expired, and its own earlier."""
    rows = db.execute(
        """SELECT holder, amount FROM claims WHERE name = ?1 AND until <= ?2
           UNION SELECT holder, amount FROM claims WHERE holder = ?3 AND name = ?1
           UNION SELECT NULL, total FROM totals WHERE name = ?1""",
        (claim.name, time.time(), claim.holder),
    ).fetchall()
    total = sum((Decimal(amount) if holder is None else -Decimal(amount) for holder, amount in rows), claim.amount)
    if total > claim.cap:
        raise Exhausted(claim)
    return total, [holder for holder, _ in rows if holder is not None]
