"""When two memories say the same thing. Embeddings cannot tell: "likes tea" is very near "does not like tea"."""

import re

from uzda.knowledge.words import fold

_TOKEN = re.compile(r"\w+|[-+#$€£₽%<>=](?!\s)|(?<=\w)[+#%]")
_NOT = re.compile(r"\b(?:can['’]?t|cannot|won['’]t)\b|n['’]t\b|\bno longer\b|\bбольше не\b", re.IGNORECASE)
_SPELT = {"ca": " can not", "wo": " will not"}
_NEGATIONS = frozenset(["not", "no", "never", "не", "нет", "никогда"])
_FILLING = "the a an is are am do does really very much also still now anymore s очень также тоже теперь"
_FILLERS = frozenset(_FILLING.split())
_SUBJECTS = ("user", "customer", "i", "my", "пользователь", "клиент", "я")


def gist(text: str) -> tuple[str, str]:
    """The words that matter, in their order: without the negations, and with them."""
    text = _NOT.sub(lambda it: _SPELT.get(it[0][:2].lower(), " not"), fold(text))
    words: list[str] = []
    for number, word in enumerate(_TOKEN.findall(text)):
        low, name = word.lower(), number > 0 and word[0].isupper()  # plan A is no filler
        if low in _NEGATIONS:
            words.append("¬")
        elif (low not in _FILLERS or (name and len(word) == 1)) and (words or low not in _SUBJECTS):
            words.append(low if name else low.removesuffix("s"))  # a stem would lose the tense
    return " ".join(word for word in words if word != "¬") or text, " ".join(words)
