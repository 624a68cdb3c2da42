"""The git repository. An edit is a commit on no branch, so runs share no files and the checkout never changes."""

import os
import re
import subprocess
import threading
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from pydantic import Field

from uzda import ToolError, tool

REPO = Path(__file__).parent / "repo"
AUTHOR = "-c", "user.name=Coder", "-c", "user.email=coder@agents.example"
TEST = re.compile(r"(^|/)(tests?/|test[^/]*\.py$|conftest\.py$)|_test\.py$")

Commit = Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]
Branch = Annotated[str, Field(pattern=r"^fix/[\w-]+$")]
_first_use = threading.Lock()


def git(*words: str, stdin: str = "", **env: str) -> str:
    command = ["git", "-C", str(REPO), "-c", "core.quotePath=false", *AUTHOR, *words]
    done = subprocess.run(command, input=stdin.encode(), capture_output=True, env=os.environ | env)
    if done.returncode and done.stderr:  # a search that finds nothing fails silently
        raise ToolError(f"git {words[0]}: {done.stderr.decode(errors='replace').strip()}")
    try:
        return done.stdout.decode().removesuffix("\n")
    except UnicodeDecodeError:
        raise ToolError(f"git {' '.join(words)}: the text is not UTF-8.") from None


def head() -> str:
    with _first_use:
        if not (REPO / ".git").exists():
            git("init", "--initial-branch=main")
            git("add", "--", ".", ":!*.pyc")
            git("commit", "--no-gpg-sign", "--message=Start")
    return git("rev-parse", "HEAD")


@tool(effect="read")
def locate(text: str) -> dict[str, Any]:
    """The source files that share the rarest words with a text, with their definitions, and a test to imitate."""
    base, scores = head(), defaultdict[str, float](float)
    for word in sorted(set(re.findall(r"\w{4,}", text.lower())))[:200]:
        found = git("grep", "-ilF", word, base, "--", "*.py").replace(f"{base}:", "").splitlines()
        for path in found:
            scores[path] += 1 / len(found)
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    if not (sources := [it for it in ranked if not TEST.search(it)][:5]):
        raise ToolError("No source file has any word of the issue. Name a function.")
    return {
        "base": base,
        "files": {it: git("grep", "-hE", r"^(def|class) ", base, "--", it)[:500] for it in sources},
        "example": next((show(base, it)[:1000] for it in ranked if TEST.search(it)), ""),
    }


@tool(effect="read")
def show(commit: Commit, path: str) -> str:
    """A file as it is in a commit."""
    return git("show", f"{commit}:{path}").removeprefix("\ufeff").replace("\r\n", "\n")


@tool(effect="write", idempotent=True)
def commit(base: Commit, files: dict[str, str], message: str) -> str:
    """Make a commit on no branch. A file keeps its mode, BOM and line endings."""
    with TemporaryDirectory() as folder:
        index = f"{folder}/index"
        git("read-tree", base, GIT_INDEX_FILE=index)
        for path, text in files.items():
            mode = git("ls-tree", base, "--", path)[:6]
            old = git("show", f"{base}:{path}") if mode else ""
            text = "\ufeff" * old.startswith("\ufeff") + text.replace("\n", "\r\n" if "\r\n" in old else "\n")
            blob = git("hash-object", "-w", "--stdin", stdin=text)
            git("update-index", "--add", "--cacheinfo", mode or "100644", blob, path, GIT_INDEX_FILE=index)
        return git("commit-tree", git("write-tree", GIT_INDEX_FILE=index), "-p", base, stdin=message)


@tool(effect="write", idempotent=True)
def push_branch(commit: Commit, branch: Branch, confidence: Annotated[int, Field(ge=0, le=100)]) -> str:
    """Put a commit on a branch of `origin`, or on a local one if there is no such remote. It never forces."""
    remote = "origin" if "origin" in git("remote").split() else "."
    git("push", remote, f"{commit}:refs/heads/{branch}", GIT_TERMINAL_PROMPT="0")
    return f"The fix is on the branch {branch}."


@push_branch.preview
def whole_change(commit: str) -> str:
    return git("show", "--format=%B", "--no-ext-diff", "--no-color", commit)
