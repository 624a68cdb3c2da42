"""Placeholders for personal values, and the way back."""

import re
import threading
from collections import Counter
from collections.abc import Callable, Collection

from uzda.personal import KINDS, Span, find, find_names
from uzda.types import Json

VAULT = "vault"
"""Its key among what a run has worked out."""
_PLACEHOLDER = re.compile(rf"(?:<|&lt;|\b)((?:{'|'.join(KINDS).upper()})\\?_\d+)(?:>|&gt;|\b)")
_UNFINISHED = re.compile(r"(?:(?:<|&lt;|\b(?=[A-Z]))[A-Z]{0,8}(?:\\?_?\d{0,9})(?:&g?t?)?|&l?t?)\Z")
_NUMBERS = re.compile(r"(?<!\d)\d(?:[ ().\u00a0№-]{0,3}\d){6,18}(?!\d)"), re.compile(r"\d{7,}")
_ESCAPE = re.compile(r"%[\dA-Fa-f]{2}|\\|&#?\w+;")
_NOT_DIGIT = re.compile(r"\D")


def spans_in(text: str, kinds: Collection[str] | None, *, names: bool = False) -> list[Span]:
    """What both layers find of `kinds`, in order. They may overlap."""
    spans = sorted(find(text) + find_names(text)) if names else find(text)
    return [it for it in spans if kinds is None or it.kind in kinds]


class Vault:
    """A value that was once known for what it is, by a word beside it perhaps, is hidden wherever it turns up."""

    def __init__(self) -> None:
        self.kinds: set[str] = set()
        self.names = False
        self._lock = threading.RLock()
        self._real: dict[str, str] = {}
        self._by_key: dict[tuple[str, str], str] = {}
        self._by_digits: dict[str, str] = {}
        self._by_words: dict[str, str] = {}
        self._spellings: set[str] = set()
        self._literal: set[str] = set()
        self._counts: Counter[str] = Counter()
        self._fresh: list[list[str]] = []
        self._words: tuple[int, re.Pattern[str] | None] = 0, None

    def widen(self, kinds: Collection[str] | None, *, names: bool) -> None:
        self.kinds, self.names = self.kinds | set(kinds or KINDS), self.names or names

    def take(self, entries: list[list[str]]) -> None:
        for kind, key, spelling in entries:
            if (kind, key) not in self._by_key:
                self._counts[kind] += 1
                label = f"{kind.upper()}_{self._counts[kind]}"
                self._real[label] = key if _ESCAPE.search(spelling) else spelling
                self._by_key[kind, key] = f"<{label}>"
            self._spellings.add(spelling)
            if kind in ("name", "address"):
                self._by_words |= {spelling: self._by_key[kind, key]} if len(spelling) > 2 else {}
            elif kind not in ("email", "iban"):  # those are always known on sight
                self._by_digits[_NOT_DIGIT.sub("", spelling)] = self._by_key[kind, key]

    def fresh(self) -> list[list[str]]:
        """What has been learnt since the last time, to be stored and given to `take` after a restart."""
        with self._lock:
            fresh, self._fresh = self._fresh, []
        return fresh

    def learn(self, text: str) -> list[Span]:
        spans = spans_in(text, self.kinds, names=self.names)
        with self._lock:
            for it in spans:
                if text[it.start : it.end] not in self._spellings or (it.kind, it.key) not in self._by_key:
                    self._fresh.append([it.kind, it.key, text[it.start : it.end]])
                    self.take(self._fresh[-1:])
        return spans

    def places(self, text: str, spans: list[Span] | None = None) -> list[tuple[int, int, str]]:
        """Where values stand in `text`, each with its placeholder. They do not overlap."""
        spans = self.learn(text) if spans is None else spans
        with self._lock:
            self._literal.update(_PLACEHOLDER.findall(text) if "_" in text else ())  # a column named EMAIL_1, say
            found = [(it.start, it.end, self._by_key.get((it.kind, it.key), f"<{it.kind.upper()}>")) for it in spans]
            for pattern in _NUMBERS if self._by_digits else ():
                numbers = ((it, self._by_digits.get(_NOT_DIGIT.sub("", it[0]))) for it in pattern.finditer(text))
                found += [(*it.span(), label) for it, label in numbers if label]
            if self._words[0] != len(self._by_words):
                longest_first = "|".join(map(re.escape, sorted(self._by_words, key=lambda it: -len(it))))
                self._words = len(self._by_words), re.compile(rf"(?:(?<!\w)|(?<=\\[nt]))(?:{longest_first})(?!\w)")
            if words := self._words[1]:
                found += [(*it.span(), self._by_words[it[0]]) for it in words.finditer(text)]
        apart: list[tuple[int, int, str]] = []
        for start, end, label in sorted(found, key=lambda it: (it[0], -it[1])):
            if not apart or end > apart[-1][1]:
                apart.append((max(start, apart[-1][1] if apart else 0), end, label))
        return apart

    def hide(self, text: str, spans: list[Span] | None = None) -> str:
        pieces, at = [], 0
        for start, end, label in self.places(text, spans):
            pieces += [text[at:start], label]
            at = end
        return "".join([*pieces, text[at:]])

    def blank(self, text: str) -> str:
        """For an embedder, which needs no way back: nothing is learnt, and values of one kind look alike."""
        hidden = self.hide(text, spans_in(text, self.kinds, names=self.names))
        return _PLACEHOLDER.sub(lambda it: f"<{it[1].partition('_')[0]}>", hidden)

    def within(self, text: str) -> list[dict[str, str]]:
        """The values in `text` that would not be known again on sight, each under a key by which they will."""
        with self._lock:
            seen = {it.start for it in spans_in(text, self.kinds)}
            found = [(label[1:].partition("_")[0].lower(), a, b) for a, b, label in self.places(text, [])]
        return [{"person" if kind == "name" else kind: text[a:b]} for kind, a, b in found if a not in seen]

    def restore(self, value: Json) -> Json:
        if isinstance(value, dict):
            return {self.restore(key): self.restore(it) for key, it in value.items()}
        if isinstance(value, list):
            return [self.restore(it) for it in value]
        if not isinstance(value, str):
            return value
        return _PLACEHOLDER.sub(
            lambda it: it[0] if it[0] in self._literal else self._real.get(it[1].replace("\\", ""), it[0]), value
        )


class Restorer:
    """Restores a stream, holding back only what may be the start of a placeholder."""

    def __init__(self, vault: Vault, emit: Callable[[str | None], None]) -> None:
        self.vault, self.emit, self.held = vault, emit, ""

    def take(self, piece: str | None) -> None:
        if piece is None:
            self.held = ""
            return self.emit(None)
        text = self.held + piece
        start = _UNFINISHED.search(text, max(len(text) - 30, 0))
        cut = start.start() if start else len(text)
        self.held = text[cut:]
        if cut:
            self.emit(self.vault.restore(text[:cut]))

    def end(self) -> None:
        if self.held:
            self.emit(self.vault.restore(self.held))
