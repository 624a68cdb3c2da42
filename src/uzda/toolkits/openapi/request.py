"""Writes a call's arguments into a request, so that no value can change where it goes or who sends it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain
from urllib.parse import quote, unquote

from uzda.data import as_text, encode
from uzda.toolkits.openapi.operation import FORM, PLACEHOLDER, Operation, Parameter, spelled
from uzda.types import Args, Json, ToolError

_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|"}


@dataclass(frozen=True)
class Request:
    path: str
    """Percent-encoded."""
    query: list[tuple[str, str]]
    headers: dict[str, str]
    body: bytes | None


def build(operation: Operation, args: Args) -> Request:
    given = [(operation.parameters[name], value) for name, value in args.items()]

    def at(place: str) -> list[tuple[Parameter, Json]]:
        return [(it, value) for it, value in given if it.place == place]

    for name in operation.defaults:
        place = operation.parameters[name].place
        if args[name] is None and (place in ("query", "header") or operation.media == FORM):
            raise ToolError(f"{name} cannot be null, which the server would take for its default.")
    segments = {it.name: _segment(it, value) for it, value in at("path")}
    pieces = PLACEHOLDER.split(operation.path)
    path = "".join(segments[it] if i % 2 else quote(it, safe="/%:@$,;=()'") for i, it in enumerate(pieces))
    # Some servers decode twice, trim a segment, or drop what follows a semicolon.
    routed = "/".join(it.partition(";")[0].strip() for it in unquote(unquote(path)).rstrip("/").split("/"))
    if any(it.fullmatch(routed) or it.fullmatch(unquote(path).rstrip("/")) for it in operation.rivals):
        raise ToolError("With these values, the path is that of another operation.")
    headers = {it.name: _joined(it, value) for it, value in at("header") if value is not None}
    if not all(value.isprintable() and value == value.strip() for value in headers.values()):
        raise ToolError("A header cannot hold line breaks or control characters, or a space at either end.")
    body, fields, whole = None, at("field"), at("body")
    if fields or whole or operation.needs_body:
        headers["Content-Type"] = operation.media
        data = whole[0][1] if whole else {it.name: value for it, value in fields}
        if operation.media != FORM:
            body = encode(data)
        elif not isinstance(data, dict):
            raise ToolError("The body of a form must be an object.")
        else:
            fields = fields or [(Parameter("field", name), value) for name, value in data.items()]
            body = urlencoded(_checked(operation, fields)).encode()
    return Request(path, _checked(operation, at("query")), headers, body)


def urlencoded(pairs: list[tuple[str, str]]) -> str:
    return "&".join(f"{quote(name, safe='')}={quote(value, safe='')}" for name, value in pairs)


def _segment(parameter: Parameter, value: Json) -> str:
    """Encoding is not enough: servers and proxies decode a path, some of them twice, before they route it."""
    text = _joined(parameter, value)
    decoded = unquote(unquote(text))
    dots = not decoded.partition(";")[0].strip(". ")
    if value is None or dots or re.search(r"[/\\?#]", decoded) or not decoded.isprintable():
        raise ToolError(f"{parameter.name} is part of a path. It cannot be empty or only dots, or hold / \\ ? or #.")
    return quote(text, safe=",")


def _checked(operation: Operation, given: list[tuple[Parameter, Json]]) -> list[tuple[str, str]]:
    """An object's keys become names, and must not pass for a credential, or for an argument that rules have judged."""
    pairs, declared = [], {spelled(it.name) for it in operation.parameters.values()}
    for parameter, value in given:
        for name, text in _pairs(parameter, value):
            stem, own = (spelled(re.split(r"[][]", it.lstrip("[]"))[0]) for it in (name, parameter.name))
            if ("query", stem) in operation.reserved or (stem != own and declared & {stem, spelled(name)}):
                raise ToolError(f"{parameter.name} cannot set '{name}'.")
            pairs.append((name, text))
    return pairs


def _pairs(parameter: Parameter, value: Json) -> Iterator[tuple[str, str]]:
    if value is None:
        return
    if parameter.style == "deepObject":
        yield from _nested(parameter.name, value)
    elif parameter.explode and parameter.style != "json" and isinstance(value, dict):
        yield from ((key, _text(it)) for key, it in value.items() if it is not None)
    elif parameter.explode and parameter.style != "json" and isinstance(value, list):
        yield from ((parameter.name, _text(it)) for it in value)
    else:
        yield parameter.name, _joined(parameter, value)


def _nested(name: str, value: Json) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, it in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _nested(f"{name}[{key}]", it)
    elif value is not None:
        yield name, _text(value)


def _joined(parameter: Parameter, value: Json) -> str:
    if parameter.style == "json":
        return encode(value).decode()
    if not isinstance(value, dict | list):
        return _text(value)
    delimiter = _DELIMITERS.get(parameter.style, ",")
    if isinstance(value, dict) and parameter.explode:
        if any("=" in key for key in value):
            raise ToolError(f"A key of {parameter.name} cannot hold '='.")
        value = [f"{key}={_text(it)}" for key, it in value.items()]
    items = [_text(it) for it in (chain(*value.items()) if isinstance(value, dict) else value)]
    if any(delimiter in it or (parameter.place == "header" and it != it.strip()) for it in items):
        raise ToolError(f"An item of {parameter.name} cannot hold '{delimiter}', or be padded in a header.")
    return delimiter.join(items)


def _text(value: Json) -> str:
    return format(value, "f") if isinstance(value, Decimal) else as_text(value)
