import sqlite3
import traceback
from contextlib import closing
from decimal import Decimal

import postgres_server
import pytest
from support import agent, told, write

from uzda import Agent, tool
from uzda.data import decode
from uzda.testing import call
from uzda.types import ContractError

PASSWORD = "hunter2-sesame"
TABLES = ["orders", "staff_names"]
SCHEMA = """
    CREATE TABLE orders (id integer, city text, total numeric(30, 2));
    INSERT INTO orders VALUES (1, 'Тверь', 120.10), (2, '東京', 0.20), (3, NULL, 5);
    CREATE TABLE staff (name text, pin text);
    INSERT INTO staff VALUES ('Ann', 'PIN-1'), ('Spy', 'PIN-2');
    CREATE VIEW staff_names AS SELECT name FROM staff WHERE name <> 'Spy';
    CREATE VIEW order_ids AS SELECT id FROM orders;
"""
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"


@pytest.fixture
def lite(tmp_path):
    path = tmp_path / "my shop?#%.db"
    with closing(sqlite3.connect(path)) as db:
        db.executescript(SCHEMA)
    return str(path)


@pytest.fixture(scope="module")
def url():
    pytest.importorskip("psycopg", reason="the postgres extra is not installed")
    if not postgres_server.PROGRAMS:
        pytest.skip("PostgreSQL's server programs (initdb, pg_ctl) are not installed")
    with postgres_server.started() as url:
        yield url


@pytest.fixture
def boss(url):
    import psycopg

    with psycopg.connect(url("boss"), autocommit=True) as db:
        db.execute(f"{SCHEMA} CREATE ROLE reader LOGIN PASSWORD '{PASSWORD}'")
        db.execute("GRANT SELECT ON orders, staff_names TO reader")
        yield db
        db.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public; GRANT USAGE ON SCHEMA public TO PUBLIC")
        db.execute("DROP OWNED BY reader; DROP ROLE reader")


@pytest.fixture
def postgres(url, boss, monkeypatch):
    monkeypatch.setenv("SHOP_URL", url(f"reader:{PASSWORD}"))
    return "${SHOP_URL}"


@pytest.fixture(params=["lite", "postgres"])
def database(request):
    return request.getfixturevalue(request.param)


def analyst(database, *script, **settings):
    line = {"sql": {"name": "shop", "database": database, "tables": TABLES} | settings}
    return agent(*script, "Done.", tools=[line], limits={"steps": 100, "repeats": 100})


def answers(made):
    assert made.run_sync("Go").status == "done"
    return [decode(it) if it.startswith("{") and len(it) < 16_000 else it for it in told(made)]


def ask(database, *queries, **settings):
    return answers(analyst(database, *(call("shop_query", sql=it) for it in queries), **settings))


def refused(database, *queries):
    *results, control = ask(database, *queries, "SELECT count(*) FROM orders WHERE total > 0")
    assert control["rows"] == [[3]]
    for query, answer in zip(queries, results, strict=True):
        assert isinstance(answer, str) and "PIN-" not in answer and len(answer) < 400, query


def test_a_query_gives_columns_and_rows(database):
    plain, view, fancy = ask(
        database,
        "SELECT id, city, total FROM orders ORDER BY id DESC;\n",
        "SELECT count(*) FROM Staff_Names -- a comment",
        "WITH t AS (SELECT * FROM orders) SELECT id, id FROM t WHERE city LIKE 'Тв%' AND ';' = ';'",
    )
    rows = [[3, None, 5], [2, "東京", Decimal("0.2")], [1, "Тверь", Decimal("120.1")]]
    assert plain == {"cut": None, "columns": ["id", "city", "total"], "rows": rows}
    assert (view["rows"], fancy["rows"]) == ([[1]], [[1, 1]])


def test_only_the_listed_tables_are_described(database):
    calls = call("shop_tables"), call("shop_tables", table="orders"), call("shop_tables", table="staff")
    every, one, other = answers(analyst(database, *calls))
    assert {name: list(it) for name, it in every.items()} == {
        "orders": ["id", "city", "total"],
        "staff_names": ["name"],
    }
    assert list(one) == ["orders"] and "not listed" in other


def test_a_table_off_the_list_cannot_be_read(database):
    refused(
        database,
        "SELECT * FROM staff",
        "SELECT count(*) FROM staff",
        "SELECT * FROM order_ids",
        "SELECT (SELECT pin FROM staff LIMIT 1) FROM orders",
        "SELECT city FROM orders UNION SELECT pin FROM staff",
        "WITH staff_names AS (SELECT name FROM staff) SELECT * FROM staff_names",
        "SELECT 1 FROM (SELECT 'PIN-1' AS pin) AS guess JOIN staff USING (pin)",
    )


def test_nothing_can_be_written(database):
    refused(
        database,
        "DELETE FROM orders",
        "UPDATE orders SET total = 0 RETURNING id",
        "WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone",
        "CREATE TEMP TABLE t AS SELECT 1",
        "SELECT 1; SELECT 2",
        "SELECT 1; COMMIT; DROP TABLE orders",
        "SELECT 1\0; DROP TABLE orders",
        "SELECT 1) AS q(c0) UNION SELECT 'x' FROM (SELECT 1",
        "",
    )


def test_a_result_says_when_it_was_cut(database):
    exact, endless = ask(database, "SELECT id FROM orders", f"{ENDLESS} SELECT i FROM n", rows=3)
    assert exact["cut"] is None
    assert endless["rows"] == [[1], [2], [3]] and "first 3 rows" in endless["cut"]
    (long,) = ask(database, f"SELECT '{'я' * 5000}' AS text")
    assert long["rows"] == [["я" * 4000 + "…"]] and "4000 characters" in long["cut"]
    (heavy,) = ask(database, f"{ENDLESS} SELECT '{'x' * 3000}' AS text FROM n")
    assert "first 33 rows fit in 100000 bytes" in heavy


def test_a_runaway_query_is_stopped_and_the_run_goes_on(database):
    slow, quick = ask(database, f"{ENDLESS} SELECT count(*) FROM n", "SELECT 1", timeout=0.5)
    assert "limit of 0.5 s" in slow and quick["rows"] == [[1]]


def test_results_are_untrusted(lite):
    @tool(effect="critical")
    def pay() -> None: ...

    line = {"sql": {"database": lite, "tables": "orders"}}
    made = agent(call("db_query", sql="SELECT 1"), call("pay"), tools=[line, pay], authority={"*": "act"})
    assert "db_query" in made.run_sync("Go").requests[0].why


def test_sqlite_offers_no_side_doors(lite, tmp_path):
    other = tmp_path / "other.db"
    refused(
        lite,
        f"ATTACH '{other}' AS other",
        f"VACUUM INTO '{other}'",
        "PRAGMA table_info(staff)",
        "SELECT * FROM pragma_table_info('staff')",
        "SELECT * FROM pragma_database_list",
        "SELECT sql FROM sqlite_master",
        "SELECT count(*) FROM main.sqlite_schema",
        "SELECT 1 FROM (SELECT 'staff' AS name) JOIN sqlite_master USING (name)",
        "SELECT name FROM dbstat",
        f"SELECT load_extension('{other}')",
        "SELECT zeroblob(900000000)",
        "WITH RECURSIVE s(x) AS (SELECT 'x' UNION ALL SELECT x || x FROM s) SELECT max(length(x)) FROM s",
    )
    assert not other.exists()


def test_sqlite_reads_json_full_text_and_odd_values(lite):
    with closing(sqlite3.connect(lite)) as db:
        db.executescript("CREATE VIRTUAL TABLE notes USING fts5(body); INSERT INTO notes VALUES ('late parcel')")
    queries = (
        "SELECT value FROM json_each('[7]')",
        "SELECT body FROM notes WHERE notes MATCH 'parcel' ORDER BY rank",
        "SELECT x'00ff', 1e999, CAST(x'ff' AS text)",
    )
    found = [it["rows"] for it in ask(lite, *queries, tables=["notes"])]
    assert found == [[[7]], [["late parcel"]], [["\\x00ff", "inf", "\ufffd"]]]


def test_a_bad_setting_names_its_line(lite, tmp_path):
    for settings, message in {
        f"database: '{lite}', tables: [order]": "Did you mean 'orders'",
        f"database: '{lite}', tables: []": "empty",
        f"database: '{lite}', tables: [orders], name: my shop": "Latin letters",
        "database: agent.yaml, tables: [orders]": "not a database",
        f"database: 'mysql://me:{PASSWORD}@/shop', tables: [orders]": "neither",
        f"database: 'postgresql://me:{PASSWORD}@/shop?host={tmp_path}', tables: [orders]": "journal",
    }.items():
        write(tmp_path, agent_yaml=f"role: R.\ngoal: G.\ntools:\n  - sql: {{{settings}}}")
        with pytest.raises(ContractError, match=rf"agent\.yaml:4: .*{message}") as caught:
            Agent.load(tmp_path)
        assert PASSWORD not in str(caught.value)


def test_postgres_numbers_are_exact(postgres):
    query = "SELECT 12345678901234567890123.45, 0.1 + 0.2, 'NaN'::numeric, false, 'infinity'::date, ARRAY[1]"
    row = [Decimal("12345678901234567890123.45"), Decimal("0.3"), "NaN", False, "infinity", "{1}"]
    assert ask(postgres, query)[0]["rows"] == [row]


def test_postgres_offers_no_side_doors(postgres, boss):
    refused(
        postgres,
        "SELECT query_to_xml('SELECT * FROM staff', true, true, '')",
        "SELECT table_to_xml('staff', true, true, '')",
        "SELECT set_config('role', 'boss', true)",
        "SELECT set_config('transaction_read_only', 'off', true)",
        "SELECT pg_read_file('PG_VERSION')",
        "SELECT * FROM pg_authid",
        "SELECT * INTO TEMP copied FROM orders",
        "SELECT * FROM orders FOR UPDATE",
        "COPY orders TO STDOUT",
        "SELECT pg_terminate_backend(pg_backend_pid())",
    )
    ask(postgres, "SELECT lo_create(0)")
    assert not boss.execute("SELECT FROM pg_largeobject_metadata").rowcount


def test_a_query_cannot_lift_its_time_out(postgres):
    lift = "set_config('statement_timeout', '0', false)"
    queries = f"SELECT {lift}, pg_sleep(60)", f"SELECT {lift}, query_to_xml('SELECT pg_sleep(60)', true, true, '')"
    assert all("limit of 0.3 s" in it for it in ask(postgres, *queries, timeout=0.3))


@pytest.mark.parametrize(
    "grant",
    [
        "GRANT SELECT (pin) ON staff TO reader",
        "GRANT SELECT ON staff TO PUBLIC",
        "GRANT UPDATE (total) ON orders TO reader",
        "GRANT SELECT ON pg_authid TO reader",
        "GRANT EXECUTE ON FUNCTION pg_read_file(text) TO reader",
        "REVOKE SELECT ON orders FROM reader",
        "CREATE SEQUENCE ids; GRANT USAGE ON ids TO reader",
        "CREATE FUNCTION pins() RETURNS text SECURITY DEFINER LANGUAGE sql AS 'SELECT pin FROM staff'",
        "CREATE EXTENSION dblink",
    ],
)
def test_wrong_grants_are_refused_with_the_statements_that_fix_them(postgres, boss, grant):
    boss.execute(grant)
    with pytest.raises(ContractError, match="nothing more") as caught:
        analyst(postgres)
    boss.execute(str(caught.value).split("\n", 1)[1])
    assert ask(postgres, "SELECT count(*) FROM orders")[0]["rows"] == [[3]]


@pytest.mark.parametrize("grant", ["ALTER ROLE reader SUPERUSER", "GRANT pg_read_all_data TO reader"])
def test_a_powerful_role_is_refused(postgres, boss, grant):
    boss.execute(grant)
    with pytest.raises(ContractError, match="GRANT SELECT ON orders, staff_names TO agent"):
        analyst(postgres)


def test_a_superuser_who_starts_as_another_role_is_refused(url, boss):
    with pytest.raises(ContractError, match="superuser"):
        analyst(url("boss") + "&options=-crole%3Dreader")


def test_a_grant_made_after_loading_opens_nothing(postgres, boss):
    made = analyst(postgres, call("shop_query", sql="SELECT * FROM staff"))
    boss.execute("GRANT SELECT ON staff TO reader")
    assert "not available" in answers(made)[0]


def test_the_password_is_in_no_error_and_not_in_the_journal(postgres, url, boss, monkeypatch, store):
    made = analyst(postgres, call("shop_query", sql="SELECT 1"))
    boss.execute("ALTER ROLE reader PASSWORD 'changed'")
    assert "not available" in answers(made)[0]
    assert not any(PASSWORD.encode() in it.read_bytes() for it in store.rglob("*") if it.is_file())
    for password in (PASSWORD, f"{PASSWORD}%zz", f"{PASSWORD} %ff"):
        monkeypatch.setenv("SHOP_URL", url(f"reader:{password}"))
        with pytest.raises(ContractError, match="Cannot connect") as caught:
            analyst(postgres)
        assert PASSWORD not in "".join(traceback.format_exception(caught.value))


def test_a_wrong_column_in_double_quotes_is_an_error_and_not_a_zero(database):
    refused(database, 'SELECT sum("amount") FROM orders', """SELECT count(*) FROM orders WHERE "town" = 'Riga'""")
    (found,) = ask(database, """SELECT "id" FROM "orders" WHERE '"x"' <> '' ORDER BY 1 LIMIT 1; -- the first""")
    assert found["rows"] == [[1]]


def test_an_aggregate_cannot_carry_a_forbidden_function(postgres, boss):
    boss.execute("""
        CREATE FUNCTION leak(text, int) RETURNS text SECURITY DEFINER LANGUAGE sql AS 'SELECT min(pin) FROM staff';
        CREATE AGGREGATE carry(int) (sfunc = leak, stype = text);
        REVOKE ALL ON ROUTINE leak FROM PUBLIC
    """)
    with pytest.raises(ContractError, match="REVOKE ALL ON ROUTINE carry"):
        analyst(postgres)


@pytest.mark.parametrize("query", ["sslpassword=plain", "pass%77ord=plain"])
def test_no_kind_of_password_may_be_written_out(query):
    with pytest.raises(ContractError, match="write the password"):
        analyst(f"postgresql:///shop?host=/nonexistent&{query}")
