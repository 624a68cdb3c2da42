"""Finding many phrases in one pass, whatever their letter case, punctuation and look-alike letters.

A phrase is slots with spaces between them. A slot is a number (skip up to that many words) or words joined by `|`.
In a word, `_` is a gap, a final `*` is any ending and a final `~` forgives typos; `[ab]`, `(a|b)`, `?` and `+` are
as in a regular expression. The words of the first slot begin with a plain letter.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import groupby

from uzda.guards.signs.sign import Sign

_ALIKE = str.maketrans("авеёкмнорстухіјѕ0134$", "abeekmhopctyxijsoieas")
_GREEK = dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΥΧαεικνορτυχıɡԁһ", "abezhikmnoptyxaeikvoptuxigdh", strict=True))
_ODD = r"[À-ɡΑ-ωһԁⒶ-ⓩ！-ｚ\U0001d400-\U0001d7ff]"
_BYTES = "".join(
    c if c.isalnum() else " " for c in bytes(range(256)).decode("cp1251", "replace").lower().translate(_ALIKE)
)
_TABLE = _BYTES.encode("cp1251")
_NO_PHRASE = r"\w\w[.!?]\s|^[\d$]+\w?\b|^\w\d+\b"  # two sentences, or a number that only folds into a word


@cache  # of single letters, and _ODD has few
def _plain(letter: str) -> str:
    base = unicodedata.normalize("NFKD", letter)[0]
    return _GREEK.get(base, base)


def skeleton(text: str) -> bytes:
    """A space, a byte for each character, and a space. Bytes fold many times faster than a str, and keep offsets."""
    try:
        raw = text.encode("cp1251")
    except UnicodeEncodeError:
        raw = re.sub(_ODD, lambda match: _plain(match[0]), text).encode("cp1251", "replace")
    if b"\\" in raw:  # tool results are often JSON
        raw = raw.replace(b"\\n", b"  ").replace(b"\\t", b"  ").replace(b"\\r", b"  ")
    return b" %b " % raw.translate(_TABLE)


def _atoms(word: str) -> list[str]:
    if word.endswith("~"):  # the first and last letters stay; between them any order, and one stranger
        inner, size = f"[{word[1:-2]}]*", len(word) - 2
        return [word[0], f"(?=[^ ]{{{size - 1},{size + 1}}} ){inner}[^ ]?{inner}{word[-2]} "]
    atoms = re.findall(r"(?:\(.*?\)|\[.*?\]|.)[?+]?", word)
    atoms = [atom.replace("(", "(?:").replace("*", "[^ ]*+") for atom in atoms]
    return [atom.replace("_?", " *+").replace("_", " ++") for atom in atoms] + [" "]


def _trie(words: list[list[str]]) -> str:
    """`re` tries alternatives one by one, so those that begin alike must share their beginning."""
    if len(words) == 1:
        return "".join(words[0])
    groups = groupby(sorted(words), lambda word: word[:1])
    branches = [head[0] + _trie([word[1:] for word in group]) if head else "" for head, group in groups]
    return branches[0] if len(branches) == 1 else f"(?:{'|'.join(branches)})"


def _words(slot: str) -> list[str]:
    return re.findall(r"(?:\(.*?\)|[^|])+", slot.translate(_ALIKE))


def _pattern(slots: list[str]) -> bytes:
    parts = (f"(?:[^ ]++ ++){{0,{it}}}?" if it.isdigit() else _trie([*map(_atoms, _words(it))]) for it in slots)
    return " *+".join(parts).encode("cp1251")


class Phrases:
    """Rules are {(why, sure): a phrase on each line}. They are compiled when first needed, to keep imports fast."""

    def __init__(self, rules: dict[tuple[str, bool], str]) -> None:
        self._rules = [(line.split(), *kind) for kind, lines in rules.items() for line in lines.strip().splitlines()]

    @cached_property
    def _openings(self) -> re.Pattern[bytes]:
        """The one scan of the whole text: for the places where some phrase may begin."""
        return re.compile(b" (?=[^ ])(?=%b)" % _pattern(["|".join(slots[0] for slots, _, _ in self._rules)]))

    @cached_property
    def _by_letter(self) -> dict[int, list[tuple[re.Pattern[bytes], str, bool]]]:
        index: dict[int, list[tuple[re.Pattern[bytes], str, bool]]] = {}
        for slots, why, sure in self._rules:
            pattern = re.compile(_pattern(slots))
            for letter in {word.encode("cp1251")[0] for word in _words(slots[0])}:
                index.setdefault(letter, []).append((pattern, why, sure))
        return index

    def find(self, text: str) -> Iterator[Sign]:
        plain = skeleton(text)
        for opening in self._openings.finditer(plain):
            start = opening.start()
            for pattern, why, sure in self._by_letter[plain[start + 1]]:
                match = pattern.match(plain, start + 1)
                if match and not re.search(_NO_PHRASE, text[start : match.end() - 2]):
                    yield Sign(start, match.end() - 2, why, sure)
