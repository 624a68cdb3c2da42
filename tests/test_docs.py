"""Runs the examples in the manual. A block with `title=NAME` is that file; other YAML extends the page's contract."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from support import uzda

from uzda import Agent

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(\w+)(?: title=(\S+))?\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = sorted((ROOT / "docs").rglob("*.md"))


@pytest.mark.parametrize(
    "page", [it for it in PAGES if re.search("```(python|yaml)", it.read_text())], ids=lambda it: it.name
)
def test_the_examples_work(page, tmp_path):
    if page.stem == "sandbox" and not shutil.which("bwrap"):
        pytest.skip("needs bubblewrap")
    blocks = BLOCK.findall(page.read_text())
    for _, title, text in blocks:
        if title:
            (tmp_path / title).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / title).write_text(text)
    for language, title, text in blocks:
        if language == "python" and not title:
            done = subprocess.run([sys.executable, "-c", text], cwd=tmp_path, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
        elif language == "yaml" and title in ("", "agent.yaml"):
            fields = yaml.safe_load((tmp_path / "agent.yaml").read_text()) | yaml.safe_load(text)
            (tmp_path / "variant.yaml").write_text(yaml.safe_dump(fields, sort_keys=False))
            assert Agent.load(tmp_path / "variant.yaml").name
        elif language == "console":
            command, _, shown = text.partition("\n")
            assert uzda(*shlex.split(command)[2:], cwd=tmp_path).stdout == shown


def test_the_readme_quotes_the_real_examples():
    blocks = {language: text for language, _, text in BLOCK.findall((ROOT / "README.md").read_text())}
    assert blocks["python"] == (ROOT / "examples/weather.py").read_text()
    assert blocks["yaml"].removeprefix("authority:\n") in (ROOT / "examples/refunds/agent.yaml").read_text()
    assert blocks["sh"] in (ROOT / ".ci/run").read_text()


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda it: it.name)
def test_links_lead_somewhere(page):
    for file, heading in re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", page.read_text()):
        assert (page.parent / file).exists(), file
        if heading:
            assert f"# {heading.replace('-', ' ')}\n" in (page.parent / file).read_text().lower(), heading
