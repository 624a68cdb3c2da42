import asyncio
import sqlite3
import subprocess
from contextlib import closing

import postgres_server
import pytest
from embeddings import Embeddings
from journal.test_formats import FORMATS, clerk
from support import UZDA, agent, uzda

from uzda import StoreError, privacy
from uzda.testing import call


def test_processes_that_start_together_make_one_schema(cluster, monkeypatch):
    monkeypatch.setenv("UZDA_STORE", url := cluster.database())
    started = [subprocess.Popen([*UZDA, "token", "create", f"u{it}"], stdout=subprocess.DEVNULL) for it in range(5)]
    assert [it.wait() for it in started] == [0] * 5 and len(uzda("token", "list", "--json").json) == 5
    cluster.sql("UPDATE formats SET version = 99", url)
    assert "format 99" in uzda("runs").stderr


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://a:hunter22@/x?host=/nowhere",
        "postgresql://a:hunter22@[/x",
        "postgresql://a:x/hunter22@/x?host=/nowhere",
    ],
)
def test_a_database_that_cannot_be_reached_is_named_without_its_password(url, monkeypatch):
    monkeypatch.setenv("UZDA_STORE", url)
    assert (done := uzda("runs")).returncode and "postgresql://" in done.stderr and "hunter22" not in done.stderr


@pytest.mark.parametrize("dump", sorted(FORMATS.glob("*.sql")), ids=lambda it: it.stem)
async def test_waiting_runs_of_every_format_resume_after_a_move_and_only_there(dump, store, backend, cluster):
    store.mkdir()
    with closing(sqlite3.connect(store / "uzda.db")) as db:
        db.executescript(dump.read_text())
    assert "Runs moved: 3" in uzda("migrate", backend, "--from", store).stdout
    assert "in use already" in uzda("migrate", backend, "--from", store).stderr
    assert "moved to" in uzda("migrate", cluster.database("ready"), "--from", store).stderr
    assert cluster.sql("SELECT count(*) FROM procrastinate_jobs", backend) >= [(2,)]
    paid = []
    loop = clerk(backend, paid, "Paid.", call("pay", amount=5), call("pay", amount=8), call("pay", amount=30), "Paid.")
    approval, doubt = await loop.inbox()
    with pytest.raises(StoreError, match="moved to PostgreSQL"):
        await clerk(store, paid).approve(approval.id)
    assert [(await loop.approve(approval.id)).output, (await loop.answer(doubt.id, "done")).output] == ["Paid."] * 2
    assert paid == [100]  # 5 was a `once` deed already, and the others are over the budget


@pytest.mark.parametrize("first", ["", "a" * 44], ids=["bare", "sealed"])
async def test_memory_knowledge_and_consent_outlast_a_move_and_every_change_of_key(
    first, store, backend, cluster, tmp_path, monkeypatch
):
    (tmp_path / "faq.md").write_text("# Returns\n\nZebra crossings are free.")
    monkeypatch.setenv("UZDA_KEY", first)
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    with Embeddings() as embeddings:
        how = {"embedder": embeddings.setting, "reranker": "none"}

        def made(place):
            return agent("Hi", knowledge={"paths": [str(tmp_path / "faq.md")], **how}, memory=how, store=place)

        async def check(place):
            sent, it = len(embeddings.requests), made(place)
            assert [one.id for one in await it.memory.of("anna").search("zebra")][:1] == ["m1"]
            assert "Zebra" in (await it.knowledge.search("zebra"))[0].text and len(embeddings.requests) == sent + 2
            assert (
                len((held := await privacy.export("anna", store=place))["runs"]) == 1
                and held["notices"][0]["action"] == "consent"
            )

        old = made(store)
        await old.memory.of("anna").add("Keeps a zebra.")
        await old.memory.of("anna").forget((await old.memory.of("anna").add("Likes tea.")).id)
        await agent("Hi", store=store).run("Zebra", user="anna")
        await old.knowledge.index()
        await privacy.consent("anna", "mail", store=store)
        await asyncio.to_thread(uzda, "migrate", backend, "--from", store)
        await check(backend)
        for number, (was, now) in enumerate([(first, "b" * 44), ("b" * 44, "")]):
            monkeypatch.setenv("UZDA_OLD_KEY", was)
            monkeypatch.setenv("UZDA_KEY", now)
            assert (done := await asyncio.to_thread(uzda, "rekey", *["--off"] * (not now))).returncode == 0, done.stderr
            await check(place := f"{backend}&application_name={number}")
            dump = subprocess.run(
                [postgres_server.PROGRAMS / "pg_dump", backend], capture_output=True, text=True
            ).stdout
            assert ("zebra" in dump.lower() or b"Zebra".hex() in dump) == (not now)
        assert (await made(place).memory.of("anna").add("Likes jam.")).id == "m3"
