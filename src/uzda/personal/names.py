"""People's names, by one NER model for each language."""

import re
import threading
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

from uzda.personal import Span, names_installed
from uzda.personal.addresses import addresses
from uzda.personal.escapes import wording
from uzda.types import ModelError

if TYPE_CHECKING:
    from uzda.models.encoders.tagger import Tagger

ENGLISH = "dslim/bert-base-NER"

_WINDOW, _OVERLAP = 1200, 100
_CYRILLIC = re.compile(r"[А-яЁё]{2}")
_CAPITAL = re.compile(r"[A-ZÀ-Þ][^\W\d_]")
_WORD = re.compile(r"[^\W\d_]+|\d+|\S")
_LATIN = re.compile(r"[A-Za-zÀ-ɏ]+")
_JOINS = re.compile(r"[ '’-]?|(?<=[A-ZА-ЯЁ])\. ?")  # a full stop joins only an initial
# Both models learnt from the news, where names have capitals. In a chat they often have none.
_INTRODUCED = re.compile(
    r"\b(?:my name is|my name's|меня зовут|моя фамилия|фио:?) ((?!not |не )[^\W\d_]{2,30}"
    r"(?: (?!(?:and|but|from|my|the|can|please|мой|моя|мне|хочу|заказ)\b)[^\W\d_]{3,30}){0,2}(?=[,.!\n]|\Z| and | и )"
    r"|(?!not |не )[^\W\d_]{2,30})",
    re.I,
)
_ADDRESSED = re.compile(r"""(?:^|[,"!\n]) ?([А-ЯЁ][а-яё]{2,20})(?=[,.!?"\n]|\Z)""")  # nor do the news greet anyone
_loading = threading.Lock()


def prepare() -> tuple["Tagger", Any, frozenset[str]]:
    if not names_installed():
        raise ModelError('Finding names needs an extra. Run `pip install "uzda[ner]"`.')
    with _loading:
        return _models()


@cache
def _models() -> tuple["Tagger", Any, frozenset[str]]:
    try:
        from natasha import NewsEmbedding, NewsNERTagger, data

        russian, given = NewsNERTagger(NewsEmbedding()), frozenset(data.load_dict(data.FIRST))
    except Exception as error:
        raise ModelError(f"Cannot load the model for Russian names: {error}. Reinstall natasha.") from error
    from uzda.models.encoders.tagger import Tagger

    return Tagger(ENGLISH), russian, given


def names(text: str) -> list[Span]:
    english, russian, given = prepare()
    places = [it.span(1) for it in _INTRODUCED.finditer(text)]
    places += [it.span(1) for it in _ADDRESSED.finditer(text) if wording(it[1]) in given]
    for at, window in _windows(text):
        if _CYRILLIC.search(window):
            # The model takes a name to run on across lines and cells, and knows no word in capitals.
            plain = re.sub(r"[А-ЯЁ]{4,}", lambda it: it[0].capitalize(), re.sub(r"[\n\t|]", ";", window))
            found = [(it.start, it.stop) for it in russian(plain).spans if it.type == "PER"]
            places += [(at + start, at + end) for start, end in found if _CYRILLIC.search(window, start, end)]
        if _CAPITAL.search(window):
            places += [(at + start, at + end) for start, end in _english(english, window)]
    return [*addresses(text), *(Span(a, b, "name", wording(text[a:b])) for a, b in _joined(text, places))]


def _joined(text: str, places: list[tuple[int, int]]) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for start, end in sorted(places):
        if joined and (start < joined[-1][1] or _JOINS.fullmatch(text, joined[-1][1], start)):
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined


def _windows(text: str) -> Iterator[tuple[int, str]]:
    """They overlap, so that a name which one of them cuts is whole in the next."""
    start = 0
    while start + _WINDOW < len(text):
        end = max(text.rfind(" ", start, start + _WINDOW), start + _WINDOW - _OVERLAP)
        yield start, text[start:end]
        start = text.find(" ", end - _OVERLAP, end - _OVERLAP // 2) + 1 or end - _OVERLAP
    yield start, text[start:]


def _english(tagger: "Tagger", text: str) -> Iterator[tuple[int, int]]:
    words = [it for it in _WORD.finditer(text) if not _CYRILLIC.match(it[0])]
    labels = tagger.tag([it[0].capitalize() if it[0].isupper() and len(it[0]) > 3 else it[0] for it in words])
    return (it.span() for it, tag in zip(words, labels, strict=True) if tag.endswith("PER") and _LATIN.match(it[0]))
