import ast

import pytest
from support import uzda

import uzda as package
from uzda.cli.starting import TEMPLATES

NAMES = sorted(it.parent.name for it in TEMPLATES.glob("*/agent.yaml"))


@pytest.mark.parametrize("name", NAMES)
def test_a_fresh_copy_passes_its_check_and_its_cases_offline(name, tmp_path):
    assert uzda("new", name, folder := tmp_path / "my agent").returncode == 0
    assert [it for it in uzda("check", folder, "--json").json["findings"] if it["severity"] == "error"] == []
    assert (done := uzda("eval", folder)).returncode == 0, done.stdout + done.stderr


def test_templates_use_public_names_only():
    nodes = [it for path in TEMPLATES.rglob("*.py") for it in ast.walk(ast.parse(path.read_text()))]
    taken = [it for it in nodes if isinstance(it, ast.ImportFrom) and (it.module or "").startswith("uzda")]
    assert {it.module for it in taken} == {"uzda"}
    assert {name.name for it in taken for name in it.names} <= {*package.__all__}


def test_they_are_listed_and_nothing_is_overwritten(tmp_path):
    assert [it["name"] for it in uzda("new", "--json").json] == NAMES
    (tmp_path / "mine.txt").touch()
    assert "not empty" in uzda("new", NAMES[0], tmp_path).stderr
    assert "Cannot write" in uzda("new", NAMES[0], tmp_path / "mine.txt").stderr
    assert f"Did you mean '{NAMES[0]}'" in uzda("new", f"{NAMES[0]}s").stderr
