"""What every translation must meet, whoever wrote it."""

import re
from collections import Counter
from dataclasses import dataclass

from languages import Language
from markdown_it import MarkdownIt
from Stemmer import Stemmer  # type: ignore[import-not-found, unused-ignore]

MARKDOWN = MarkdownIt().enable(["table", "strikethrough"])
POSITIONAL = r"%[-+#0]*\d*(?:\.\d+)?l{0,2}[sdiufxXcegnpr]|\{\}"
NAMED = r"%(?:\(\w+\)|\d+\$)[-+#0]*\d*(?:\.\d+)?l{0,2}[a-z]|%%|\{\{[^{}]*\}\}|\{[^{}\s]+\}"
FIXED = rf"{POSITIONAL}|{NAMED}|`[^`]+`|</?\w[^<>]*>|(?:https?://|\bwww\.)[^\s)]*[\w/]|(?<=\])\[[^\]]*\]|\b[A-Z]+-\d+"


@dataclass(frozen=True)
class Passage:
    text: str
    context: str = ""
    limit: int | None = None


def has_words(text: str) -> bool:
    return bool(re.search(r"[^\W\d_]", re.sub(FIXED, "", text)))


def terms(text: str, glossary: dict[str, str]) -> dict[str, str]:
    return {term: it for term, it in glossary.items() if mentions(text, term, "en")}


def faults(passage: Passage, translation: str, language: Language, glossary: dict[str, str]) -> list[str]:
    if not translation.strip():
        return ["It is empty."]
    found = [
        f'Translate "{term}" as "{it}".'
        for term, it in terms(passage.text, glossary).items()
        if not mentions(translation, it, language.code)
    ]
    if passage.limit and len(translation) > passage.limit:
        found.append(f"It has {len(translation)} characters, and the limit is {passage.limit}.")
    wanted, given = kept(passage.text), kept(translation)
    found += [f"Keep {it} as in the original." for it in wanted - given]
    found += [f"Do not add {it}." for it in given - wanted]
    if wanted == given and re.findall(POSITIONAL, passage.text) != re.findall(POSITIONAL, translation):
        found.append("Keep the placeholders in their order.")
    return found


def mentions(text: str, term: str, language: str) -> bool:
    """By stems, as a term is declined in a sentence."""
    stemmer = Stemmer(language)
    said, wanted = (
        " ".join(stemmer.stemWords(re.findall(r"\w+", re.sub(FIXED, "", it).lower()))) for it in (text, term)
    )
    return f" {wanted} " in f" {said} "


def kept(text: str) -> Counter[str]:
    """Placeholders, numbers and markup. Digits are taken in runs, so that 4.50 may become 4,50."""
    found = Counter(re.findall(rf"{FIXED}|\d+|[|$€₽]", text))
    found += Counter({"a line break": text.count("\n")})
    for block in MARKDOWN.parse(text):
        for token in (block, *(block.children or ())):
            if target := token.attrs.get("href") or token.attrs.get("src"):
                found[f"the link to {target}"] += 1
            elif token.type.startswith("html"):  # FIXED knows only well-formed tags
                found[f"the HTML {token.content.split()[0]}"] += 1
            elif token.markup and token.nesting >= 0 and token.type != "code_inline":
                found[f"the markup {token.markup}"] += 1
    return found
