import asyncio
import csv
import io
import sqlite3
import stat
from contextlib import closing

import pytest
from support import agent, told, uzda, write

from uzda import StoreError, UsageError, metrics, privacy, tool
from uzda.testing import call

KEY, OTHER = "k1" * 20, "k2" * 20
MEMORY = {"embedder": "none", "team": {"read": "True", "write": "True"}}


def everything(store):
    return b"".join(path.read_bytes() for path in store.rglob("*") if path.is_file()).lower()


def gifts(*script, **fields):
    gift = tool(lambda order: "Sent.", name="gift", once=["order"], trusted=True)
    return agent(*script, **{"tools": [gift], "authority": {"gift": "act"}, "memory": MEMORY} | fields)


async def test_erasing_leaves_no_trace_and_no_free_claim_and_spares_others(store, tmp_path):
    (tmp_path / "files").mkdir()
    (tmp_path / "files/a.txt").write_text("an old zebra")
    script = call("gift", order="A-17"), call("remember", text="Owns a zebra"), "A zebra it is."
    await gifts(*script).run("I have a zebra. " * 40, user="anna-77")
    await gifts(call("remember", text="Zebra fans pay late"), "Ok.").run("Note", user="anna-77", team="sales")
    editor = agent(
        call("write_file", path="a.txt", content="new"),
        "Ok.",
        tools=[{"workspace": str(tmp_path / "files")}],
        authority={"*": "act"},
    )
    await editor.run("Edit", user="anna-77")
    await gifts(call("ask_user", question="Which zebra?")).run("Hi", user="anna-77")
    await privacy.consent("anna-77", "zebra-care", by="anna-77")
    kept = [await gifts("A walrus.").run("walrus " * n, user="boris") for n in range(1, 30)]
    assert b"an old zebra" in everything(store)

    assert (planned := await privacy.erase("anna-77", dry=True)).runs == 4 and len(planned.open) == 1
    assert (await privacy.erase("anna-77", by="dpo")).memories == planned.memories > 2
    assert b"zebra" not in everything(store) and b"anna-77" not in everything(store)
    assert (await gifts().result(kept[0].run)).output == "A walrus." and await gifts().memory.of("boris").all()
    again = gifts(call("gift", order="A-17"), "No.")
    await again.run("Again", user="anna-77")
    assert "only once" in told(again)[0]
    (notice,) = [it async for it in privacy.audit_trail(user="anna-77") if not it.run]
    assert (notice.action, notice.by, notice.what) == ("erase", "dpo", f"4 runs, {planned.memories} memories")


async def test_nothing_is_erased_while_a_run_is_at_work():
    async def line(prompt):
        with pytest.raises(UsageError, match="at work"):
            await privacy.erase("anna")
        return "Ok."

    assert (await agent(line).run(user="anna")).output == "Ok."


async def test_an_export_has_all_of_a_persons_and_nothing_of_anothers(shop):
    made = shop.agent(call("refund", order_id="B-2", amount=5), "No.", "Hi.", memory={"embedder": "none"})
    await made.run("Refund B-2", user="c-1")
    await made.run("A walrus", user="c-2")
    exported = uzda("export", "--user", "c-1", "--json").json
    assert [it["output"] for it in exported["runs"]] == ["No."] and "Refund B-2" in exported["memories"][0]["text"]
    assert "c-2" not in str(exported) and "walrus" not in str(exported)


def test_the_command_erases_only_when_told_to_and_the_trail_has_no_content(shop):
    made = shop.agent(call("refund", order_id="A-17", amount=100), "Done.", guards={"secrets": True})
    waiting = made.run_sync("A zebra", user="c-1")
    asyncio.run(made.approve(waiting.requests[0].id, by="=boss()", roles=["manager"]))
    trail = uzda("audit").stdout
    rows = [(it["action"], it["what"], it["outcome"], it["by"]) for it in csv.DictReader(io.StringIO(trail))]
    assert ("approval", "refund", "approved", "'=boss()") in rows and ("guard", "secrets at input", "pass", "") in rows
    assert "zebra" not in trail and "A-17" not in trail
    assert "Add --yes" in uzda("erase", "--user", "c-1").stderr and len(uzda("runs", "--json").json) == 1
    assert "Erased. Runs: 1." in uzda("erase", "--user", "c-1", "--yes").stdout
    assert [it["action"] for it in uzda("audit", "--json").json] == ["erase"] and uzda("runs", "--json").json == []


async def test_a_rule_can_require_consent_which_only_the_user_can_give_in_a_run():
    rules = [{"when": "not consent('mail')", "level": "deny", "why": "No consent."}, {"level": "act"}]

    def clerk(*script):
        return gifts(
            *script,
            privacy={"consents": {"mail": "May we write to you?"}},
            authority={"gift": rules, "*": "act"},
            memory=False,
        )

    made = clerk(call("gift", order=1), call("ask_consent", purpose="mail"), call("gift", order=2), "Ok.")
    (request,) = (await made.run(user="anna")).requests
    assert (request.by, request.preview, told(made)) == ("user", "May we write to you?", ["Refused: No consent."])
    await made.approve(request.id, by="anna")
    assert told(made)[-1] == "Sent."
    uzda("consent", "mail", "--user", "anna", "--withdraw")
    uzda("consent", "mail", "--user", "boris")
    for user, said in [("anna", "Refused: No consent."), ("boris", "Sent.")]:
        await (made := clerk(call("gift", order=user), "Ok.")).run(user=user)
        assert told(made) == [said]


async def test_runs_past_their_time_go_but_not_those_that_wait_or_hold_a_doubt(store):
    def crash():
        raise RuntimeError

    def keeper(*script):
        return agent(*script, privacy={"keep": "0.2s"}, tools=[crash], authority={"crash": "act"})

    await keeper("A zebra.").run()
    waiting, doubt = await keeper(call("ask_user", question="?")).run(), await keeper(call("crash")).run()
    await keeper("Unsure.").reject(doubt.requests[0].id)
    await asyncio.sleep(0.25)
    fresh = await keeper("Hi.").run()
    assert [it.run for it in await keeper().runs()] == [fresh.run, doubt.run, waiting.run]
    await asyncio.sleep(0.25)
    assert await privacy.purge(keeper()) == 1 and b"zebra" not in everything(store)


def clerk_in(tmp_path):
    write(tmp_path / "docs", a_md="The giraffe policy.")
    text = "role: Okapi keeper.\ngoal: g\nknowledge: {paths: docs, embedder: none}\nmemory: {embedder: none}"
    return write(tmp_path, agent_yaml=text)


def test_an_encrypted_store_shows_nothing_works_whole_and_changes_its_key(tmp_path, store, server, monkeypatch):
    folder, words = clerk_in(tmp_path), (b"zebra", b"giraff", b"okapi", b"anna-77")
    server.script += [call("remember", text="Owns a zebra"), call("ask_user", question="Which zebra?"), "Ok."]
    request = uzda("run", folder, "A zebra", "--user", "anna-77", "--json").json["requests"][0]["id"]
    monkeypatch.setenv("UZDA_KEY", KEY)
    assert "uzda rekey" in uzda("runs").stderr
    assert "is encrypted" in uzda("rekey").stdout and not any(it in everything(store) for it in words)

    monkeypatch.setenv("UZDA_KEY", OTHER)
    assert "not its key" in uzda("runs").stderr
    monkeypatch.setenv("UZDA_OLD_KEY", KEY)
    assert uzda("rekey").returncode == uzda("rekey").returncode == 0
    write(tmp_path / "docs", b_md="The giraffe annex.")
    assert uzda("answer", request, "A striped zebra").stdout == "Ok.\n"
    assert len(uzda("search", folder, "giraffe", "--json").json) == 2
    assert "Owns a zebra" in uzda("memory", "search", folder, "zebra", "--user", "anna-77").stdout
    assert not any(it in everything(store) for it in words)
    assert all(not stat.S_IMODE(it.stat().st_mode) & 0o077 for it in [store, *store.rglob("*")])

    monkeypatch.delenv("UZDA_KEY")
    assert "UZDA_KEY is not set" in uzda("runs").stderr
    monkeypatch.setenv("UZDA_OLD_KEY", OTHER)
    assert "add --off" in uzda("rekey").stderr and "not encrypted" in uzda("rekey", "--off").stdout
    assert uzda("erase", "--user", "anna-77", "--yes", "--json").json["runs"] == 1 and b"zebra" not in everything(store)


async def test_a_change_of_key_misses_no_event_of_many_runs(monkeypatch):
    made = agent("A zebra.", repeat=True)
    for number in range(60):
        await made.run("Hi", user=f"u-{number % 2}", attach=[("a.png", b"\x89PNG\r\n" + bytes(10_000 * number))])
    before = uzda("audit", "--user", "u-1").stdout
    monkeypatch.setenv("UZDA_KEY", KEY)
    assert uzda("rekey").returncode == 0
    assert uzda("audit", "--user", "u-1").stdout == before and before.count(",end,") == 30
    assert uzda("audit").stdout.count(",end,") == 60


async def test_a_new_store_is_encrypted_from_the_start_and_a_changed_event_is_noticed(store, monkeypatch):
    monkeypatch.setenv("UZDA_KEY", "short")
    with pytest.raises(UsageError, match="32 random characters"):
        await agent().runs()
    monkeypatch.setenv("UZDA_KEY", KEY)
    made = gifts("A zebra.", repeat=True)
    one, two = await asyncio.gather(made.run("Hi", user="anna"), made.run("Hi", user="anna"))
    assert b"zebra" not in everything(store) and len(await made.memory.of("anna").all()) == 2
    with closing(sqlite3.connect(store / "uzda.db")) as db, db:
        db.execute(
            "UPDATE events SET body = (SELECT body FROM events WHERE run = ? AND seq = 2) WHERE run = ? AND seq = 2",
            (one.run, two.run),
        )
    with pytest.raises(StoreError):
        await made.result(two.run)


async def test_a_rating_does_not_keep_a_run_longer():
    made = agent("Hi.", privacy={"keep": "0.2s"})
    result = await made.run()
    await asyncio.sleep(0.25)
    await metrics.rate(result.run, 5)
    assert await privacy.purge(made) == 1
