"""Words as keyword search sees them: stemmed, in English and Russian."""

import re
import threading
import unicodedata
from functools import lru_cache

import Stemmer

_WORD = re.compile(r"[^\W_]+")
_HUMP = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")  # getHTTPStatus is three words
_STEMMERS = Stemmer.Stemmer("russian", 0), Stemmer.Stemmer("english", 0)
_stemming = threading.Lock()
MAX_TERMS = 64

_COMMON = """
a an the is are was were be been being am do does did has have had will would can could should of in on at to for
from by with about as and or but if so not no it its this that these those there any some what which who whom when
where why how i you he she we they me him her us them my your his our their s t please
и в во не что он на я с со как а то все она так его но да ты к у же вы за бы по ее мне было вот от меня о об из ему
когда ну ли если или ни быть был была были до вас вам там себя ей они тут где есть для мы тебя их чем чтобы кто этот
это эта эти того какой какая какое какие каков при про нас нам мой моя мое мои ваш ваша ваше ваши можно пожалуйста
"""
COMMON = frozenset(_COMMON.split())


def fold(text: str) -> str:
    """One spelling for ligatures, for letters typed with a separate accent, and for ё."""
    return text if text.isascii() else unicodedata.normalize("NFKC", text).replace("ё", "е").replace("Ё", "Е")


def stem(word: str) -> str:
    with _stemming:
        return str(_STEMMERS[word.isascii()].stemWord(word.lower()))


@lru_cache(200_000)
def _stems(word: str) -> str:
    parts = _HUMP.findall(word) if word.isascii() else ()
    return " ".join(map(stem, [word, *parts] if len(parts) > 1 else [word]))


def stemmed(text: str) -> str:
    return " ".join(map(_stems, _WORD.findall(fold(text))))


def terms(query: str) -> list[str]:
    """The stems that say what `query` is about. They are letters and digits only, and so never query syntax."""
    words = (word for word in _WORD.findall(fold(query)) if word.lower() not in COMMON or word in ("IT", "US"))
    return list(dict.fromkeys(part for word in words for part in _stems(word).split()))[:MAX_TERMS]
