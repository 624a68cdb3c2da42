"""What can be known of a commit without a model: its tests, run in the sandbox, and its lint."""

import json
import re
import shlex
import subprocess
import sys
from typing import Any, NamedTuple

from repository import TEST, Commit, git, whole_change

from uzda import ToolError, Tools, tool

COMMAND = "python3 -B -m unittest discover -s tests"


class Tests(NamedTuple):
    green: bool
    passed: int
    failed: int
    output: str


def count(exit_code: int, output: str) -> Tests:
    """Reads unittest's summary. Without one nothing has passed, as code can exit with 0 before its tests."""
    if not (summary := re.search(r"Ran (\d+) tests? in \S+\s+(OK|FAILED)(.*)\s*\Z", output)):
        return Tests(False, 0, 0, output or "The tests ended with no summary.")
    others = sum(map(int, re.findall(r"=(\d+)", summary[3])))
    failed = sum(map(int, re.findall(r"(?:\(failures|errors)=(\d+)", summary[3])))
    return Tests(exit_code == 0 and summary[2] == "OK", int(summary[1]) - others, failed, output)


def run_tests(tools: Tools, commit: str, tests_of: str, paths: list[str]) -> Tests:
    """Runs the tests on a scratch copy of `commit`, in which `paths` are as `tests_of` has them."""
    script = "set -e; git clone -qsn . /tmp/copy; cd /tmp/copy; " + f"git checkout -q {commit}; "
    if paths and tests_of != commit:
        script += f"git restore -s {tests_of} -- {shlex.join(paths)}; "
    ran = tools.call_sync("run_shell", command=script + COMMAND)
    return count(ran["exit_code"], ran["output"] + ran.get("stopped", ""))


def lint(commit: str, path: str) -> set[str]:
    options = "--isolated", "--ignore-noqa", "--select=F,B", "--output-format=json"
    command = [sys.executable, "-m", "ruff", "check", *options, "-"]
    done = subprocess.run(command, input=git("show", f"{commit}:{path}").encode(), capture_output=True)
    if not done.stdout:
        raise ToolError("The linter did not run. Install it with `pip install ruff`.")
    return {f"{path}: {it['message']}" for it in json.loads(done.stdout)}


@tool(effect="read", timeout=600)
def check(commit: Commit, tools: Tools) -> dict[str, Any]:
    """Test and lint a commit, against its parent."""
    base = git("rev-parse", f"{commit}^")
    added, changed = (
        git("diff", "--name-only", "--no-renames", f"--diff-filter={it}", base, commit).splitlines() for it in "Aa"
    )
    before = run_tests(tools, base, base, [])
    unfixed = run_tests(tools, base, commit, added)
    old = run_tests(tools, commit, base, added)  # alone, so that the new test cannot tamper with them
    after = run_tests(tools, commit, commit, [])

    weakened = [f"{it} was changed" for it in changed if TEST.search(it)]
    if old.green and old.passed < before.passed + before.failed:
        weakened.append(f"only {old.passed} of {before.passed + before.failed} still run")
    found = {it for path in added + changed for it in lint(commit, path)}
    return {
        "passed": old.green and after.green,
        "reproduced": unfixed.failed > before.failed and after.passed > old.passed,
        "weakened": weakened,
        "lint": sorted(found.difference(*(lint(base, it) for it in changed))),
        "output": (after if old.green else old).output[-800:],
        "diff": whole_change(commit),
    }
