import asyncio
import codecs
import os
import subprocess
import sys

import pytest
from support import agent, events, told, write

from uzda import Agent, testing
from uzda.journal.locks import Locks
from uzda.testing import call
from uzda.toolkits.workspace.tree import Spot
from uzda.types import ContractError


@pytest.fixture
def root(tmp_path):
    write(tmp_path / "outside", key_txt="hunter2\n")
    return write(tmp_path / "work", a_txt="one\ntwo\nthree\n")


def clerk(root, *calls, level="act", store=None, **settings):
    tools = [{"workspace": {"folder": str(root), **settings} if settings else str(root)}]
    return agent(list(calls), "Done.", tools=tools, authority={"*": level}, store=store)


async def ask(root, *calls, **settings):
    made = clerk(root, *calls, **settings)
    assert (await made.run("Go")).status == "done"
    assert str(root.parent) not in "".join(told(made))
    return told(made)


def every_tool(path):
    return [
        call("read_file", path=path),
        call("search_files", pattern="hunter", path=path),
        call("list_files", path=path),
        call("write_file", path=path, content="x"),
        call("edit_file", path=path, old="hunter2", new="x"),
    ]


async def test_files_are_written_listed_searched_and_read(root):
    assert await ask(
        root,
        call("write_file", path="src/б.py", content="x = 1\n\nx = 'два'"),
        call("list_files"),
        call("list_files", glob="**/*.py"),
        call("search_files", pattern="^(x|tw|$)"),
        call("search_files", pattern="(?i)ДВА", path="src", glob="*.py"),
        call("search_files", pattern="e$", path="a.txt"),
        call("read_file", path="./a.txt", start=2, lines=1),
    ) == [
        "Created.",
        "a.txt\nsrc/",
        "src/б.py",
        "a.txt:2:two\nsrc/б.py:1:x = 1\nsrc/б.py:2:\nsrc/б.py:3:x = 'два'",
        "src/б.py:3:x = 'два'",
        "a.txt:1:one\na.txt:3:three",
        "two\n[Lines 2 to 2 of 3.]",
    ]


@pytest.mark.parametrize("path", ["../outside/key.txt", "{out}/key.txt", "dir/key.txt", "link", "hard", "pipe", "a\0"])
async def test_no_path_link_or_special_file_leads_out(root, path):
    out = root.parent / "outside"
    (root / "dir").symlink_to(out)
    (root / "link").symlink_to(out / "key.txt")
    os.mkfifo(root / "pipe")
    if path == "hard":
        os.link(out / "key.txt", root / "hard")
    said = await ask(root, *every_tool(path.format(out=out)), call("search_files", pattern="hunter"))
    assert "hunter2" not in "".join(said) and not {"Saved.", "Created."} & set(said)
    assert not said[-1].startswith("Error")
    assert (out / "key.txt").read_text() == "hunter2\n"


@pytest.mark.parametrize("swapped", ["sub", "sub/key.txt"])
@pytest.mark.parametrize("use", [0, 3], ids=["read", "write"])
async def test_a_link_swapped_in_after_the_check_is_not_followed(root, monkeypatch, swapped, use):
    write(root / "sub", key_txt="mine")
    read, out = Spot.read, root.parent / "outside"

    def swap_and_read(*args):
        if not (root / "moved").exists():
            (root / swapped).rename(root / "moved")
            (root / swapped).symlink_to(out / swapped[4:])
        return read(*args)

    monkeypatch.setattr(Spot, "read", swap_and_read)
    made = clerk(root, every_tool("sub/key.txt")[use])
    assert "hunter2" not in str((await made.run("Go")).events) and (root / swapped).is_symlink()
    assert (out / "key.txt").read_text() == "hunter2\n"


async def test_the_store_is_hidden_and_keeps_its_locks(root):
    store = write(root / "state", key_txt="hunter2")
    locks = Locks.on(store / "locks")
    assert locks.hold("mine")
    calls = [*every_tool("state/locks"), *every_tool("state"), call("search_files", pattern="hunter")]
    said = await ask(root, *calls, call("list_files", glob="*"), store=store)
    assert all("off limits" in it for it in said[:-2]) and said[-2:] == ["No matches.", "a.txt\nstate/"]
    rival = f"import fcntl; fcntl.lockf(open({str(store / 'locks')!r}, 'w'), fcntl.LOCK_EX | fcntl.LOCK_NB)"
    assert b"BlockingIOError" in subprocess.run([sys.executable, "-c", rival], capture_output=True).stderr


async def test_the_contract_its_tools_and_git_cannot_be_changed(root):
    contract = "{role: R, goal: G, authority: {'*': act}, tools: [%s, {python: ../lib/own.py}]}"
    write(root / "bot", agent_yaml=contract % "{workspace: {folder: .., protect: a.txt}}")
    write(root / "lib", own_py="from uzda import tool\n@tool\ndef ping(): ...")
    paths = ["bot/agent.yaml", "lib/own.py", "lib/new/near.py", "a.txt", ".git/config", "x/.GIT/hooks/h", "free.txt"]
    model = testing.ScriptedModel([call("write_file", path=it, content="x") for it in paths], "Done.")
    result = await Agent.load(root / "bot", model=model).run("Go")
    assert [it.outcome for it in events(result, "settled")] == ["failed"] * 6 + ["done"]


@pytest.mark.parametrize(
    ("value", "why"),
    [
        (".", "could rewrite"),
        ("nowhere", "Cannot find"),
        ("a.txt", "not a folder"),
        ("{folder: .., protect: /}", "under"),
    ],
)
def test_a_bad_root_is_an_error_at_its_line(root, value, why):
    write(root, agent_yaml=f"role: R\ngoal: G\ntools:\n  - workspace: {value}")
    with pytest.raises(ContractError, match=f"agent.yaml:4: .*{why}"):
        Agent.load(root)


def test_a_read_only_workspace_has_no_tools_that_write(root):
    write(root, agent_yaml="{role: R, goal: G, tools: [workspace: {folder: ., read_only: true}]}")
    assert [it.name for it in Agent.load(root).binding.python.tools] == ["list_files", "search_files", "read_file"]


@pytest.mark.parametrize(("bom", "encoding"), [(codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le")])
async def test_mode_bom_and_line_endings_are_kept(root, bom, encoding):
    for name in "ew":
        (root / name).write_bytes(bom + "a\r\nb\nc\r\nd\r\n".encode(encoding))
        (root / name).chmod(0o750)
    await ask(root, call("edit_file", path="e", old="c\nd", new="я\nю"), call("write_file", path="w", content="x\n"))
    assert (root / "e").read_bytes() == bom + "a\r\nb\nя\r\nю\r\n".encode(encoding)
    assert (root / "w").read_bytes() == bom + "x\r\n".encode(encoding)
    assert {(root / name).stat().st_mode & 0o777 for name in "ew"} == {0o750}


async def test_an_edit_needs_exactly_one_match(root):
    said = await ask(root, *(call("edit_file", path="a.txt", old=old, new="") for old in ("o", "One", "")))
    assert "more than once" in said[0] and "not in the file" in said[1]
    assert (root / "a.txt").read_text() == "one\ntwo\nthree\n"


async def test_a_failed_write_leaves_nothing_behind(root, monkeypatch):
    stage = Spot._stage

    def disk_full(*args):
        stage(*args)
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Spot, "_stage", disk_full)
    said = await ask(root, *(call("write_file", path=path, content="x") for path in ("a.txt", "new/deep/b.txt")))
    assert all("No space" in it for it in said)
    assert os.listdir(root) == ["a.txt"] and (root / "a.txt").read_text() == "one\ntwo\nthree\n"


async def test_a_write_that_broke_off_after_it_landed_is_verified_and_not_repeated(root, monkeypatch):
    put = Spot.put
    monkeypatch.setattr(Spot, "put", lambda *args: put(*args) or 1 / 0)
    assert "confirmed" in (await ask(root, call("edit_file", path="a.txt", old="one", new="one more")))[0]
    assert (root / "a.txt").read_text() == "one more\ntwo\nthree\n"


async def test_edits_from_concurrent_runs_are_all_kept(root):
    (root / "n").write_text("abcdefgh")
    await asyncio.gather(*(ask(root, call("edit_file", path="n", old=it, new=it.upper())) for it in "abcdefgh"))
    assert (root / "n").read_text() == "ABCDEFGH"


async def test_an_approval_shows_the_diff(root):
    made = clerk(root, call("edit_file", path="a.txt", old="three\n", new="3"), level="propose")
    (request,) = (await made.run("Go")).requests
    assert request.preview == (
        "--- a/a.txt\n+++ b/a.txt\n@@ -1,3 +1,3 @@\n one\n two\n-three\n+3\n\\ No newline at end of file\n"
    )
    await made.approve(request.id)
    assert (root / "a.txt").read_text() == "one\ntwo\n3"


async def test_undo_restores_files_and_removes_what_was_created(root):
    edit = call("edit_file", path="a.txt", old="two", new="2")
    made = clerk(root, edit, *(call("write_file", path=path, content="x") for path in ("a.txt", "n/e/w.txt")))
    result = await made.run("Go")
    assert told(made) == ["Saved.", "Saved.", "Created."] and (await made.undo(result.run)).standing == []
    assert os.listdir(root) == ["a.txt"] and (root / "a.txt").read_text() == "one\ntwo\nthree\n"


async def test_undo_spares_a_later_change(root):
    made = clerk(root, call("write_file", path="a.txt", content="mine"))
    result = await made.run("Go")
    (root / "a.txt").write_text("theirs")
    assert "changed since" in (await made.undo(result.run)).standing[0]["why"]
    assert (root / "a.txt").read_text() == "theirs"


async def test_binary_and_huge_files_give_a_short_error(root):
    (root / "bin").write_bytes(b"hunter2\0")
    (root / "big").write_text("hunter2\n" * 200_000)
    calls = [every_tool(name)[i] for name in ("bin", "big") for i in (0, 3)]
    said = await ask(root, *calls, call("search_files", pattern="hunter"), file_mb=1)
    assert all(word in it for word, it in zip(["binary"] * 2 + ["1 MB"] * 2 + [": 2.]"], said, strict=True))


async def test_bad_and_catastrophic_patterns_give_a_short_error(root):
    (root / "a.txt").write_text("a" * 50 + "!")
    assert "not a regular expression" in (await ask(root, call("search_files", pattern="(")))[0]
    assert "simpler pattern" in (await ask(root, call("search_files", pattern="(a+)+$"), seconds=0.3))[0]


async def test_long_results_are_cut_and_say_so(root):
    write(root, many_txt="x\n" * 300, wide_txt="y" * 60_000 + "needle")
    calls = [call("search_files", pattern=it) for it in ("x", "needle")]
    result = await clerk(root, *calls, call("read_file", path="wide.txt")).run("Go")
    many, wide, page = (it.result for it in sorted(events(result, "settled"), key=lambda it: it.step))
    assert many.endswith("many.txt:200:x\n[Only the first 200 are shown.]")
    assert wide.endswith("needle") and len(wide) < 400 and page.endswith("[Line 1 of 1 is cut here.]")
