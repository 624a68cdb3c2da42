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
    from uzda.personal.escapes import through_escapes
    from uzda.personal.identifiers import identifiers

    return through_escapes(identifiers, text)


def find_names(text: str) -> list[Span]:
    """People's names and street addresses in prose. It is slow and blocks, and needs the extra `ner`."""
    from uzda.personal.escapes import through_escapes
    from uzda.personal.names import names

    return through_escapes(names, text)


@cache
def names_installed() -> bool:
    return all(map(find_spec, ("natasha", "onnx", "onnxruntime", "tokenizers", "huggingface_hub", "filelock")))


def prepare_names() -> None:
    """Loads the models, after downloading them if need be, or raises a `ModelError`."""
    from uzda.personal.names import prepare

    prepare()
