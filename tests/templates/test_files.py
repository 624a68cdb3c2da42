import pytest
from support import uzda

from uzda import Agent
from uzda.testing import ScriptedModel, call


@pytest.fixture
def project(tmp_path):
    uzda("new", "files", tmp_path / "files")
    return tmp_path / "files/project"


def survey(project, files):
    model = ScriptedModel(call("finish", old="Кит"), *[call("finish", mention="current")] * files)
    return Agent.load(project.parent, model=model).run_sync("Замени Кит на Кот.")


def test_files_are_found_as_people_save_and_name_them_and_none_is_changed(project):
    saved = {"[id].txt": "utf-8-sig", "a b: c.txt": "utf-16", "old.txt": "cp1251"}
    for name, encoding in saved.items():
        (project / name).write_bytes("Китай\r\nКит: 1\r\n".encode(encoding))
    before = {it: it.read_bytes() for it in project.rglob("*.*")}
    output = survey(project, 2).output
    assert {it["path"]: it["lines"] for it in output["change"]} == {
        "[id].txt": ["2:Кит: 1"],
        "a b: c.txt": ["2:Кит: 1"],
    }
    assert output["notes"][0].endswith("unreadable: 1.]")
    assert {it: it.read_bytes() for it in project.rglob("*.*")} == before


def test_the_longest_search_is_verified_and_a_longer_one_goes_to_a_person(project):
    (project / "many.txt").write_text(f"Кит {'x' * 280}\n" * 200)
    assert len(survey(project, 1).output["change"][0]["lines"]) == 200
    (project / "more.txt").write_text("Кит")
    assert "Too many lines" in survey(project, 0).requests[0].why
