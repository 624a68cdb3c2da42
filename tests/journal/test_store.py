import asyncio
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import Shop, agent, told

from uzda import ModelError, StoreError, UsageError, tool
from uzda.testing import call


async def test_a_run_has_one_owner_and_the_second_is_refused_clearly():
    gate = asyncio.Event()

    async def slow(prompt):
        await gate.wait()
        return "Two"

    clerk, seen = agent("One", slow), asyncio.Queue()
    run = (await clerk.run("Hi")).run
    first = asyncio.create_task(clerk.run("A", run=run, watch=seen.put_nowait))
    await seen.get()
    with pytest.raises(UsageError, match="at work elsewhere"):
        await clerk.run("B", run=run)
    gate.set()
    assert (await first).output == "Two"


async def test_an_owner_whose_append_fails_makes_no_further_effect(shop, store):
    def intrude(prompt):
        with closing(sqlite3.connect(store / "uzda.db")) as db, db:
            db.execute("""INSERT INTO events SELECT run, 3, 'resumed', '{"kind":"resumed"}' FROM events LIMIT 1""")
        return call("refund", order_id="A-17", amount=1)

    result = await shop.agent(intrude, rules="act").run("Hi")
    assert (result.status, shop.paid) == ("failed", [])


async def test_many_runs_at_once_keep_their_own_journals(shop):
    def model(prompt):
        first = prompt.messages[0].text
        return call("refund", order_id=first, amount=1) if len(prompt.messages) == 1 else first

    clerk = shop.agent(model, repeat=True, rules="act")
    results = await asyncio.gather(*(clerk.run(str(n)) for n in range(300)))
    assert [(await clerk.result(it.run)).output for it in results] == [str(n) for n in range(300)]
    assert len(shop.paid) == 300


async def test_twice_the_pauses_take_twice_the_bytes(tmp_path):
    async def size(pauses):
        fetch = tool(name="fetch", effect="read")(lambda: "x" * 10_000)
        script = [[call("fetch"), call("ask_user", question="More?")]] * pauses
        clerk = agent(*script, "Ok", tools=[fetch], store=tmp_path / str(pauses))
        result = await clerk.run("Hi")
        while result.requests:
            result = await clerk.run("Yes", run=result.run)
        with closing(sqlite3.connect(tmp_path / str(pauses) / "uzda.db")) as db:
            return db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0]

    small, large = await size(50), await size(100)
    assert large < 2.1 * small and large < 2 * 100 * 10_000


LINES = [
    call("get_order", order_id="A-17"),
    [call("get_order", order_id="B-2"), call("get_order", order_id="none"), call("refund", order_id="A-17", amount=1)],
    call("refund", order_id="A-17", amount=99),
    call("ask_user", question="Which?"),
    call("hand_over", why="Stuck."),
    call("nothing"),
    "",
    "An answer.",
]


@given(st.lists(st.tuples(st.sampled_from(LINES), st.booleans()), max_size=10))
async def test_a_run_that_keeps_failing_and_resuming_is_sent_what_an_unbroken_one_is(script):
    async def play(outages):
        shop = Shop()
        lines = [it for line, broken in script for it in [ModelError("down")] * (broken and outages) + [line]]
        clerk = shop.agent(*lines, "Ok", repeat=True, limits={"steps": 4})
        result = await clerk.run("Hi", user="c-1")
        while result.status != "done" or len(clerk.model.prompts) <= len(lines):
            if result.status == "failed":
                result = await clerk.resume(result.run)
            elif not result.requests:
                result = await clerk.run("Next", user="c-1", run=result.run)
            elif result.requests[0].kind == "approval":
                result = await clerk.approve(result.requests[0].id)
            else:
                result = await clerk.answer(result.requests[0].id, "So.")
        return clerk.model.prompts[-1].messages, shop.paid, result.usage

    assert await play(True) == await play(False)


async def test_the_store_is_private_and_a_newer_format_is_left_alone(store, tmp_path):
    await agent("Ok").run("Hi")
    assert {path.stat().st_mode & 0o077 for path in [store, *store.iterdir()]} == {0}
    with closing(sqlite3.connect(tmp_path / "uzda.db")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(StoreError, match="format 99"):
        await agent("Ok", store=tmp_path).run("Hi")


async def test_a_file_that_is_no_store_is_named(tmp_path):
    (tmp_path / "uzda.db").write_text("not a database, " * 100)
    with pytest.raises(StoreError, match="Cannot open the store"):
        await agent("Ok", store=tmp_path).run("Hi")


async def test_an_interruption_while_a_claim_is_being_refused_leaves_the_journal_whole(store):
    pay = tool(name="pay", once=[])(lambda: None)
    await agent(call("pay"), "Ok", tools=[pay], authority={"pay": "act"}).run("Hi")

    with closing(sqlite3.connect(store / "uzda.db", isolation_level=None)) as db:

        def hold_the_store(prompt):
            db.execute("BEGIN IMMEDIATE")
            asyncio.get_running_loop().call_later(0.05, work.cancel)
            asyncio.get_running_loop().call_later(0.1, db.rollback)
            return call("pay")

        clerk, seen = agent(hold_the_store, "Ok", tools=[pay], authority={"pay": "act"}), []
        await asyncio.wait([work := asyncio.create_task(clerk.run("Hi", watch=seen.append))])
    result = await clerk.resume(seen[0].run)
    assert result.output == "Ok" and [event.seq for event in result.events] == list(range(1, len(result.events) + 1))


async def test_parallel_reads_that_finished_are_not_made_again(store):
    made = []

    @tool(effect="read")
    async def fetch(name: str):
        made.append(name)
        if made == ["slow"]:
            await asyncio.Event().wait()
        return name

    clerk, seen = agent([call("fetch", name=it) for it in ("slow", "a", "b")], "Ok", tools=[fetch]), asyncio.Queue()
    work = asyncio.create_task(clerk.run("Hi", watch=seen.put_nowait))
    for _ in range(2):
        while (event := await asyncio.wait_for(seen.get(), 10)).kind != "settled":
            pass
    work.cancel()
    await asyncio.wait([work])
    await clerk.resume(event.run)
    assert (made, told(clerk)) == (["slow", "a", "b", "slow"], ["slow", "a", "b"])
