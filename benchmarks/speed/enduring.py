"""`uzda serve` for a long time, under too much load, and under generated requests.

    python benchmarks/speed/enduring.py soak [--minutes 20] | overload | fuzz [--examples 200]

soak: 20 callers at a time, out of 500 users, start runs, stream them, and have an operator approve, rate and search
them; each request also leaves a notice for a webhook. Growth is between the medians of the second and last tenth.
overload: 3,000 callers start at once on a server that takes 200, and come back as `Retry-After` says.
fuzz: the `schemathesis` command, on every route of /openapi.json. It fails if any answer is a server error.
"""

import argparse
import asyncio
import itertools
import random
import resource
import shutil
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from aiohttp import web
from aiohttp.test_utils import RawTestServer
from clients import ANSWER, task
from server import Server
from serving import HERE, bearer, started, used

RUNS = "/agents/reader/runs"


def change(folder, old, new):
    (folder / "agent.yaml").write_text((folder / "agent.yaml").read_text().replace(old, new))


async def soak(folder, model, options):
    counts, numbers, until = Counter(), itertools.count(), time.monotonic() + options.minutes * 60
    users = await asyncio.gather(*(bearer(folder, f"u{it}") for it in range(500)))
    boss = await bearer(folder, "boss", "operator")

    async def notice(request):
        counts["notices"] += 1
        return web.Response()

    async def one(session, number):
        async def ask(method, path, who, body=None):
            async with session.request(method, path, headers=who, json=body, raise_for_status=True) as reply:
                return await (reply.json() if reply.content_type == "application/json" else reply.text())

        user, pages = users[number % len(users)], 1 + number % 2
        run = (await ask("POST", f"{RUNS}?wait=0", user, {"text": task(f"t{number}", pages, 200)}))["run"]
        await ask("GET", f"/runs/{run}/events", user)
        if pages == 2:
            await ask("GET", "/inbox?limit=5", boss)
            await asyncio.sleep(0.3)
            await ask("POST", f"/requests/{run}-1", boss, {"verdict": "approved"})
        await ask("PUT", f"/runs/{run}/rating", user, {"score": 5})
        await ask("GET", f"/runs?q=t{number}&limit=1", user)
        return (await ask("GET", f"/runs/{run}", user))["output"] == ANSWER

    async def caller(session):
        while time.monotonic() < until:
            (good,) = await asyncio.gather(one(session, next(numbers)), return_exceptions=True)
            counts["runs" if good is True else f"errors: {good}"] += 1

    async with RawTestServer(notice) as hook:
        rules = "[{when: args.number == 1, level: analyse}, {level: propose}]"
        change(folder, "analyse", f"{rules}\nnotices: [{{webhook: '{hook.make_url('/')}'}}]")
        async with started("uzda", folder, model, "--rate", "1000000") as (session, pid):
            load, sizes = asyncio.gather(*(caller(session) for _ in range(20))), []
            while not (await asyncio.wait([load], timeout=1))[0]:
                sizes.append(used(pid)[1])
                model.reset()
    tenth = len(sizes) // 10
    early, late = statistics.median(sizes[tenth : 2 * tenth]), statistics.median(sizes[-tenth:])
    print(f"{options.minutes:g} minutes: {dict(counts)}; {early:.1f} MB, then {late:.1f} MB: {late / early - 1:+.1%}")


async def overload(folder, model, options):
    users, counts = await asyncio.gather(*(bearer(folder, f"u{it}") for it in range(3000))), Counter()

    async def talk(session, number):
        while True:
            async with session.post(RUNS, json={"text": task(f"t{number}", 1, 200)}, headers=users[number]) as reply:
                counts[reply.status] += 1
                if reply.status != 429:
                    return (await reply.json())["output"] == ANSWER
            await asyncio.sleep(int(reply.headers["Retry-After"]) * (1 + random.random()))

    async with started("uzda", folder, model, "--most", "200") as (session, pid):
        good = sum(await asyncio.gather(*(talk(session, it) for it in range(len(users)))))
        print(f"Answers: {dict(counts)}. Finished: {good} of {len(users)}. Memory: {used(pid)[1]:.0f} MB.")
    print(f"Tasks that the model saw other than exactly once: {sum(it != [0, 1] for it in model.seen.values())}")


async def fuzz(folder, model, options):
    change(folder, "analyse", "propose")
    boss, user = await bearer(folder, "boss", "operator", "gate"), await bearer(folder, "anna")
    async with started("uzda", folder, model, "--rate", "1000000") as (session, _):
        reply = await session.post(RUNS, json={"text": task("t", 1)}, headers=user)
        run = (await reply.json())["run"]
        known = {"path.agent": "reader", "path.run": run, "path.id": f"{run}-1", "body.model": "reader"}
        (folder / "schemathesis.toml").write_text(
            "[parameters]\n" + "".join(f'"{k}" = "{v}"\n' for k, v in known.items())
        )
        words = ["run", f"{reply.url.origin()}/openapi.json", "-H", f"Authorization: {boss['Authorization']}"]
        words += ["--checks", "not_a_server_error", "-n", str(options.examples)]
        return await (await asyncio.create_subprocess_exec("schemathesis", *words, cwd=folder)).wait()


async def main(options):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    async with Server() as model:
        with tempfile.TemporaryDirectory() as made:
            for file in ("agent.yaml", "pages.py"):
                shutil.copy(HERE / file, made)
            return await {"soak": soak, "overload": overload, "fuzz": fuzz}[options.trial](Path(made), model, options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("trial", choices=["soak", "overload", "fuzz"])
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--examples", type=int, default=200)
    sys.exit(asyncio.run(main(parser.parse_args())))
