"""Questions over SQLite or PostgreSQL. The database itself keeps them to reading the listed tables."""

import os
import re
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import unquote

from pydantic import Field

from uzda.data import clean
from uzda.toolkits import Site
from uzda.toolkits.sql.result import Columns, Unfit
from uzda.toolkits.sql.settings import Settings
from uzda.toolkits.sql.sqlite import SQLite
from uzda.tools.tool import Tool, tool
from uzda.types import Json, ToolError, suggest

if TYPE_CHECKING:
    from uzda.toolkits.sql.postgres import Postgres

_PASSWORD = re.compile(r"://[^:/@]*:([^/]+)@|[?&](?:ssl)?password=([^&]+)")
_GRACE = 10  # for connecting, so that it is the database which stops a slow query


def tools(settings: Settings, site: Site) -> list[Tool[Any, Any]]:
    database = _database(settings, site)
    try:
        database.columns()
    except Unfit as error:
        raise site.error(error.advice) from None

    @tool(name=f"{settings.name}_tables", effect="read", timeout=settings.timeout + _GRACE)
    def tables(table: str | None = None) -> Columns:
        """The columns and their types, of one table or of all that you may query."""
        if table and table not in settings.tables:
            raise ToolError(f"That table is not listed. {suggest(table, settings.tables)}")
        return {name: columns for name, columns in database.columns().items() if not table or name == table}

    @tool(name=f"{settings.name}_query", effect="read", timeout=settings.timeout + _GRACE)
    def query(sql: Annotated[str, Field(max_length=20_000)]) -> Json:
        if "\0" in sql:  # C libraries would take it for the end
            raise ToolError("The query holds a NUL character.")
        return database.query(clean(sql))

    names = ", ".join(settings.tables[:50]) + (", …" if len(settings.tables) > 50 else "")
    query.description = (
        f"Run one {database.dialect} SELECT on these tables: {names}. See their columns with {tables.name}. "
        f"It gives at most {settings.rows} rows, and `cut` says if anything was left out."
    )
    tables.own_name, query.own_name = "tables", "query"
    return [tables, query]


def _database(settings: Settings, site: Site) -> "SQLite | Postgres":
    """No error quotes `database`, as even one that is mistyped may hold a password."""
    if not settings.database.startswith(("postgresql://", "postgres://")):
        if not os.path.isfile(path := site.folder / settings.database):
            raise site.error("`database` is neither a postgresql:// URL nor a file, relative to the contract.")
        return SQLite(path, settings)
    for found in _PASSWORD.finditer(unquote(site.written["database"])):
        if not re.fullmatch(r"\$\{\w+\}", found[1] or found[2]):
            raise site.error("The journal keeps the contract, so write the password or the whole URL as ${NAME}.")
    site.need("postgres", "psycopg")
    from uzda.toolkits.sql.postgres import Postgres

    return Postgres(settings)
