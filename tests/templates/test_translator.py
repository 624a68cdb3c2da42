import gettext
import re
import shutil
import subprocess

import pytest
from support import uzda

from uzda import Agent
from uzda.testing import ScriptedModel, call

WORDS = {"Add to cart": "В корзину", "Hello": "Привет", "lamps": "ламп", "cart": "корзина"}
MARKDOWN = """---
title: Hello
---
Hello
=====

> 1. Hello, `Hello`
>    and **cart**
> 2. [Hello](https://shop.example/Hello)

| Hello | 12 |
| --- | --- |
| a \\| Hello | Hello |

```
Hello
```
"""


def word_for_word(prompt):
    text = re.search(r"^original: (.*)", prompt.messages[-1].text, re.MULTILINE)[1]
    for word, translation in WORDS.items():
        text = re.sub(rf"(?<![`/]){word}", translation, text)
    return call("finish", Russian=text)


@pytest.fixture
def folder(tmp_path):
    assert uzda("new", "translator", tmp_path / "translator").returncode == 0
    return tmp_path / "translator"


async def translated(folder, name, model=None):
    agent = Agent.load(folder / "agent.yaml", model=model or ScriptedModel(word_for_word, repeat=True))
    (request,) = (await agent.run(f"ru: {name}")).requests
    assert request.kind == "approval", request.why
    saved = await agent.approve(request.id, by="e-1", roles=["editor"])
    return folder / saved.output.removeprefix("Saved ").removesuffix(".")


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
async def test_only_the_prose_of_markdown_changes(folder, encoding, newline):
    (folder / "source/page.md").write_text(MARKDOWN, encoding, newline=newline)
    assert (await translated(folder, "page.md")).read_text() == (
        "---\ntitle: Hello\n---\nПривет\n=====\n\n"
        "> 1. Привет, `Hello` and **корзина**\n> 2. [Привет](https://shop.example/Hello)\n\n"
        "| Привет | 12 |\n| --- | --- |\n| a \\| Привет | Привет |\n\n```\nHello\n```\n"
    )


@pytest.mark.skipif(not shutil.which("msgfmt"), reason="needs GNU gettext")
async def test_gettext_itself_accepts_the_catalogue(folder):
    with (folder / "source/shop.pot").open("a") as file:
        file.write('\n#, fuzzy, c-format\nmsgid ""\n"Hello, "\n"\\"%s\\"\\n"\nmsgstr "old"\n')
    subprocess.run(["msgfmt", "--check", await translated(folder, "shop.pot"), "-o", folder / "ru.mo"], check=True)
    with (folder / "ru.mo").open("rb") as file:
        russian = gettext.GNUTranslations(file)
    assert russian.pgettext("button", "Add to cart") == "В корзину"
    assert russian.ngettext("%d lamp", "%d lamps", 5) == "%d ламп"
    assert russian.gettext('Hello, "%s"\n') == 'Привет, "%s"\n'


async def test_what_was_approved_is_not_translated_again(folder):
    first = (await translated(folder, "shop.pot")).read_text()
    assert (await translated(folder, "shop.pot", ScriptedModel())).read_text() == first


async def test_a_broken_catalogue_is_named_by_its_line(folder):
    (folder / "source/bad.po").write_text('msgid "One"\nmsgstr ""\n\nmsgid "Two\nmsgstr ""\n')
    result = await Agent.load(folder / "agent.yaml", model=ScriptedModel()).run("ru: bad.po")
    assert "Line 4 is not part of a whole gettext entry" in result.requests[0].why
