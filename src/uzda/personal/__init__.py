"""Finds personal data in English and Russian text. Each layer is loaded on first need."""

from functools import cache
from importlib.util import find_spec
from typing import NamedTuple

__all__ = ["KINDS", "Span", "find", "find_names", "names_installed", "prepare_names"]

KINDS = ("email", "phone", "card", "iban", "passport", "inn", "snils", "name", "address")


class Span(NamedTuple):
    start: int
    end: int
    kind: str
    key: str
    """The value normalised: it is equal for two spellings of one value."""


def find(text: str) -> list[Span]:
    """Identifiers, and the names and addresses that a JSON key gives away. Sorted, and never overlapping."""
    from uzda.personal.identifiers import identifiers

    return _apart(identifiers(text))


def find_names(text: str) -> list[Span]:
    """People's names and street addresses in prose. It is slow and blocks, and needs the extra `ner`."""
    from uzda.personal.names import names

    return _apart(names(text))


@cache
def names_installed() -> bool:
    return all(map(find_spec, ("natasha", "onnx", "onnxruntime", "tokenizers", "huggingface_hub", "filelock")))


def prepare_names() -> None:
    """Loads the models, after downloading them if need be, or raises a `ModelError`."""
    from uzda.personal.names import prepare

    prepare()


def _apart(spans: list[Span]) -> list[Span]:
    """Of two that overlap, the first grows to cover both, so that no part of either is left in the open."""
    kept: list[Span] = []
    for span in sorted(spans, key=lambda it: (it.start, -it.end)):
        if not kept or kept[-1].end <= span.start:
            kept.append(span)
        elif kept[-1].end < span.end:
            kept[-1] = kept[-1]._replace(end=span.end)
    return kept
