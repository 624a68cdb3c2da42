import asyncio
import os
import shutil
import subprocess
import sys

import pytest
from embeddings import Embeddings
from support import UZDA, uzda, write

from uzda import ContractError, ModelError, UsageError


@pytest.fixture
def embeddings():
    with Embeddings() as server:
        yield server


def faq(sections, period):
    return "".join(f"# Part {i}\n\n{f'Returns are taken for {period}. ' * 40}\n\n" for i in range(sections))


async def texts(agent, query, **options):
    return [it.text for it in await agent.knowledge.search(query, **options)]


async def test_a_changed_document_leaves_no_stale_chunk_and_keeps_its_version(docs, librarian, embeddings):
    docs("faq.md", faq(5, "30 days"))
    agent = librarian(embedder=embeddings.setting, reranker="none", results=20)
    assert (await agent.knowledge.index()).chunks == 5
    assert len(await texts(agent, "30 days")) == 5
    docs("faq.md", faq(2, "14 days"))
    assert ["30" in it for it in await texts(agent, "30 days")] == [False, False]
    first, second = await agent.knowledge.versions("docs/faq.md")
    assert (first.number, second.number) == (1, 2) and "30 days" in first.text and "14 days" in second.text


async def test_an_embedder_that_fails_halfway_leaves_the_old_version(docs, librarian, embeddings):
    docs("faq.txt", "Returns are taken for 30 days.")
    agent = librarian(embedder=embeddings.setting, reranker="none")
    await agent.knowledge.index()
    docs("faq.txt", faq(70, "14 days") + "poison")
    embeddings.refuses = "poison"
    with pytest.raises(ModelError, match="HTTP 400"):
        await agent.knowledge.index()
    docs("faq.txt", b"\xff\x00\x01")
    report = await agent.knowledge.index()
    assert "Version 1 is still searched" in report.skipped["docs/faq.txt"]
    assert await texts(agent, "returns") == ["Returns are taken for 30 days."]


async def test_a_slip_in_a_new_access_list_hides_the_old_version_too(docs, librarian):
    docs("pay.md", "Pay scale.")
    agent = librarian()
    assert await texts(agent, "pay")
    docs("pay.md", "---\naccess: [role: hr]\n---\nPay scale.")
    assert await texts(agent, "pay") == []
    docs("pay.md", "---\naccess: [role:hr]\n---\nPay scale.")
    assert [it.version for it in await agent.knowledge.search("pay", roles=["hr"])] == [2]


async def test_only_what_changed_is_embedded_again(docs, librarian, embeddings):
    docs("faq.md", faq(5, "30 days"))
    other = docs("other.md", "Nothing changes here.")
    agent = librarian(embedder=embeddings.setting, reranker="none")
    await agent.knowledge.index()
    assert embeddings.requests[0]["path"] == "/v1/embeddings" and embeddings.requests[0]["model"] == "small"
    embeddings.requests.clear()
    docs("faq.md", faq(5, "30 days") + "One more line.")
    os.utime(other)
    report = await agent.knowledge.index()
    assert (report.added, report.changed) == ([], ["docs/faq.md"])
    assert [len(it["input"]) for it in embeddings.requests] == [1]


async def test_a_new_embedder_takes_in_every_file_without_a_new_version(docs, librarian, embeddings):
    docs("a.md", "Returns are free.")
    await librarian().knowledge.index()
    agent = librarian(embedder=embeddings.setting, reranker="none")
    assert await texts(agent, "zzz") == ["Returns are free."]
    assert len(await agent.knowledge.versions("docs/a.md")) == 1


async def test_yandex_gets_its_pair_of_models_and_one_text_at_a_time(docs, librarian, embeddings, monkeypatch):
    monkeypatch.setenv("YC_FOLDER_ID", "f1")
    docs("a.md", "Returns are free.")
    agent = librarian(embedder=embeddings.setting | {"name": "yandex:text-search-doc"}, reranker="none")
    await agent.knowledge.index()
    await texts(agent, "returns")
    assert [(it["model"], it["input"]) for it in embeddings.requests] == [
        ("emb://f1/text-search-doc/latest", "Returns are free."),
        ("emb://f1/text-search-query/latest", "returns"),
    ]


async def test_a_deleted_file_disappears_but_a_missing_folder_drops_nothing(docs, librarian, tmp_path):
    gone = docs("a.md", "Returns are free.")
    docs("b.md", "Parcels are fast.")
    agent = librarian()
    assert await texts(agent, "returns")
    gone.unlink()
    assert await texts(agent, "returns") == []
    with pytest.raises(UsageError, match="no document"):
        await agent.knowledge.versions("docs/a.md")
    shutil.move(tmp_path / "docs", tmp_path / "away")
    with pytest.raises(UsageError, match="Cannot read"):
        await agent.knowledge.index()
    shutil.move(tmp_path / "away", tmp_path / "docs")
    report = await agent.knowledge.index()
    assert (report.added, report.documents) == ([], 1)


async def test_files_that_cannot_be_read_are_named_on_every_pass(docs, librarian, tmp_path):
    docs("good.md", "Fine.")
    for name, content in {"bad.pdf": b"%PDF-1.4 broken", "empty.txt": "", "old.doc": "x", ".hidden.md": "x"}.items():
        docs(name, content)
    (tmp_path / "docs/link.md").symlink_to(tmp_path / "docs/good.md")
    for _ in range(2):
        report = await librarian().knowledge.index()
        assert list(report.skipped) == ["docs/bad.pdf", "docs/empty.txt", "docs/link.md", "docs/old.doc"]
        assert report.documents == 1


async def test_searches_and_processes_at_once_index_each_file_once(docs, librarian, tmp_path):
    for i in range(30):
        docs(f"{i}.md", f"Note {i} on parcels.")
    write(tmp_path, agent_yaml="{name: clerk, role: r, goal: g, knowledge: {paths: docs, embedder: none}}")
    others = [subprocess.Popen([*UZDA, "index", "."], stdout=subprocess.DEVNULL) for _ in range(2)]
    agent = librarian()
    found = await asyncio.gather(*(texts(agent, "parcels", limit=100) for _ in range(10)))
    assert [len(it) for it in found] == [30] * 10 and [it.wait() for it in others] == [0, 0]


def test_the_commands_index_and_search(docs, tmp_path):
    docs("a.md", "# Возврат\n\nТовар можно вернуть за 30 дней.\x1b[2J")
    docs("bad.docx", "not a document")
    write(tmp_path, agent_yaml="{role: r, goal: g, knowledge: {paths: docs, embedder: none}}")
    done = uzda("index", ".")
    assert "Skipped docs/bad.docx" in done.stdout and "Added: 1." in done.stdout and "0 of 2" in done.stderr
    shown = uzda("search", ".", "возвраты товаров").stdout
    assert "[docs/a.md, lines 1-3]" in shown and "\x1b" not in shown
    assert uzda("search", ".", "товар", "--where", "type=pdf", "--json").json == []
    assert "Nothing relevant" in uzda("search", ".", "what is the moon").stdout
    assert "Version 1" in uzda("index", ".", "--versions", "docs/a.md").stdout
    assert uzda("search", ".", " ").returncode == 2


@pytest.mark.sqlite
def test_without_the_extra_keywords_work_and_other_formats_say_what_to_install(docs, tmp_path):
    docs("a.md", "Returns are free.")
    docs("b.pdf", "%PDF-1.4")
    write(tmp_path, agent_yaml="{role: r, goal: g, knowledge: docs, memory: true}")
    program = """if True:
        import sys
        sys.modules.update(dict.fromkeys(["numpy", "onnxruntime", "tokenizers", "pypdfium2"]))
        from uzda.cli import main
        main()"""
    shown = [
        subprocess.run([sys.executable, "-c", program, *words], capture_output=True, text=True).stdout
        for words in (["index", "."], ["search", ".", "return"], ["memory", "add", ".", "Likes tea", "--user", "a"])
    ]
    assert "uzda[knowledge]" in shown[0] and "Returns are free." in shown[1] and "Likes tea" in shown[2]


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"paths": ["dosc"]}, "no folder or file"),
        ({"access": {"hr/*": ["anna"]}}, "starts at the contract's folder"),
        ({"access": {"docs/rh": ["anna"]}}, "There is no"),
        ({"embedder": "anthropic:x"}, "no embeddings"),
        ({"embedder": "local:./nowhere"}, "no folder"),
        ({"reranker": "openai:x"}, "Expected none"),
    ],
)
def test_a_wrong_setting_is_an_error_when_the_contract_loads(docs, librarian, settings, error):
    docs("hr/a.md", "Pay.")
    with pytest.raises(ContractError, match=error):
        librarian(**settings)
