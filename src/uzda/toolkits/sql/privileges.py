"""Checks that a PostgreSQL role can read the listed tables and no more, so that the server keeps the list.

A query can run other queries (`query_to_xml`) and switch roles (`set_config`), but never beyond the grants of the role
that logged in. That is why the checks are on `session_user`.
"""

from typing import Any

from psycopg import Connection

from uzda.toolkits.sql.result import Unfit

_LISTED = "SELECT name, to_regclass(name)::text FROM unnest(%s::text[]) name"
_POWERFUL = """
    SELECT FROM pg_roles WHERE CASE
        WHEN rolname = session_user THEN rolsuper OR rolcreaterole OR rolreplication OR rolbypassrls
        ELSE pg_has_role(session_user, oid, 'MEMBER') END
"""
# Objects with an oid below 16384 came with the server. Everyone reads most of those, and may update pg_settings.
_FIXES = """
    WITH me AS (SELECT quote_ident(session_user) AS name),
    listed AS (SELECT oid FROM pg_class WHERE oid = ANY(%s::text[]::regclass[]))
    SELECT 1, format('REVOKE ALL ON %%s FROM PUBLIC, %%s;', oid::regclass, me.name) FROM me, pg_class
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND CASE
        WHEN relkind = 'S' THEN has_sequence_privilege(session_user, oid, 'SELECT, USAGE, UPDATE')
        WHEN oid < 16384 THEN has_any_column_privilege(session_user, oid, 'SELECT') AND (
            NOT has_any_column_privilege('public', oid, 'SELECT') OR relname IN ('pg_authid', 'pg_statistic'))
        ELSE has_table_privilege(session_user, oid, 'DELETE, TRUNCATE')
            OR has_any_column_privilege(session_user, oid, 'INSERT, UPDATE')
            OR has_any_column_privilege(session_user, oid, 'SELECT') AND oid NOT IN (SELECT oid FROM listed) END
    UNION
    SELECT 2, format('REVOKE ALL ON ROUTINE %%s FROM PUBLIC, %%s;', oid::regprocedure, me.name) FROM me, pg_proc
    WHERE oid = ANY(ARRAY(
        SELECT objoid FROM pg_init_privs WHERE classoid = 'pg_proc'::regclass AND privtype = 'i'
        UNION ALL
        SELECT p.oid FROM pg_proc p JOIN pg_language l ON l.oid = prolang
        WHERE p.oid >= 16384 AND prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype)
            AND (prosecdef OR probin LIKE '%%dblink%%' OR lanispl AND NOT lanpltrusted)
        UNION ALL  -- an aggregate runs its parts with its owner's right to them
        SELECT aggfnoid::oid FROM pg_aggregate JOIN pg_proc p
            ON p.oid IN (aggtransfn, aggfinalfn, aggcombinefn, aggmtransfn, aggminvtransfn, aggmfinalfn)
        WHERE aggfnoid::oid >= 16384 AND NOT has_function_privilege(session_user, p.oid, 'EXECUTE')
    )) AND has_function_privilege(session_user, oid, 'EXECUTE')
    UNION
    SELECT 3, format('GRANT SELECT ON %%s TO %%s;', oid::regclass, me.name) FROM me, listed
    WHERE NOT has_any_column_privilege(session_user, oid, 'SELECT')
        OR has_table_privilege(session_user, oid, 'DELETE, TRUNCATE')
        OR has_any_column_privilege(session_user, oid, 'INSERT, UPDATE')
    ORDER BY 1, 2
"""


def check(db: Connection[Any], tables: list[str]) -> None:
    """Raises `Unfit` with the statements that put things right."""
    listed = dict(db.execute(_LISTED, [tables]).fetchall())
    for name, found in listed.items():
        if not found:
            raise Unfit(f"There is no table '{name}'. Write it as in SQL, with its schema or quotes if it needs them.")
    if db.execute(_POWERFUL).rowcount:
        raise Unfit(
            "This role is a superuser, has another special right, or can become another role, so the server would not "
            "keep it to the listed tables. Make one for the agent, and put that in the URL:\n"
            f"CREATE ROLE agent LOGIN PASSWORD '…';\nGRANT SELECT ON {', '.join(listed.values())} TO agent;"
        )
    if fixes := [fix for _, fix in db.execute(_FIXES, [tables])]:
        raise Unfit(
            "This role must be able to read the listed tables, and nothing more. Use another, or have an administrator "
            "run these. What is taken from PUBLIC may have to be granted again to the roles that need it.\n"
            + "\n".join(fixes[:50])
            + (f"\n-- and {len(fixes) - 50} more" if len(fixes) > 50 else "")
        )
