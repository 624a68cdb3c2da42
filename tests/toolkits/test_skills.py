import os

import pytest
from support import agent, told

from uzda import tool
from uzda.testing import call
from uzda.types import ContractError

TEXT = "---\nname: refunds\ndescription: 'Use when: a buyer''s café order is late.'\n---\n# Steps\n\nBe kind.\n"
UNQUOTED = TEXT.replace("''", "\0").replace("'", "").replace("\0", "'")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def save(tmp_path):
    def save(content, name="refunds/SKILL.md"):
        path = tmp_path / "skills" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def run(*calls, folders="skills"):
    made = agent(*calls, "Done.", tools=[{"skills": folders}], limits={"repeats": 100})
    assert made.run_sync("Go").status == "done"
    return next(it.description for it in made.model.prompts[0].tools if it.name == "load_skill"), told(made)


def test_a_skill_is_shown_by_name_and_loaded_on_demand(save):
    save(TEXT)
    save("30 days.", "refunds/references/terms.md")
    shown, (body, file, typo) = run(
        call("load_skill", name="refunds"),
        call("load_skill", name="refunds", file="./references/terms.md"),
        call("load_skill", name="refund"),
    )
    assert "- refunds: Use when" in shown and "Be kind" not in shown
    assert body.startswith("# Steps") and body.endswith("references/terms.md")
    assert file == "30 days." and "Did you mean 'refunds'" in typo


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("\ufeff" + TEXT, "SKILL.md"),
        (TEXT.replace("\n", "\r\n"), "SKILL.md"),
        (TEXT, "skill.md"),
        ("\n" + TEXT.replace("---", "--- "), "SKILL.md"),
        (UNQUOTED, "SKILL.md"),
        (UNQUOTED.replace("description:", "description:\n ").replace(" order", "\n  order"), "SKILL.md"),
        (UNQUOTED.replace("description:", "metadata:\n  note: see: this\ndescription:"), "SKILL.md"),
        (TEXT.replace("name: ", "name:\u00a0"), "SKILL.md"),
        (UNQUOTED.replace(" order", "\n  order"), "SKILL.md"),
        (UNQUOTED.replace("description:", "description: >\n "), "SKILL.md"),
        (TEXT.replace("name: refunds", "argument-hint: [order] [why]"), "SKILL.md"),
    ],
)
def test_a_skill_reads_the_same_however_it_was_saved(save, content, name):
    save(content, f"refunds/{name}")
    shown, results = run(call("load_skill", name="refunds"))
    assert shown.endswith("\n- refunds: Use when: a buyer's café order is late.")
    assert results == ["# Steps\n\nBe kind."]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# Steps", "1: It must start"),
        ("---\nname: a\n---\n", "1: `description` is missing"),
        ("\n---\nname: a\ndescription: [a, b]\n---\n", "4: `description` must be text"),
        ('---\nname: a\ndescription: "open\n\n---\n', "3: This is not valid YAML"),
        ("---\nname: a\n  description: b\n---\n", "3: This is not valid YAML"),
        ("---\ndescription: a\ndescription: b\n---\n", "3: `description` is repeated"),
        ("---\nname: ../a\ndescription: b\n---\n", "2: A name is"),
        (f"---\na: {'[' * 600}{']' * 600}\n---\n", "1: .*too deeply"),
        (TEXT.encode("cp1252"), "3: This is not UTF-8"),
        (TEXT.encode("utf-16"), "1: This is not UTF-8"),
    ],
    ids=lambda it: ascii(it)[:30],
)
def test_a_broken_skill_is_named_with_its_line(save, content, message):
    save(content)
    with pytest.raises(ContractError, match=rf"refunds/SKILL\.md:{message}"):
        run()


def test_folders_may_be_skills_nested_linked_or_several(save, tmp_path):
    save(TEXT, "shop/refunds/SKILL.md")
    (tmp_path / "linked").symlink_to(save(TEXT.replace("refunds", "returns"), ".store/x/SKILL.md").parent)
    shown, _ = run(folders=["skills", "skills/shop/refunds", "linked"])
    assert shown.count("- refunds:") == shown.count("- returns:") == 1
    save(TEXT, "copy/SKILL.md")
    (tmp_path / "empty").mkdir()
    for folder, message in {"skills": "also called", "nowhere": "Cannot read", "empty": "no skill"}.items():
        with pytest.raises(ContractError, match=message):
            run(folders=folder)


def test_only_text_inside_the_skill_is_read(save):
    folder, secret = save(TEXT).parent, save("SECRET", "refunds-private/key.txt")
    save("SECRET", "refunds/.env")
    save(b"SECRET\0", "refunds/logo.png")
    save("SECRET" * 50_000, "refunds/huge.txt")
    (folder / "link").symlink_to(secret)
    (folder / "door").symlink_to(secret.parent)
    (folder / "loop").symlink_to("loop")
    os.mkfifo(folder / "pipe")
    names = ["../refunds-private/key.txt", str(secret), "link", "door/key.txt", "loop/../link", "loop", ".env", "pipe"]
    _, results = run(*(call("load_skill", name="refunds", file=it) for it in [*names, "logo.png", "huge.txt", "a\0"]))
    assert all("SECRET" not in it and str(folder) not in it for it in results)
    assert all("no such file" in it for it in results[: len(names)])


def test_a_skill_file_that_links_out_is_refused(save):
    save("", "refunds/notes.md").with_name("SKILL.md").symlink_to(save(TEXT, "private.md"))
    with pytest.raises(ContractError, match="no such file inside"):
        run()


@pytest.mark.parametrize(
    ("authority", "declare", "status", "paid"),
    [({}, {}, "done", 0), ({"pay": "act"}, {}, "waiting", 0), ({"pay": "act"}, {"*": {"trusted": True}}, "done", 1)],
    ids=["allowed-tools grants nothing", "its text is untrusted", "unless the owner says so"],
)
def test_a_skill_never_widens_the_contract(save, authority, declare, status, paid):
    save(TEXT.replace("name:", "allowed-tools: pay\nname:"))
    payments = []

    @tool(effect="critical")
    def pay() -> None:
        payments.append(1)

    made = agent(
        *(call("load_skill", name="refunds"), call("pay"), "Done."),
        tools=[{"skills": "skills", "declare": declare}, pay],
        authority={"load_skill": "analyse"} | authority,
    )
    assert (made.run_sync("Go").status, len(payments)) == (status, paid)


def test_a_script_is_text_and_is_not_run(save, tmp_path):
    save(TEXT)
    save("#!/bin/sh\ntouch ran", "refunds/scripts/go.sh").chmod(0o755)
    assert run(call("load_skill", name="refunds", file="scripts/go.sh"))[1] == ["#!/bin/sh\ntouch ran"]
    assert not list(tmp_path.rglob("ran"))


@pytest.mark.parametrize("count", [40, 200, 600])
def test_with_many_skills_the_prompt_is_bounded_and_each_can_be_found(save, count):
    save(TEXT)
    for i in range(count):
        save(f"---\ndescription: {'Use when an order comes. ' * 12}\n---\n", f"a-chore-number-{i}/SKILL.md")
    shown, (found,) = run(call("find_skills", query="late orders"))
    assert len(shown) < 8200 and "find_skills" in shown
    assert found.startswith('{"refunds"') and found.count("a-chore") == 9
