"""A cased BERT that labels each word, run in this process by ONNX Runtime."""

import json
from collections.abc import Sequence

import numpy as np

from uzda.models.encoders.runner import built, session_of
from uzda.types import ModelError

_LONGEST = 40
"""Longer words are hashes and the like, and not worth their tokens."""


class Tagger:
    """Making one blocks, and downloads the model if need be. Threads can share it."""

    def __init__(self, name: str) -> None:
        folder = built(name)
        try:
            self._words, self._places = np.load(folder / "words.npy", "r"), np.load(folder / "places.npy")[0]
            self._ids = {it: id for id, it in enumerate((folder / "vocab.txt").read_text("utf-8").split("\n"))}
            self._labels: dict[str, str] = json.loads((folder / "config.json").read_bytes())["id2label"]
            self._session = session_of(folder)
        except Exception as error:
            raise ModelError(f"Cannot load {name}: {error}. Delete {folder} to have it made anew.") from error

    def tag(self, words: Sequence[str]) -> list[str]:
        """A word's label is its first piece's, as in training."""
        labels: list[str] = []
        while len(labels) < len(words):
            ids, firsts = [self._ids["[CLS]"]], []
            for word in words[len(labels) :]:
                if len(ids) + len(pieces := self._pieces(word)) >= len(self._places):
                    break
                firsts.append(len(ids))
                ids += pieces
            ids.append(self._ids["[SEP]"])
            scores = self._session.run(None, {"embedded": (self._words[ids] + self._places[: len(ids)])[None]})[0]
            labels += [self._labels[str(it)] for it in scores[0, firsts].argmax(axis=1)]
        return labels

    def _pieces(self, word: str) -> list[int]:
        """WordPiece. The `tokenizers` package does not say which word a token came from."""
        pieces: list[int] = []
        while word:
            lead = "##" if pieces else ""
            size = next((n for n in range(min(len(word), _LONGEST), 0, -1) if lead + word[:n] in self._ids), 0)
            if not size or len(word) > _LONGEST:
                return [self._ids["[UNK]"]]
            pieces.append(self._ids[lead + word[:size]])
            word = word[size:]
        return pieces
