"""Times small and large commands through an agent's sandbox, beside the same programs run bare."""

import asyncio
import subprocess
import tempfile
import time
from pathlib import Path

from uzda import Agent
from uzda.testing import ScriptedModel, call

SUM = "print(sum(int(line.split(',')[1]) for line in open('rows.csv')))"
JOBS = {
    "echo": (call("run_shell", command="echo hi"), ["bash", "-c", "echo hi"]),
    "print": (call("run_python", code="print(1)"), ["python3", "-c", "print(1)"]),
    "sum of a million rows": (call("run_python", code=SUM), ["python3", "-c", SUM]),
    "100 MB of output": (call("run_shell", command="yes | head -c 100M"), ["bash", "-c", "yes | head -c 100M"]),
}


async def both(root, made, command):
    model, tools = ScriptedModel(made, "Done."), [{"sandbox": str(root)}]
    agent = Agent(role="R.", goal="G.", tools=tools, authority={"*": "act"}, model=model, store=root.parent / "store")
    assert agent.store
    began = time.perf_counter()
    result = await agent.run("Go")
    middle = time.perf_counter()
    bare = subprocess.check_output(command, cwd=root, env={"PATH": "/usr/local/bin:/usr/bin:/bin"})
    ended = time.perf_counter()
    assert next(it.result for it in result.events if it.kind == "settled")["output"][:99] == bare[:99].decode()
    return middle - began, ended - middle


async def main(root):
    root.mkdir()
    (root / "rows.csv").write_text("".join(f"{i},{i % 97}\n" for i in range(1_000_000)))
    for name, job in JOBS.items():
        ours, bare = map(min, zip(*[await both(root, *job) for _ in range(3)], strict=True))
        print(f"{name:22} agent {ours * 1000:7.1f} ms   bare {bare * 1000:7.1f} ms   x{ours / bare:.1f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch, "work")))
