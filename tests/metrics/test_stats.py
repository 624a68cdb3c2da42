import asyncio
import sqlite3
import time
from contextlib import closing
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pytest
from support import Shop, agent, uzda

from uzda import ModelError, UsageError, privacy, tool
from uzda.metrics import figures, rate, stats
from uzda.testing import call
from uzda.types import Reply, ToolCall, Usage

LOOK, BIG = call("get_order", order_id="A-17"), call("refund", order_id="A-17", amount=100)


def priced(line, tokens=100, cost="0.01"):
    usage = Usage(tokens - 10, 10, cost=cost and Decimal(cost))
    return Reply(line, usage=usage) if isinstance(line, str) else Reply(calls=(line,), usage=usage)


async def has(**expected):
    (found,) = await stats(by=())
    assert {name: getattr(found, name) for name in expected} == expected


def sql(store, query):
    with closing(sqlite3.connect(store / "uzda.db")) as db:
        return db.execute(query).fetchall()


@pytest.fixture
def clock(monkeypatch):
    now = [datetime(2026, 3, 1, 23).timestamp()]
    monkeypatch.setattr(time, "time", lambda: now[0])
    return now


async def test_success_progress_recovery_and_cost(shop):
    await shop.agent(priced(LOOK), priced("Done.")).run("Hi")
    await shop.agent(priced(call("get_order", order_id="Z")), priced("No such order.")).run("Hi")
    await shop.agent(priced(LOOK), ModelError("Down.")).run("Hi")
    await shop.agent(ModelError("Down.")).run("Hi")
    await shop.agent(priced(BIG)).run("Hi", user="c-1")
    await has(tasks=5, ended=4, solved=2, success=0.5, partial_progress=0.5, recovery=1 / 3)
    await has(tokens_per_solved=250, cost_per_solved=Decimal("0.025"), unpriced_replies=0)


async def test_a_share_of_nothing_is_null(shop):
    assert await stats() == []
    await shop.agent(BIG).run("Hi", user="c-1")
    (found,) = uzda("stats", "--json").json
    known = {name: it for name, it in found.items() if it is not None}
    assert known == {"group": {"agent": "clerk"}, "tasks": 1, "approvals": 1, "guards": {}} | dict.fromkeys(
        ("ended", "solved", "calls", "handed_over", "unpriced_replies", "coordination_replies", "ratings"), 0
    )


async def test_a_reply_with_no_price_is_not_taken_for_free():
    await agent(priced("Hi.", cost=None)).run("Hi")
    await has(cost_per_solved=None, unpriced_replies=1)


async def test_calls_and_formats(shop):
    wrong = [call("nothing"), call("refund", amount="x"), ToolCall("", "refund", error="Cut off.")]
    calls = [LOOK, call("get_order", order_id="Z"), call("refund", order_id="B-2", amount=5), *wrong]
    answers = Reply("So", cut=True), call("finish", n="x"), call("finish", n=1)
    await shop.agent(calls, *answers, output={"n": "integer"}).run("Hi", user="c-1")
    await has(calls=6, calls_valid=0.5, calls_allowed=2 / 3, calls_succeeded=0.5, valid_format=1 / 3, recovery=1)


async def test_waiting_is_told_apart_from_work(shop, clock):
    def slow(line, seconds):
        return lambda _: clock.__setitem__(0, clock[0] + seconds) or line

    for seconds, wait, decide in ((1, 60, "approve"), (2, 600, "reject"), (3, 10**7, "resume")):
        clerk = shop.agent(slow(BIG, seconds), slow("Done.", 1), limits={"wait": "1h"})
        result = await clerk.run("Hi", user="c-1")
        clock[0] += wait
        await getattr(clerk, decide)(result.run if decide == "resume" else result.requests[0].id)
    clerk = agent(slow(call("hand_over", why="Hard."), 1))
    result = await clerk.run("Hi")
    clock[0] += 500
    await clerk.cancel(result.run)
    await has(approvals=3, approved=1 / 3, wait_p50=600, wait_p95=3600, handed_over=0.25)
    await has(latency_p50=2, latency_p95=4, latency_p99=4)


async def test_a_task_left_for_a_new_message_has_ended_unsolved(shop):
    clerk = shop.agent(BIG, "Fine.", rules=[{"level": "propose", "by": "user"}])
    await clerk.run("Never mind", user="c-1", run=(await clerk.run("Hi", user="c-1")).run)
    await has(tasks=2, ended=2, solved=1)


async def test_guard_verdicts_and_unsupported_claims():
    guards = {"grounded": {"judge": "none"}}
    await agent("Your order 99871 costs 4500.", "Hello.", guards=guards).run("Hi")
    await agent("Unchecked 123.").run("Hi")
    await has(guards={"grounded": {"pass": 1, "repair": 1}}, unsupported_claims=0.5, recovery=1, valid_format=1)


async def test_citations_sent_back_are_unsupported_claims(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/terms.md").write_text("Returns take 30 days.")
    answers = "30 days [other.md, line 4].", "It takes 30 days.", "30 days [terms.md, line 1]."
    knowledge = {"paths": [str(tmp_path / "docs")], "embedder": "none", "cite": True}
    await agent(call("search_knowledge", query="returns"), *answers, knowledge=knowledge).run("Returns?")
    await has(unsupported_claims=2 / 3, solved=1)


async def test_reviewing_is_coordination():
    review = priced(call("finish", faults="", confidence=100), 300)
    await agent(priced("Draft."), review, graph={"write": {"reflect": {}}}).run("Write")
    await has(solved=1, coordination_tokens=0.75, coordination_replies=0.5)


@pytest.mark.parametrize("handoff", [False, True])
async def test_delegating_is_coordination(handoff):
    helper = agent(priced("Found.", 300), name="helper")
    script = priced(call("helper", **{"why" if handoff else "task": "Find."})), priced("Done.")
    await agent(*script, tools=[{"agent": helper, "handoff": handoff}], authority={"helper": "act"}).run("Hi")
    await has(solved=1, coordination_tokens=0.25 if handoff else 0.2)


async def test_a_guards_judge_is_coordination():
    judged = priced(call("finish", reason="Fine.", answer="no"), 300)
    await agent(priced("It costs 4500."), judged, guards={"grounded": {"judge": "self"}}).run("Hi")
    await has(coordination_tokens=0.75, unsupported_claims=0)


async def test_what_a_fork_inherits_does_not_count(shop):
    clerk = shop.agent(priced(LOOK), priced("One."), priced("Two."), priced("Again."))
    run = (await clerk.run("Hi")).run
    await rate(run, 5)
    await clerk.run("More", run=run)
    assert (await clerk.fork(run, "2")).output == "Again."
    await has(tasks=3, solved=3, calls=1, tokens_per_solved=400 / 3, ratings=1)


async def test_groups_and_periods(clock):
    for goal, name in (("Old.", "a"), ("New.", "a"), ("New.", "a"), ("New.", "b")):
        await agent("Hi.", goal=goal, name=name).run("Hi")
        clock[0] += 7200

    async def counts(**which):
        return [(*it.group.values(), it.tasks) for it in await stats(**which)]

    assert await counts() == [("a", 3), ("b", 1)]
    assert [count for _, count in await counts(agent="a", by="version")] == [1, 2]
    assert await counts(by=["day", "agent"]) == [("2026-03-01", "a", 1), ("2026-03-02", "a", 2), ("2026-03-02", "b", 1)]
    assert await counts(by="week") == [("2026-W09", 1), ("2026-W10", 3)]
    assert await counts(by="month", since=date(2026, 3, 2)) == [("2026-03", 3)]
    assert await counts(since=date.min, until=date(2026, 3, 2)) == [("a", 1)]
    assert [it["tasks"] for it in uzda("stats", "--since", "2026-03-02", "--agent", "a", "--json").json] == [2]


@pytest.mark.parametrize("wrong", [{"by": "year"}, {"since": "2026"}, {"since": date(2026, 1, 2), "until": date.min}])
async def test_a_wrong_question_is_refused(wrong):
    with pytest.raises(UsageError):
        await stats(**wrong)


async def test_the_table_fits_80_columns():
    for number in range(8):
        await agent(priced("Hi."), name=f"department-{number}", guards={"injection": "block"}).run("Hi")
    lines = uzda("stats", "--by", "agent", "--by", "version", "--by", "day").stdout.splitlines()
    assert max(map(len, lines)) <= 80
    assert [cell for it in lines if it.startswith("success") for cell in it.split()[1:]] == ["100.0%"] * 8
    assert {cell for it in lines if it.startswith("approved") for cell in it.split()[1:]} == {"-"}


@pytest.mark.parametrize("key", ["", "k" * 32])
async def test_counts_are_kept_until_their_runs_change(shop, store, monkeypatch, key):
    monkeypatch.setenv("UZDA_KEY", key)
    clerk = shop.agent(BIG, "Done.")
    waiting = await clerk.run("Hi", user="c-1")
    other = agent("Hi.", repeat=True)
    await asyncio.gather(*(other.run("Hi") for _ in range(300)))
    await has(tasks=301, solved=300)
    with monkeypatch.context() as patch:
        patch.setattr(figures, "tasks_of", None)
        await has(tasks=301, solved=300)
    assert [b"clerk" in body for (body,) in sql(store, "SELECT body FROM tallies")] == [not key] * 2
    await clerk.approve(waiting.requests[0].id)
    await has(solved=301)
    await privacy.erase("c-1")
    assert sql(store, "SELECT block FROM tallies") == [(1,)]
    await has(tasks=300, approvals=0)


async def test_a_new_key_leaves_no_counts_under_the_old(monkeypatch):
    await agent("Hi.").run("Hi")
    await has(solved=1)
    monkeypatch.setenv("UZDA_KEY", "k" * 32)
    assert uzda("rekey").returncode == 0
    assert uzda("stats", "--json").json[0]["solved"] == 1


async def test_a_store_of_the_first_format(store):
    store.mkdir()
    with closing(sqlite3.connect(store / "uzda.db")) as db:
        db.executescript((Path(__file__).parents[1] / "journal/formats/1.sql").read_text())
    await has(tasks=4, solved=1, approvals=1, calls=3)


async def test_the_latest_rating_of_a_run_counts():
    clerk = agent("Hi.", repeat=True)
    one, two = await clerk.run("Hi", user="c-1"), await clerk.run("Hi")
    await rate(one.run, 1, by="c-1")
    await has(ratings=1, rating=1)
    await clerk.run("More", user="c-1", run=one.run)
    assert uzda("rate", one.run, 4, "--as", "c-1").returncode == 0
    await rate(two.run, 5)
    await has(ratings=2, rating=4.5)
    assert "Rated 4 of 5 by c-1" in uzda("show", one.run).stdout


async def test_a_rating_needs_a_score_a_run_and_its_user():
    run = (await agent("Hi.").run("Hi", user="c-1")).run
    for id, score, by in ((run, 0, None), (run, 6, None), (run, True, None), (run, 3, "c-2"), ("nope", 3, None)):
        with pytest.raises(UsageError):
            await rate(id, score, by=by)
    await has(ratings=0, rating=None)


async def test_a_run_at_work_is_not_rated():
    @tool(effect="read", trusted=True)
    async def meddle():
        (working,) = await clerk.runs()
        with pytest.raises(UsageError, match="at work"):
            await rate(working.run, 3)

    clerk = agent(call("meddle"), "Done.", tools=[meddle], authority={"meddle": "analyse"})
    await clerk.run("Hi")
    await has(calls_succeeded=1, ratings=0)


async def test_a_rating_disturbs_nothing_and_goes_with_its_user(shop, clock):
    clerk = shop.agent(BIG, "Done.")
    waiting = await clerk.run("Hi", user="c-1")
    clock[0] += 3600
    await rate(waiting.run, 2, by="c-1")
    assert [it.requests for it in await clerk.runs("waiting")] == [waiting.requests]
    assert (await clerk.approve(waiting.requests[0].id)).output == "Done."
    await rate(waiting.run, 4, by="c-1")
    assert (await clerk.replay(waiting.run)).same
    await has(latency_p50=0, solved=1)
    (run,) = (await privacy.export("c-1"))["runs"]
    assert (run["status"], [it["score"] for it in run["events"] if it["kind"] == "rated"]) == ("done", [2, 4])
    await privacy.erase("c-1")
    assert await stats() == []


async def test_an_undo_counts_in_no_task():
    book = tool(lambda: "Booked.", name="book", effect="write")
    book.undo(lambda: None)
    made = agent(call("book"), "Booked.", "Welcome.", tools=[book], authority={"book": "act"})
    first = await made.run("Book")
    await made.run("Thanks", run=first.run)
    await made.undo(first.run)
    await rate(first.run, 2)
    await has(solved=2, calls=1, rating=2)


async def test_an_answer_counts_once_in_a_workflow_and_when_it_is_cut_off():
    async def work(steps):
        return await steps.think("Do")

    await agent("", "Done.", workflow=work).run()
    cut = Reply(calls=(ToolCall("c", "finish", error="Cut off."),), cut=True)
    await agent(cut, call("finish", n=1), output={"n": "integer"}).run()
    await has(valid_format=0.5)


async def test_the_repeat_of_a_rejected_call_is_no_refusal():
    made = Shop().agent(BIG, BIG, "Ok.")
    await made.reject((await made.run(user="c-1")).requests[0].id)
    await has(calls_allowed=1)


async def test_a_call_belongs_to_the_task_that_made_it(clock):
    made = Shop().agent(BIG, "Ok.", rules=[{"level": "propose", "by": "user"}])
    waiting = await made.run(user="c-1")
    clock[0] += 86400
    await made.run("Never mind", user="c-1", run=waiting.run)
    assert [it.calls for it in await stats(by="day")] == [1, 0]


async def test_a_date_in_digits_alone_is_not_taken_for_seconds():
    await agent("Hi.").run()
    assert (
        uzda("stats", "--since", "20990301", "--json").json == [] and uzda("stats", "--since", "2099").returncode == 2
    )
