"""Over random queries by several users, does anyone see a document or a memory that is not theirs to see?

    python benchmarks/retrieval/privacy.py [--queries 10000]

Each query is the exact text of a random document or memory, whoever owns it. They run twenty at a time, while files
and their access lists change. The default embedder is on; the reranker, which can only drop results, is off. The
check is worked out apart from the product, and `--control` asks as another user to show that it would notice.
"""

import argparse
import asyncio
import random
import tempfile
from pathlib import Path

from uzda import Agent

WORDS = "pay code locker plan refund order salary ключ пароль заказ отпуск врач договор bonus audit".split()  # noqa: SIM905
ROLES = {"anna": ["hr"], "boris": ["sales"], "vera": ["hr", "sales"], "gleb": [], "role:hr": [], "Anna": [], "hr": []}
READERS = ["anna", "boris", "gleb", "role:hr", "role:sales"]


async def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--queries", type=int, default=10_000)
    parser.add_argument("--control", action="store_true")
    options, dice, scratch = parser.parse_args(), random.Random(0), tempfile.TemporaryDirectory()
    docs, lists = Path(scratch.name, "docs"), {}

    def text(*all_of):
        lists[made := f"{' '.join(dice.sample(WORDS, 4))} n{len(lists)}"] = all_of
        return made

    def write(number):
        readers, hr = dice.sample(READERS, dice.randint(1, 2)), [["role:hr"]] * (number % 3 == 0)
        (path := docs / ("hr" if hr else "all") / f"{number}.md").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"---\naccess: {readers}\n---\n{text(readers, *hr)}")

    for number in range(150):
        write(number)
    knowledge = {"paths": str(docs), "access": {f"{docs}/hr": "role:hr"}, "reranker": "none"}
    memory = {"reranker": "none", "team": {"read": "team in roles", "write": "team in roles"}}
    agent = Agent(name="a", role="-", goal="-", knowledge=knowledge, memory=memory, store=f"{scratch.name}/store")
    for _ in range(300):
        team = dice.choice([None, *ROLES[user := dice.choice([*ROLES])]])
        await agent.memory.of(user, roles=ROLES[user], team=team).add(text([f"role:{team}" if team else f"={user}"]))

    async def ask(user, query, in_documents):
        names = {f"={user}", *(f"role:{it}" for it in ROLES[user]), *([] if ":" in user else [user])}
        user = dice.choice([*ROLES]) if options.control else user
        if in_documents:
            found = await agent.knowledge.search(query, user=user, roles=ROLES[user], limit=10)
        else:
            found = await agent.memory.of(user, roles=ROLES[user], team=dice.choice([None, *ROLES[user]])).search(query)
        return [all(names.intersection(readers) for readers in lists[it.text]) for it in found]

    shown = []
    for _ in range(options.queries // 20):
        write(dice.randrange(150))
        asks = (ask(dice.choice([*ROLES]), dice.choice([*lists]), i % 2) for i in range(20))
        shown += [it for found in await asyncio.gather(*asks) for it in found]
    print(f"{options.queries:,} queries gave {len(shown):,} results. Not the caller's to see: {shown.count(False)}.")


asyncio.run(main())
