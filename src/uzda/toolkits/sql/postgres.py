"""Queries on PostgreSQL, each in a read-only transaction on a connection that is closed without a commit."""

import re
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import psycopg

from uzda.toolkits.sql import privileges
from uzda.toolkits.sql.result import MAX_ERROR, MAX_VALUE, Columns, Unfit, capped, too_slow
from uzda.toolkits.sql.settings import Settings
from uzda.types import Json, ToolError

_NUMBERS = {psycopg.postgres.types[name].oid for name in ("int2", "int4", "int8", "numeric", "float4", "float8")}
_ENDING = re.compile(r";(?:[\s;]|--[^\n'\"$]*+|/\*[^*'\"$]*+\*/)*+\Z")
_BOOLEAN = psycopg.postgres.types["bool"].oid
_COLUMNS = """
    SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
    WHERE attrelid = to_regclass(%s) AND attnum > 0 AND has_column_privilege(attrelid, attnum, 'SELECT')
    ORDER BY attnum
"""
# libpq quotes pieces of a URL that it misreads, and any piece may be of the password. So only these words are shown.
_CAUSES = ("authentication failed", "no password", "does not exist", "refused", "timeout", "pg_hba.conf", "SSL")


@dataclass(frozen=True)
class Postgres:
    settings: Settings
    dialect = "PostgreSQL"

    def columns(self) -> Columns:
        with self._open() as db:
            return {table: dict(db.execute(_COLUMNS, [table]).fetchall()) for table in self.settings.tables}

    def query(self, sql: str) -> Json:
        with self._open() as db:
            deadline = time.monotonic() + self.settings.timeout
            try:
                return self._run(db, _ENDING.sub("", sql), deadline)
            except psycopg.errors.QueryCanceled:
                raise too_slow(self.settings.timeout) from None
            except psycopg.Error as error:
                said = filter(None, [error.diag.message_primary, error.diag.message_hint])
                raise ToolError(". ".join(said)[:MAX_ERROR] or "The database gave no answer.") from None

    def _run(self, db: psycopg.Connection[Any], sql: str, deadline: float) -> Json:
        # Declaring a cursor runs nothing. It has the server confirm that the text is one whole query that changes no
        # table, so the text cannot break out of the brackets below.
        with db.cursor("shape") as shape:
            columns = shape.execute(sql.encode()).description or []
        names = [f"c{i}" for i in range(len(columns))]
        if not names:
            raise ToolError("Select at least one column.")
        values = ", ".join(f"pg_catalog.left({name}::text, {MAX_VALUE + 1})" for name in names)
        bounded = f"SELECT {values} FROM (\n{sql}\n) AS q({', '.join(names)}) LIMIT {self.settings.rows + 1}"
        # The timer is set as a statement starts. All the work is in one, so `set_config` in it comes too late.
        _limit(db, deadline - time.monotonic())
        kinds = [it.type_code for it in columns]
        with closing(db.cursor().stream(bounded.encode())) as rows:  # type: ignore[type-var]
            return capped(
                [it.name for it in columns], (list(map(_typed, it, kinds)) for it in rows), self.settings.rows
            )

    @contextmanager
    def _open(self) -> Iterator[psycopg.Connection[Any]]:
        """A connection for each call, so that no setting or lock outlives it. Grants change, so each is checked."""
        try:
            db = psycopg.connect(self.settings.database, connect_timeout=5, client_encoding="utf8")
        except (psycopg.Error, ValueError) as error:
            cause = next((f" ({it})" for it in _CAUSES if it in str(error)), "")
            hint = "Check the URL, and percent-encode any @, / or % in its password."
            raise Unfit(f"Cannot connect to PostgreSQL{cause}. {hint}") from None
        with closing(db):
            db.read_only = True
            try:
                _limit(db, max(self.settings.timeout, 5))
                privileges.check(db, self.settings.tables)
                _limit(db, self.settings.timeout)
                yield db
            except psycopg.errors.InsufficientPrivilege as error:
                raise Unfit(f"{error.diag.message_primary}. The role needs GRANT USAGE ON SCHEMA for it.") from None
            except psycopg.Error as error:
                raise Unfit(f"Cannot check the tables: {error.diag.message_primary or 'no answer'}.") from None


def _limit(db: psycopg.Connection[Any], seconds: float) -> None:
    db.execute(f"SET LOCAL statement_timeout = {max(1, round(seconds * 1000))}")  # 0 would mean no limit


def _typed(text: str | None, kind: int) -> object:
    """Numbers are made from the server's own digits. What JSON has no type for stays as the server wrote it."""
    if text is not None and kind in _NUMBERS and len(text) <= MAX_VALUE and (number := Decimal(text)).is_finite():
        return number
    return text == "true" if text is not None and kind == _BOOLEAN else text
