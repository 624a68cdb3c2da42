"""What the coder's cases cannot show: a real remote, GitHub's API, and files as Windows saves them."""

import json
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler

import pytest
from support import MockServer

from uzda import Agent
from uzda.cli.starting import TEMPLATES
from uzda.testing import ScriptedModel, call

FIX = "def shipping(total):\n    return 0 if total >= 50 else 5\n"
TEST = """```python
import unittest
from prices import shipping
class Issue(unittest.TestCase):
    def test_fifty(self):
        self.assertEqual(shipping(50), 0)
```"""
FILE, SURE = call("finish", path="prices.py"), call("finish", opinion="Right.", confidence=90)


def git(folder, *words):
    return subprocess.run(["git", "-C", folder, *words], check=True, capture_output=True).stdout.decode()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.delenv("CODER_GITHUB", raising=False)
    return shutil.copytree(TEMPLATES / "coder", tmp_path / "coder")


class GitHub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        issue = {"title": "Shipping at 50", "body": None}
        self.reply(
            200, issue if "/issues/" in self.path else [{"html_url": "https://hub.example/7"}] * len(self.server.pulls)
        )

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.pulls.append((self.path, self.headers["Authorization"], body))
        self.reply(self.server.status, {"html_url": "https://hub.example/7"})

    def reply(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


@pytest.mark.parametrize("status", [201, 502])
async def test_one_pull_request_is_opened_after_approval_even_if_the_reply_is_lost(folder, monkeypatch, status):
    with MockServer(("127.0.0.1", 0), GitHub) as hub:
        hub.closing, hub.paths, hub.pulls, hub.status = threading.Event(), [], [], status
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("GITHUB_API_URL", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setenv("GITHUB_TOKEN", "made-up-0123456789")
        monkeypatch.setenv("CODER_GITHUB", "ada/shop")
        agent = Agent.load(folder, model=ScriptedModel(FILE, FIX, TEST, SURE))
        [request] = (await agent.run("Fix #1")).requests
        git(folder, "init", "--bare", remote := folder / "remote.git")
        git(folder / "repo", "remote", "add", "origin", remote)
        assert "+    return 0 if total >= 50 else 5" in request.preview
        assert not hub.pulls
        done = await agent.approve(request.id, by="bo", roles=["maintainer"])

    branch = request.args["branch"]
    pull = {"title": "Fix: Shipping at 50", "body": "Closes #1.", "head": branch, "base": "main"}
    assert "https://hub.example/7" in done.output
    assert hub.pulls == [("/repos/ada/shop/pulls", "Bearer made-up-0123456789", pull)]
    assert hub.paths[:2] == ["/repos/ada/shop/issues/1", f"/repos/ada/shop/pulls?head=ada:{branch}&state=all"]
    assert git(remote, "show", f"{branch}:prices.py") == FIX
    assert git(folder / "repo", "status", "--porcelain") == ""


async def test_a_local_branch_keeps_the_bom_and_line_endings(folder):
    source = folder / "repo/prices.py"
    source.write_text(source.read_text(), "utf-8-sig", newline="\r\n")
    agent = Agent.load(folder, model=ScriptedModel(FILE, FIX, TEST, SURE))
    [request] = (await agent.run("Fix issue 1")).requests
    assert "no pull request" in (await agent.approve(request.id, by="bo", roles=["maintainer"])).output
    assert git(folder / "repo", "show", f"{request.args['branch']}:prices.py") == "\ufeff" + FIX.replace("\n", "\r\n")


async def test_an_approver_cannot_swap_in_an_untested_commit(folder):
    agent = Agent.load(folder, model=ScriptedModel(FILE, FIX, TEST, SURE))
    [request] = (await agent.run("Fix issue 1")).requests
    args = request.args | {"commit": git(folder / "repo", "rev-parse", "HEAD").strip()}
    after = await agent.approve(request.id, args=args, by="bo", roles=["maintainer"])
    assert "not tested" in after.requests[0].why
    assert git(folder / "repo", "branch") == "* main\n"


@pytest.mark.parametrize(
    ("patch", "existing", "why"),
    [
        ("import os\nos._exit(0)", False, "no summary"),
        (FIX, True, "tests/test_issue_1.py was changed"),
        ("import unittest\nraise unittest.SkipTest", False, "only 0 of 2 still run"),
    ],
)
async def test_a_weakened_suite_goes_to_a_person_whose_advice_is_then_used(folder, patch, existing, why):
    if existing:
        (folder / "repo/tests/test_issue_1.py").write_text("# an older test\n")
    model = ScriptedModel(FILE, patch, TEST, patch, TEST, FILE, patch, TEST, patch, TEST)
    agent = Agent.load(folder, model=model)
    [request] = (await agent.run("Fix issue 1")).requests
    assert why in request.why
    assert (await agent.answer(request.id, "Look at the comparison.")).status == "waiting"
    assert "Look at the comparison." in model.prompts[-1].messages[-1].text
