"""The languages to translate into. Add yours here."""

from typing import NamedTuple

from uzda import ToolError


class Language(NamedTuple):
    code: str
    name: str
    native: str
    customs: str
    plural: str = "n != 1"
    counts: tuple[int, ...] = (1, 2)  # a number for each plural form, in gettext's order


LANGUAGES = (
    Language("en", "English", "english", "Use plain words."),
    Language("de", "German", "deutsch", 'Address the reader as "Sie".'),
    Language("es", "Spanish", "español", 'Address the reader as "usted".'),
    Language(
        "ru",
        "Russian",
        "русский",
        "Address the reader as «вы».",
        "n%10==1 && n%100!=11 ? 0 : n%10>=2 && n%10<=4 && (n%100<12 || n%100>14) ? 1 : 2",
        (21, 2, 5),
    ),
)


def named(word: str) -> Language:
    for it in LANGUAGES:
        if word.strip().lower() in (it.code, it.name.lower(), it.native):
            return it
    raise ToolError(f"The language is one of {', '.join(it.name for it in LANGUAGES)}, not '{word}'.")
