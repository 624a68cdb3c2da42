"""Runs with payments and approvals on four workers, which are killed and frozen while PostgreSQL crashes.

    python benchmarks/cluster/chaos.py [--runs 5000] [--seed 1]

This process is the model, the bank, the users and the approver. It starts 50 runs a second through `uzda serve`. Each
pays one order, by a tool that is idempotent, has `verify`, or has neither; a fifth need approval, and a tenth ask for
an order that another run has. The budget covers four fifths of all that is asked. Every 4 s a worker is killed, or is
frozen for 8 s, and PostgreSQL is stopped without a checkpoint twice. Takeover is from the signal to the next event
of a run that the victim owned.
"""

import argparse
import asyncio
import json
import os
import random
import signal
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import aiohttp
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from fleet import Fleet, postgres

from uzda.journal.journal import read
from uzda.journal.store import open_store

CONTRACT = """
name: payer
role: Clerk.
goal: Pay.
model: openai:gpt-4o-mini
tools: [{python: bank.py}]
authority: {"pay_*": [{when: args.amount <= 50, level: act}, {level: propose}]}
budgets: %s
"""
TOOLS = """
import os
from urllib.request import urlopen
from uzda import Call, tool

def bank(path):
    with urlopen(os.environ["BANK"] + path, timeout=30) as reply:
        return reply.read().decode()

def payer(kind, **facts):
    def pay(order: int, amount: int, call: Call) -> str:
        return bank(f"/pay/{kind}/{order}/{amount}/{call.key}")
    return tool(name=f"pay_{kind}", effect="critical", trusted=True, once=["order"], timeout=3, **facts)(pay)

keyed, checked, plain = payer("keyed", idempotent=True), payer("checked"), payer("plain")
checked.verify(lambda call: bank(f"/has/{call.key}") == "yes")
"""
KINDS = "keyed", "checked", "plain"


async def main(options):
    dice, payments = random.Random(options.seed), []
    orders = [dice.randrange(it) if it and dice.random() < 0.1 else it for it in range(options.runs)]
    calls = [(KINDS[it % 3], it, 100 if it % 5 == 0 else 10) for it in orders]
    caps = {kind: sum(it[2] for it in calls if it[0] == kind) * 4 // 5 for kind in KINDS}

    async def outside(request):
        match request.path.split("/")[1:]:
            case ["pay", kind, order, amount, key]:
                await asyncio.sleep(0.05)
                if kind != "keyed" or all(key != it[3] for it in payments):
                    payments.append((kind, int(order), int(amount), key))
                await asyncio.sleep(0.05)
                return web.Response(text="Paid.")
            case ["has", key]:
                return web.Response(text="yes" if any(key == it[3] for it in payments) else "no")
        last = (await request.json())["messages"][-1]
        delta = {"content": "Done."}
        if last["role"] == "user":
            kind, order, amount = calls[int(last["content"])]
            function = {"name": f"pay_{kind}", "arguments": json.dumps({"order": order, "amount": amount})}
            delta = {"tool_calls": [{"index": 0, "id": "c", "function": function}]}
        await asyncio.sleep(0.2)
        chunk = json.dumps({"choices": [{"index": 0, "delta": delta, "finish_reason": "stop"}]})
        return web.Response(text=f"data: {chunk}\n\ndata: [DONE]\n\n", content_type="text/event-stream")

    async with RawTestServer(outside, handler_cancellation=False) as world:
        with postgres() as db, tempfile.TemporaryDirectory() as made:
            budgets = [{"tool": f"pay_{it}", "sum": "amount", "max": caps[it], "period": "1d"} for it in KINDS]
            Path(made, "agent.yaml").write_text(CONTRACT % json.dumps(budgets))
            Path(made, "bank.py").write_text(TOOLS)
            bank = str(world.make_url(""))
            with Fleet(Path(made), db(), BANK=bank, OPENAI_BASE_URL=f"{bank}/v1") as fleet:
                runs, approved, blows = await storm(fleet, db, dice, options.runs)
                await report(open_store(db()), runs, approved, blows, payments, caps)
                print("Tracebacks in the log:", (log := Path(made, "log").read_text()).count("Traceback"))
                if options.log:
                    print(log)


async def storm(fleet, db, dice, count):
    users = [await fleet.bearer(f"u{it}") for it in range(50)]
    boss, approved, blows = await fleet.bearer("boss", "operator"), set(), []
    workers = [fleet.start("worker", ".") for _ in range(4)]
    async with aiohttp.ClientSession(await fleet.serve(), connector=aiohttp.TCPConnector(limit=0)) as session:

        async def ask(method, path, headers, body=None):
            while True:
                with suppress(aiohttp.ClientError):
                    async with session.request(method, path, headers=headers, json=body) as reply:
                        if reply.status not in (429, 503):
                            return reply.status, await reply.json()
                await asyncio.sleep(0.5)

        async def user(number):
            await asyncio.sleep(2 + number / 50)
            headers = users[number % len(users)] | {"Idempotency-Key": str(number)}
            return (await ask("POST", "/agents/payer/runs?wait=0", headers, {"text": str(number)}))[1]["run"]

        async def approve(id):
            if (await ask("POST", f"/requests/{id}?wait=0", boss, {"verdict": "approved"}))[0] < 300:
                approved.add(id)

        async def approver():
            while not await asyncio.sleep(1):
                requests = (await ask("GET", "/inbox?limit=200", boss))[1]["requests"]
                await asyncio.gather(*(approve(it["id"]) for it in requests if it["kind"] == "approval"))

        async def sql(query):
            return await asyncio.to_thread(db.sql, query)

        deciding, starting = asyncio.create_task(approver()), asyncio.gather(*map(user, range(count)))
        rounds = int(count / 50 / 4)
        for number in range(rounds):
            await asyncio.sleep(4)
            if number in (rounds // 3, rounds * 2 // 3):
                await asyncio.to_thread(db.crash)
                blows.append(("crash", time.time(), []))
                await asyncio.to_thread(db.start)
                continue
            victim, kind = workers[number % 4], dice.choice(["kill", "freeze"])
            os.kill(victim.pid, signal.SIGKILL if kind == "kill" else signal.SIGSTOP)
            at, theirs = time.time(), f"locks JOIN holders ON holder = holders.id WHERE process LIKE '% {victim.pid}'"
            await asyncio.sleep(0.1)
            owned = await sql(f"SELECT id FROM runs WHERE status = 'running' AND id IN (SELECT name FROM {theirs})")
            blows.append((kind, at, [it for (it,) in owned]))
            if kind == "kill":
                workers[number % 4] = fleet.start("worker", ".")
            else:
                asyncio.get_running_loop().call_later(8, victim.send_signal, signal.SIGCONT)
        runs, until = await starting, time.time() + 120
        unfinished = """SELECT 1 FROM runs WHERE status = 'running' OR due IS NOT NULL AND status = 'waiting'
                        UNION SELECT 1 FROM mail"""
        while await sql(unfinished) and time.time() < until:
            await asyncio.sleep(1)
        await asyncio.sleep(9)  # for the last one that is frozen to do its worst
        deciding.cancel()
    return runs, approved, blows


async def report(store, runs, approved, blows, payments, caps):
    ledgers = {run: await read(store, run) for run in runs}
    ends = Counter(" ".join([it.status, *(one.kind for one in it.open_requests())]) for it in ledgers.values())
    print(f"Runs: {len(await store.runs())} for {len(runs)} starts, {dict(ends)}")
    print(f"Blows: {dict(Counter(it[0] for it in blows))}")
    paid = Counter(it[1] for it in payments)
    claimed = [deed["args"]["order"] for it in ledgers.values() for deeds in it.done.values() for deed in deeds]
    print(f"Payments: {len(payments)}. Twice: {len(payments) - len(paid)}. Only claimed: {len({*claimed} - {*paid})}.")
    print(
        "Spent of each budget:", ", ".join(f"{sum(it[2] for it in payments if it[0] == k)} of {caps[k]}" for k in KINDS)
    )
    lost = sum(id not in ledgers[id.partition("-")[0]].answers for id in approved)
    print(f"Approvals acknowledged: {len(approved)}. Lost: {lost}.")
    took = sorted(
        next((it.at for it in ledgers[run].events if it.at > at + 0.1), float("inf")) - at
        for _, at, owned in blows
        for run in owned
    )
    print(f"Takeovers: {len(took)}. Median {took[len(took) // 2]:.1f} s, longest {took[-1]:.1f} s.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--log", action="store_true", help="print what the processes logged")
    asyncio.run(main(parser.parse_args()))
