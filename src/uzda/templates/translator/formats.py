"""Each format rewrites a document through a function of its passages, and leaves all else as it was."""

import ast
import json
import re
from collections.abc import Callable

from languages import Language
from rules import MARKDOWN, Passage, has_words

from uzda import ToolError

Translate = Callable[[Passage], str]
Format = Callable[[str, Language, Translate], str]

FRONT_MATTER = re.compile(r"\A---[ \t]*\n.*?\n---[ \t]*$", re.DOTALL | re.MULTILINE)
STRING = r'(?:\s*"(?:[^"\\\n]|\\.)*")+'
ENTRY = re.compile(
    rf"^(?P<head>(?:#.*\n)*(?:msgctxt(?P<context>{STRING})\s*)?msgid(?P<one>{STRING})"
    rf"(?:\s*msgid_plural(?P<many>{STRING}))?)(?:\s*msgstr(?:\[\d\])?(?P<old>{STRING}))+",
    re.MULTILINE,
)


def markdown(text: str, language: Language, translate: Translate) -> str:
    """Headings, paragraphs and cells are passages. Code, HTML blocks and front matter are not."""
    body = FRONT_MATTER.sub(lambda it: "\n" * it[0].count("\n"), text)
    lines = [0, *(it.end() for it in re.finditer("\n", text))]
    parts, end = [], 0
    for token in MARKDOWN.parse(body):
        if token.type != "inline" or not token.map or not has_words(token.content):
            continue
        # The parser gives a passage without the indents and quote marks of its lines, and a cell's | unescaped.
        pattern = r"\s*\n[>\s]*".join(re.escape(it.strip()) for it in token.content.split("\n"))
        if not (found := re.compile(pattern.replace(r"\|", r"\\?\|")).search(text, max(end, lines[token.map[0]]))):
            raise ToolError(f"Line {token.map[0] + 1} cannot be read as Markdown.")
        source = re.sub(r"(?<![ \\]) ?\n[>\s]*", " ", found[0])
        parts += [text[end : found.start()], translate(Passage(source))]
        end = found.end()
    return "".join(parts) + text[end:]


def gettext(text: str, language: Language, translate: Translate) -> str:
    """A comment such as `#. max-length: 20` is a limit. The other `#.` comments and `msgctxt` are the context."""
    rest = ENTRY.sub(lambda it: "\n" * it[0].count("\n"), text)
    for number, line in enumerate(rest.split("\n"), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            raise ToolError(f"Line {number} is not part of a whole gettext entry: {line[:60]}")
    headed = any(is_header(it) for it in ENTRY.finditer(text))

    def entry(found: re.Match[str]) -> str:
        head = re.sub(r"(?m)^#, *fuzzy\n|(?<=^#), *fuzzy\b", "", found["head"])
        if is_header(found):
            return f"{head}\n{header(unquote(found['old']), language)}"
        notes = re.findall(r"(?m)^#\. *(?!.*max-length)(.+)", head)
        context = " ".join([unquote(found["context"]), *notes]).strip()
        limit = re.search(r"(?m)^#.*max-length: *(\d+)", head)

        def say(source: str, hint: str = "") -> str:
            passage = Passage(source, f"{context} {hint}".strip(), int(limit[1]) if limit else None)
            return quote(translate(passage) if has_words(source) else source)

        if not found["many"]:
            return f"{head}\nmsgstr {say(unquote(found['one']))}"
        forms = [say(unquote(found["one" if n == 1 else "many"]), f"Plural form, as for {n}.") for n in language.counts]
        return head + "".join(f"\nmsgstr[{i}] {it}" for i, it in enumerate(forms))

    return ENTRY.sub(entry, text if headed else f'msgid ""\nmsgstr ""\n\n{text}')


def is_header(entry: re.Match[str]) -> bool:
    return not entry["context"] and not unquote(entry["one"])


def header(old: str, language: Language) -> str:
    ours = {
        "Language": language.code,
        "Content-Type": "text/plain; charset=UTF-8",
        "Plural-Forms": f"nplurals={len(language.counts)}; plural=({language.plural});",
    }
    lines = [it for it in old.splitlines() if it.partition(":")[0] not in ours]
    lines += [f"{name}: {it}" for name, it in ours.items()]
    return "\n".join(['msgstr ""', *(quote(f"{it}\n") for it in lines)])


def unquote(strings: str | None) -> str:
    return str(ast.literal_eval(f"({strings})")) if strings else ""


def quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def passages(form: Format, text: str, language: Language) -> list[Passage]:
    found: dict[Passage, str] = {}
    form(text, language, lambda it: found.setdefault(it, it.text))
    return [*found]


FORMATS: dict[str, Format] = {".md": markdown, ".markdown": markdown, ".po": gettext, ".pot": gettext}
