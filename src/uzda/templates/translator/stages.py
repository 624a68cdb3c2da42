"""The workflow. Each passage is drafted, adapted, polished and validated; the model only ever words it."""

import re
from functools import partial

from formats import markdown, passages
from languages import LANGUAGES, Language, named
from rules import Passage, faults, kept, terms

from uzda import Steps, ToolError

USAGE = f'Write "Russian: guide.md" or "German: any text". I know {", ".join(it.name for it in LANGUAGES)}.'
FILE = re.compile(r"[\w./-]+\.[a-z]{2,8}|.*\.(?:md|pot?)", re.IGNORECASE)
DRAFT = "Translate the whole original into {name}."
REVISIONS = (
    "Adapt the translation for {name} readers: replace idioms that were translated word for word. {customs}",
    "Polish the {name} translation: correct its grammar and spelling, and keep its meaning.",
)
REPAIRS = 2


async def translate(steps: Steps) -> str:
    word, _, what = (it.strip() for it in steps.text.partition(":"))
    try:
        language = named(word)
    except ToolError:
        return USAGE
    if not what:
        return USAGE
    each = partial(passage, language=language, glossary=await steps.call("read_glossary", language=language.code))
    if not FILE.fullmatch(what):
        found = passages(markdown, what, language)
        return markdown(what, language, dict(zip(found, await steps.map(each, found), strict=True)).__getitem__)

    found = [Passage(**it) for it in await steps.call("read_file", file=what, language=language.code)]
    pairs = [
        {"source": it.text, "context": it.context, "translation": translation}
        for it, translation in zip(found, await steps.map(each, found), strict=True)
    ]
    saved = await steps.call("save", file=what, language=language.code, translations=pairs)
    return f"Saved {saved}." if saved else "Nothing was saved, as this is a dry run."


async def passage(steps: Steps, it: Passage, *, language: Language, glossary: dict[str, str]) -> str:
    check = partial(faults, it, language=language, glossary=glossary)
    known: str | None = await steps.call("look_up", text=it.text, context=it.context, language=language.code)
    if known and not check(known):
        return known

    brief = {"context": it.context, "glossary": terms(it.text, glossary), "keep": [*kept(it.text)]}
    limit = f" Use at most {it.limit} characters." if it.limit else ""

    async def write(order: str, **draft: str) -> str:
        data = {name: value for name, value in (brief | draft).items() if value}
        prompt = f"{order}{limit}\n\noriginal: {it.text}"  # last, as a small model may translate whatever it read last
        said = await steps.think(prompt, data=data, output={language.name: "string"}, alone=True)
        return it.text.replace(it.text.strip(), said[language.name].strip())  # with the original's outer spaces

    best = await write(DRAFT.format(name=language.name))
    for order in REVISIONS:
        revised = await write(order.format(**language._asdict()), translation=best)
        best = min(revised, best, key=lambda text: len(check(text)))  # a revision may not break more rules
    for _ in range(REPAIRS):
        if broken := check(best):
            best = await write(f"Correct the {language.name} translation. {' '.join(broken)}", translation=best)
    while broken := check(best):
        answer = await steps.hand_over(f"Translate into {language.name}: {it.text}\nSo far: {best}\n{' '.join(broken)}")
        best = it.text.replace(it.text.strip(), answer.strip())
    return best
