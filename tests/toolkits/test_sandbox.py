import os
import shutil
import socket
import subprocess
import sys
import uuid
from contextlib import suppress
from pathlib import Path

import pytest
from support import agent, events, eventually, told, write

from uzda import Agent, testing
from uzda.testing import call
from uzda.types import ContractError

PROBE = ["bwrap", "--unshare-all", "--unshare-user", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
WORKS = shutil.which("bwrap") and not subprocess.run(PROBE, capture_output=True).returncode
needs_bwrap = pytest.mark.skipif(not WORKS, reason="bubblewrap is not installed, or may not make namespaces here")
VOUCHED = {"*": [{"when": "True", "level": "act", "vouch": True}]}


@pytest.fixture
def root(tmp_path):
    return write(tmp_path / "work", a_txt="one\n")


def coder(root, *calls, authority=VOUCHED, **caps):
    return agent(*calls, "Done.", tools=[{"sandbox": {"folder": str(root), **caps}}], authority=authority)


async def outcome(made):
    (settled,) = events(await made.run("Go"), "settled")
    assert settled.outcome == "done", settled
    return settled.result


async def shell(root, command, **caps):
    return await outcome(coder(root, call("run_shell", command=command), **caps))


async def python(root, code, **caps):
    return await outcome(coder(root, call("run_python", code=code), **caps))


def alive(name):
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if file.read_bytes().startswith(name.encode()):
                return True
    return False


def daemon(name):
    return f"setsid bash -c 'touch up; exec -a {name} sleep 60' >/dev/null 2>&1 & until [ -e up ]; do sleep .01; done"


@needs_bwrap
async def test_shell_and_python_work_in_the_workspace_and_a_failure_is_a_result(root):
    done = await shell(root, "awk 1 a.txt; echo 'x = \"да\"' > m.py; echo oops >&2; exit 3")
    assert done == {"exit_code": 3, "output": "one\noops\n"}
    assert await python(root, "import m; print(m.x)") == {"exit_code": 0, "output": "да\n"}


@needs_bwrap
async def test_there_is_no_network(root):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        done = await python(root, f"import socket; socket.create_connection({listener.getsockname()}, 5)")
        assert "ConnectionRefusedError" in done["output"]
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@needs_bwrap
async def test_no_variable_home_or_store_is_seen(root, store, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "hunter2")
    (root / "link").symlink_to(write(root.parent / "outside", key_txt="hunter2"))
    done = await shell(
        root, f"env; cat /proc/1/environ link/key.txt; ls -d {store} /home /root 2>&1 | grep -c 'No such'"
    )
    assert "hunter2" not in done["output"] and done["output"].endswith("\n3\n")


@needs_bwrap
@pytest.mark.parametrize(("read_only", "expected"), [(False, "/tmp\n/workspace\n"), (True, "/tmp\n")])
async def test_only_the_workspace_and_scratch_space_are_writable(root, read_only, expected):
    command = "for d in / /usr/bin /etc /dev /run /tmp /workspace; do [ -w $d ] && echo $d; done"
    assert (await shell(root, command, read_only=read_only))["output"] == expected


@needs_bwrap
async def test_the_store_contract_and_git_under_the_root_are_safe(root):
    contract = "{role: R, goal: G, authority: {'*': act}, tools: [sandbox: {folder: ../.., protect: a.txt}]}"
    write(root / "bots/one", agent_yaml=contract)
    write(root / ".git", config_txt="kept")
    command = """exec 2>/dev/null; ls -A var/store
        for f in bots/one/agent.yaml .git/config.txt a.txt var/store/locks bots/free; do echo x > $f && echo $f; done
        for d in bots bots/one var .git; do mv $d moved && echo $d; done"""
    model = testing.ScriptedModel(call("run_shell", command=command), "Done.")
    made = Agent.load(root / "bots/one", model=model, store=root / "var/store")
    assert (await outcome(made))["output"] == "bots/free\n"


@needs_bwrap
async def test_no_descriptor_or_privilege_is_inherited(root):
    done = await shell(root, "ls /proc/1/fd; grep -E 'CapEff|NoNewPrivs' /proc/self/status")
    assert done["output"].split() == ["0", "1", "2", "CapEff:", "0" * 16, "NoNewPrivs:", "1"]


@needs_bwrap
async def test_a_link_named_git_brings_nothing_in(root):
    (root / ".git").symlink_to(write(root.parent / "outside", key_txt="hunter2"))
    assert "hunter2" not in (await shell(root, "cat .git/key.txt"))["output"]


@needs_bwrap
@pytest.mark.parametrize(("rest", "seconds"), [("", 60), ("; exec >&- 2>&-; sleep 60", 1)], ids=["ends", "times out"])
async def test_no_process_outlives_the_call(root, rest, seconds):
    name = uuid.uuid4().hex
    done = await shell(root, f"echo began; {daemon(name)}{rest}", seconds=seconds)
    assert not alive(name) and done["output"] == "began\n" and ("stopped" in done) == bool(rest)


@needs_bwrap
def test_no_process_outlives_the_runtime(root):
    name = uuid.uuid4().hex
    program = f"""from uzda import Agent, testing
model = testing.ScriptedModel(testing.call("run_shell", command={daemon(name) + "; sleep 60"!r}))
Agent(role="R", goal="G", tools=[dict(sandbox="work")], authority=dict(run_shell="act"), model=model).run_sync("Go")"""
    with subprocess.Popen([sys.executable, "-c", program], cwd=root.parent) as runtime:
        try:
            eventually(lambda: alive(name))
        finally:
            runtime.kill()
    eventually(lambda: not alive(name))


@needs_bwrap
async def test_memory_is_capped_for_one_process_and_for_all_together(root):
    assert "MemoryError" in (await python(root, "b'x' * (100 << 20)", memory_mb=64))["output"]
    hog = "python3 -c 'import time; x = bytes([1]) * (30 << 20); time.sleep(15)'"
    assert "64 MB" in (await shell(root, f"for i in 1 2 3; do {hog} & done; wait", memory_mb=64))["stopped"]


@needs_bwrap
async def test_processes_are_capped(root):
    done = await python(
        root, "import subprocess as s; [s.Popen(['sleep', '15']) for _ in range(20)][0].wait()", processes=8
    )
    assert "8 processes" in done.get("stopped", "") or "BlockingIOError" in done["output"]


@needs_bwrap
async def test_files_and_scratch_space_are_capped(root):
    done = await shell(root, "head -c 3M /dev/zero > big; cp big /tmp/a; cp big /tmp/b", file_mb=1)
    assert (root / "big").stat().st_size == 1 << 20 and "No space left" in done["output"]


@needs_bwrap
async def test_long_output_keeps_its_start_and_end(root):
    text = (await shell(root, "seq 200000; printf '\\377'", output_kb=1))["output"]
    assert text.startswith("1\n2\n") and text.endswith("200000\n\ufffd") and "left out" in text and len(text) < 1100


@needs_bwrap
async def test_a_command_waits_for_a_person_once_the_run_has_read_untrusted_output(root):
    calls = call("run_shell", command="cat a.txt"), call("run_shell", command="rm a.txt")
    assert (await coder(root, *calls, authority={"*": "act"}).run("Go")).status == "waiting"
    assert (root / "a.txt").exists()


def test_without_bubblewrap_the_contract_does_not_load(root, monkeypatch):
    monkeypatch.setenv("PATH", str(root))
    with pytest.raises(ContractError, match="Install `bubblewrap`"):
        coder(root)


async def test_where_bubblewrap_cannot_start_nothing_runs(root, monkeypatch, caplog):
    broken = write(root.parent / "bin") / "bwrap"
    broken.write_text("#!/bin/sh\necho 'bwrap: no permission to create a namespace' >&2; exit 1")
    broken.chmod(0o755)
    monkeypatch.setenv("PATH", f"{broken.parent}:{os.environ['PATH']}")
    made = coder(root, call("run_shell", command=f"touch {root}/ran"))
    assert (await made.run("Go")).status == "done"
    assert "nothing was run" in told(made)[0] and "no permission" in caplog.text and not (root / "ran").exists()
