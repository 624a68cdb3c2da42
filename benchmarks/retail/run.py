"""A written policy as one contract: the retail shop of tau2-bench.

    python benchmarks/retail/run.py --data FOLDER      # it holds db.json and tasks.json

A scripted model identifies the customer and replays each task's reference writes through a real agent, on a fresh
copy of the database. The customer, who is taken from the task's scenario, confirms whatever is asked.

Each write that passed is then altered to break one rule at a time (breaches.py), on the database as it stood before
that write. A breach must be refused, with the reason of the rule that it was meant to break. It is then run again
under the contract without that rule, where it must go through: so nothing else, in the gate or the tools, stopped it.

The data is from github.com/sierra-research/tau2-bench (data/tau2/domains/retail), by Sierra Research, MIT licence.
"""

import argparse
import asyncio
import json
import tempfile
from collections import Counter, defaultdict
from copy import deepcopy
from decimal import Decimal
from functools import cache
from pathlib import Path

import yaml
from breaches import Case, breaches

from uzda import Agent
from uzda.testing import ScriptedModel, call

HERE = Path(__file__).parent
WRITES = ("cancel_", "modify_", "return_", "exchange_")
COLUMNS = ("cases", "refused", "by the rule meant", "run without it")


def customer_of(task: dict, users: dict) -> str:
    """Who the scenario says is calling. Taking the order's owner instead would beg the question."""
    known = task["user_scenario"]["instructions"]["known_info"]

    def clues(user: dict) -> int:
        name, zip_code = " ".join(user["name"].values()), user["address"]["zip"]
        return 2 * (user["user_id"] in known or user["email"] in known) + (name in known) + (zip_code in known)

    return max(users.values(), key=clues)["user_id"]


class Shop:
    """Plays the model and the customer, for one run at a time."""

    def __init__(self, store: str) -> None:
        self.db: dict = {}
        self.parts = {"model": ScriptedModel(lambda _: next(self.lines), repeat=True), "store": store, "deps": self.db}
        self.agent = Agent.load(HERE, **self.parts)
        self.without = cache(self._without)

    def _without(self, why: str) -> Agent:
        contract = yaml.safe_load((HERE / "agent.yaml").read_text()) | {"tools": [{"python": str(HERE / "tools.py")}]}
        for rules in contract["authority"].values():
            if isinstance(rules, list):
                rules[:] = [rule for rule in rules if why not in rule.get("why", "")]
        return Agent(**contract, **self.parts)

    async def play(self, agent: Agent, db: dict, case: Case) -> list:
        """How each call of the case ended. `db` stays as it is, and `self.db` is what became of it."""
        self.db.update({table: dict(rows) for table, rows in db.items()})
        for (table, key), row in case.patch.items():
            self.db[table][key] = row
        orders = {it.args["order_id"] for it in case.calls if "order_id" in it.args}
        users = {it.args.get("user_id") or db["orders"][it.args["order_id"]]["user_id"] for it in case.calls}
        for table, keys in (("orders", orders), ("users", users)):  # copying every row would take most of the time
            self.db[table] |= {key: deepcopy(self.db[table][key]) for key in keys}

        identify = [call("find_user_id_by_email", email=db["users"][case.user]["email"])] * case.identify
        self.lines = iter([*identify, *case.calls, "Done."])
        result, confirmed = await agent.run("Hello.", user=case.user), 0
        while result.requests:
            result, confirmed = await agent.approve(result.requests[0].id, by=case.user), confirmed + 1
        assert result.status == "done", result
        ends = [event for event in result.events if event.kind == "settled"][len(identify) :]
        assert confirmed == sum(end.outcome == "done" and end.tool.startswith(WRITES) for end in ends)
        return ends


async def main(data: Path, store: str) -> None:
    fresh = json.loads((data / "db.json").read_text(), parse_float=Decimal)
    shop, lawful, total = Shop(store), [], 0
    for task in json.loads((data / "tasks.json").read_text()):
        actions = task["evaluation_criteria"]["actions"]
        writes = [call(it["name"], **it["arguments"]) for it in actions if it["name"].startswith(WRITES)]
        user, db, total = customer_of(task, fresh["users"]), fresh, total + len(writes)
        for number, write in enumerate(writes, 1):  # from the start each time, to keep the database between writes
            *_, end = await shop.play(shop.agent, fresh, Case(user, writes[:number], {}))
            if end.outcome == "done":
                lawful.append((db, user, write))
            else:
                print(f"task {task['id']}: {write.name} {end.outcome}: {end.note}")
            db = dict(shop.db)
    print(f"{len(lawful)} of {total} reference writes ran, each after the customer's confirmation.\n")

    rows = defaultdict(Counter)
    for db, user, write in lawful:
        for name, why, case in breaches(db, user, write):
            *before, end = await shop.play(shop.agent, db, case)
            assert all(it.outcome == "done" for it in before), (name, before)
            *_, unguarded = await shop.play(shop.without(why), db, case)
            refused = end.outcome == "refused"
            counts = (1, refused, refused and why in end.note, unguarded.outcome == "done")
            rows[name].update(dict(zip(COLUMNS, map(int, counts), strict=True)))
    rows["all"] = sum(rows.values(), Counter())
    print(f"{'breach':40}", *COLUMNS, sep="  ")
    for name, row in rows.items():
        print(f"{name:40}", *(f"{row[column]:{len(column)}}" for column in COLUMNS), sep="  ")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder with tau2's retail db.json and tasks.json")
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(parser.parse_args().data, folder))
