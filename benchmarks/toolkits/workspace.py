"""Times a search and an edit through an agent, on a small and a large workspace, beside `grep -r` and a plain write."""

import asyncio
import subprocess
import tempfile
import time
from pathlib import Path

from uzda import Agent
from uzda.testing import ScriptedModel, call

TEXT = "".join(f"def step_{i}(order):\n    return order.total * {i}\n" for i in range(40))


async def through_agent(root, made):
    model = ScriptedModel(made, "Done.")
    tools = [{"workspace": str(root)}]
    agent = Agent(role="R.", goal="G.", tools=tools, authority={"*": "act"}, model=model, store=root.parent / "store")
    assert agent.store
    began = time.perf_counter()
    result = await agent.run("Go")
    took = time.perf_counter() - began
    return took, next(it.result for it in result.events if it.kind == "settled")


def timed(function, *args, **options):
    began = time.perf_counter()
    value = function(*args, **options)
    return time.perf_counter() - began, value


def show(what, bare_name, pairs):
    ours, bare = map(min, zip(*pairs, strict=True))
    print(f"{what:42} agent {ours * 1000:7.1f} ms   {bare_name} {bare * 1000:7.1f} ms   x{ours / bare:.1f}")


async def main(root, files):
    for i in range(files):
        (folder := root / f"p{i // 100}").mkdir(parents=True, exist_ok=True)
        (folder / f"m{i}.py").write_text(TEXT + ("needle_7 = 1\n" if i % 1000 == 0 else ""))
    for pattern in ("needle", "(needle|pin)_[0-9]+"):
        pairs = []
        for _ in range(3):
            ours, found = await through_agent(root, call("search_files", pattern=pattern))
            bare, done = timed(subprocess.check_output, ["grep", "-rnE", pattern], cwd=root, text=True)
            assert sorted(found.splitlines()) == sorted(done.splitlines())
            pairs.append((ours, bare))
        show(f"{files:,} files, search {pattern}", "grep -r", pairs)
    pairs = []
    for i in range(3):
        ours, said = await through_agent(root, call("edit_file", path="p0/m1.py", old=f"step_{i}(", new="go("))
        assert said == "Saved."
        pairs.append((ours, timed((root / "p0/m2.py").write_text, TEXT)[0]))
    show(f"{files:,} files, edit, flushed to disk", "write  ", pairs)


if __name__ == "__main__":
    for size in (100, 50_000):
        with tempfile.TemporaryDirectory() as scratch:
            asyncio.run(main(Path(scratch, "work"), size))
