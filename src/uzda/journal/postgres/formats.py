"""Brings the schema `uzda` up to the present format. The scripts are the files beside this: add to them, never edit."""

from pathlib import Path

from uzda.journal.postgres.connection import Connection
from uzda.types import StoreError, UsageError


def migrate(db: Connection, part: str, where: object) -> None:
    """Inside a transaction. The `journal` is one part, and `shelves`, which need pgvector, another."""
    scripts = sorted(Path(__file__).parent.glob(f"{part}-*.sql"))
    if _version(db, part, len(scripts), where) == len(scripts):
        return
    if db.execute("SHOW server_encoding").fetchone()[0] != "UTF8":
        raise UsageError(f"The database {where} must have the encoding UTF8.")
    db.execute("SET LOCAL idle_in_transaction_session_timeout = '60s'")
    db.execute("SELECT pg_advisory_xact_lock(hashtext('uzda formats'))")
    version = _version(db, part, len(scripts), where)  # another process may have come first
    if not db.execute("SELECT 1 FROM pg_namespace WHERE nspname = 'uzda'").fetchone():
        db.raw.execute("CREATE SCHEMA uzda")
    if (part, version) == ("journal", 0):
        from procrastinate.schema import SchemaManager

        db.raw.execute(SchemaManager.get_schema())
    for script in scripts[version:]:
        db.raw.execute(script.read_bytes())
    db.execute(
        "INSERT INTO formats VALUES (?1, ?2) ON CONFLICT (part) DO UPDATE SET version = ?2", (part, len(scripts))
    )


def _version(db: Connection, part: str, known: int, where: object) -> int:
    if not db.execute("SELECT 1 FROM pg_tables WHERE schemaname = 'uzda' AND tablename = 'formats'").fetchone():
        return 0
    (version,) = db.execute("SELECT version FROM uzda.formats WHERE part = ?", [part]).fetchone() or (0,)
    if version > known:
        raise StoreError(f"The store in {where} has format {version}, and this Uzda knows only {known}. Upgrade Uzda.")
    return int(version)
