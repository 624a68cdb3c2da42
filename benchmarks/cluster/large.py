"""What a large store on PostgreSQL costs: a turn beside 100,000 waiting runs, and a search among 100,000 chunks.

    python benchmarks/cluster/large.py [--size 100000]

The waiting runs are copies of one, each with its timer. The chunks are made-up words, as frequent as Zipf's law has
them, with random vectors of 384 numbers. The same shelf is searched in SQLite, and the two top tens are compared.
"""

import argparse
import asyncio
import statistics
import tempfile
import time
from pathlib import Path

import aiohttp
import numpy as np
from fleet import Fleet, cpu, postgres

from uzda.journal.store import open_store
from uzda.knowledge.indexing import FORMATS
from uzda.knowledge.shelf import BITS, Query
from uzda.knowledge.shelves import open_shelf
from uzda.knowledge.vectors import packed

CONTRACT = """
name: a
role: Clerk.
goal: Help.
graph:
  one: {say: Hm., next: [{when: text == 'wait', to: two}, {to: end}]}
  two: {handover: Help.}
  end: {say: Hi.}
"""


async def median(work, times=20):
    took = []
    for _ in range(times):
        began = time.perf_counter()
        await work()
        took.append(time.perf_counter() - began)
    return f"{statistics.median(took) * 1000:.0f} ms"


async def waiting(db, folder, size):
    (folder / "agent.yaml").write_text(CONTRACT)
    with Fleet(folder, db()) as fleet:
        user, boss = await fleet.bearer("u"), await fleet.bearer("boss", "operator")
        fleet.start("worker", ".")
        async with aiohttp.ClientSession(await fleet.serve(), raise_for_status=True) as session:

            async def ask(path, who, text=None):
                async with session.request(
                    "POST" if text else "GET", path, headers=who, json=text and {"text": text}
                ) as it:
                    return await it.json()

            run = (await ask("/agents/a/runs", user, "wait"))["run"]
            for count in (1, size):
                copies = f"generate_series(2, {count}) AS n"
                db.sql(f"""INSERT INTO runs (id, agent, status, touched, due, asks)
                           SELECT n, agent, status, touched, due, asks FROM runs, {copies} WHERE id = '{run}';
                           INSERT INTO events SELECT n, seq, kind, body FROM events, {copies}
                           WHERE run = '{run}' ORDER BY seq;
                           SELECT place(n::text, true) FROM {copies}""")
                db.sql("VACUUM ANALYZE")
                turn, inbox = (
                    await median(lambda: ask("/agents/a/runs", user, "hi")),
                    await median(lambda: ask("/inbox", boss)),
                )
                before = cpu(master := int(Path(db.folder, "data/postmaster.pid").read_text().split()[0]))
                await asyncio.sleep(3)
                print(
                    f"{count:,} waiting: a turn {turn}, the inbox {inbox},",
                    f"idle CPU {(cpu(master) - before) / 3:.0%}",
                )


async def search(db, folder, size):
    dice = np.random.default_rng(1)

    def words(count):
        return " ".join(
            "".join("bcdfghklmn"[int(digit)] for digit in str(it)) + "q" for it in dice.zipf(1.2, count) % 50000 + 9
        )

    def vectors(count):
        return packed("made-up", dice.normal(size=(count, 384)))

    texts, points, tops = [words(100) for _ in range(size)], vectors(size), []
    queries, among = [Query(words(6), it) for it in vectors(10)], [*range(size // 20 + 1)]
    for title, place in (("SQLite", folder / "store"), ("PostgreSQL", db())):
        shelf = await open_shelf(open_store(place), "knowledge/large.db", FORMATS)

        def fill(shelf=shelf):
            for number, (text, vector) in enumerate(zip(texts, points, strict=True)):
                shelf.put((number // 20 << BITS) + number % 20, "", text, "", vector)

        async def find(shelf=shelf):
            query = queries[len(tops) % len(queries)]
            scores = await shelf.transact(lambda: shelf.rank(query, among))
            tops.append({*sorted(scores, key=scores.get)[-10:]})

        filled = await median(lambda: shelf.transact(fill, writes=True), 1)  # noqa: B023
        db.sql("VACUUM ANALYZE")
        print(f"{title}: {size:,} chunks stored in {filled}, a search {await median(find, len(queries))}")
    print(f"The same in the top tens: {sum(len(a & b) for a, b in zip(tops[:10], tops[10:], strict=True))}%")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--size", type=int, default=100_000)
    with postgres() as server, tempfile.TemporaryDirectory() as made:
        for trial in (waiting, search):
            asyncio.run(trial(server, Path(made), parser.parse_args().size))
