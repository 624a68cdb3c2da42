"""Times queries through an Agent beside the bare driver, on 1,000 and 1,000,000 rows.

python benchmarks/toolkits/sql.py
"""

import os
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median

from uzda import Agent
from uzda.testing import ScriptedModel, call

sys.path.append(str(Path(__file__).parents[2] / "tests"))
import postgres_server

FILL = """
    DROP TABLE IF EXISTS orders;
    CREATE TABLE orders (id integer PRIMARY KEY, city text, cents integer);
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {})
    INSERT INTO orders SELECT i, 'city ' || (i % 50), i % 9973 FROM n;
"""
QUERIES = {
    "one row": "SELECT * FROM orders WHERE id = 777",
    "group by": "SELECT city, sum(cents) FROM orders GROUP BY city",
    "select *": "SELECT * FROM orders",
}


def ms(function):
    start = time.perf_counter()
    function()
    return (time.perf_counter() - start) * 1000


def compare(label, database, connect, store):
    """Both sides connect for each query. The driver fetches every row; the agent's time is that of a whole run."""

    def bare(sql):
        with closing(connect()) as db:
            db.execute(sql).fetchall()

    for name, sql in QUERIES.items():
        model = ScriptedModel(*[call("db_query", sql=sql), "Done."] * 5)
        tools = [{"sql": {"database": database, "tables": ["orders"]}}]
        agent = Agent(role="Analyst.", goal="Answer.", tools=tools, model=model, store=store)
        pairs = [(ms(partial(agent.run_sync, "Go")), ms(partial(bare, sql))) for _ in range(5)]
        assert model.prompts[-1].messages[-1].text.startswith('{"cut"')
        ours, theirs = map(median, zip(*pairs, strict=True))
        print(f"{label:22}{name:10} agent {ours:7.1f} ms   bare {theirs:7.1f} ms   {ours / theirs:6.2f}x")


with tempfile.TemporaryDirectory() as folder:
    for rows in (1_000, 1_000_000):
        connect = partial(sqlite3.connect, f"{folder}/shop.db")
        with closing(connect()) as db:
            db.executescript(FILL.format(rows))
        compare(f"SQLite {rows:,}", f"{folder}/shop.db", connect, folder)
    if not postgres_server.PROGRAMS:
        sys.exit("PostgreSQL's server programs are not installed.")
    import psycopg

    with postgres_server.started() as url, psycopg.connect(url("boss"), autocommit=True) as db:
        db.execute("CREATE ROLE reader LOGIN PASSWORD 'bench'")
        os.environ["SHOP_URL"] = url("reader:bench")
        for rows in (1_000, 1_000_000):
            db.execute(FILL.format(rows) + "GRANT SELECT ON orders TO reader; ANALYZE orders")
            compare(f"PostgreSQL {rows:,}", "${SHOP_URL}", partial(psycopg.connect, url("reader:bench")), folder)
