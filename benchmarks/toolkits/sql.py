"""A whole run with one query, on tables of a hundred and a million rows, beside `sqlite3` alone; and loading skills.

python benchmarks/toolkits/sql.py
"""

import asyncio
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

from uzda import Agent
from uzda.testing import ScriptedModel, call

QUERIES = {"sum by city": "SELECT city, sum(total) FROM orders GROUP BY city", "everything": "SELECT * FROM orders"}


async def best(work) -> float:
    times = []
    for _ in range(5):
        start = time.perf_counter()
        await work()
        times.append(time.perf_counter() - start)
    return min(times) * 1000


def runner(folder: Path, toolkit: dict, line):
    model = ScriptedModel(lambda prompt: line if len(prompt.messages) == 1 else "Ok", repeat=True)
    agent = Agent(role="Analyst.", goal="Answer.", tools=[toolkit], model=model, store=folder / "store")

    async def run():
        await agent.run("Go")
        assert not model.prompts[-1].messages[-1].text.startswith(("Error", "Refused"))

    return run


async def main(folder: Path) -> None:
    for rows in (100, 1_000_000):
        with closing(sqlite3.connect(file := folder / f"{rows}.db")) as db, db:
            db.execute("CREATE TABLE orders (id INTEGER PRIMARY KEY, city TEXT, total REAL)")
            db.executemany("INSERT INTO orders VALUES (?, ?, ?)", ((n, f"city {n % 50}", n % 999) for n in range(rows)))
        for title, sql in QUERIES.items():

            async def bare(file=file, sql=sql):
                with closing(sqlite3.connect(file)) as db:
                    db.execute(sql).fetchmany(200)

            toolkit = {"sql": {"database": str(file), "tables": ["orders"]}}
            ours, plain = await best(runner(folder, toolkit, call("db_query", sql=sql))), await best(bare)
            print(f"{rows:,} rows, {title}: {ours:.1f} ms, against {plain:.1f} ms")
    for skills in (5, 500):
        for n in range(skills):
            (place := folder / f"skills{skills}" / f"s{n}").mkdir(parents=True)
            (place / "SKILL.md").write_text(f"---\nname: s{n}\ndescription: Does job {n}.\n---\n" + "Step.\n" * 500)
        start = time.perf_counter()
        run = runner(folder, {"skills": str(folder / f"skills{skills}")}, call("load_skill", name="s1"))
        loaded = (time.perf_counter() - start) * 1000
        print(f"{skills} skills: {loaded:.0f} ms to load the agent, {await best(run):.1f} ms for a run that loads one")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
