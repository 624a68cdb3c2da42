"""Finds a table in a file by the columns that are asked for, and makes a typed row of each of its lines."""

import csv
import re
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from decimal import Decimal
from difflib import get_close_matches
from enum import Enum
from io import StringIO
from itertools import islice
from typing import Any, Literal, NamedTuple, TypeVar, get_args, get_origin

from pydantic import AliasChoices, BaseModel, ValidationError
from pydantic.fields import FieldInfo

from uzda.data import explain
from uzda.knowledge.formats import Unreadable
from uzda.knowledge.words import fold
from uzda.reading.cells import Spelling, currency, truth
from uzda.reading.totals import Line, label_of, without_totals

Row = TypeVar("Row", bound=BaseModel)
_BROKEN = "\0"
_TOP = 50  # lines in which the header is looked for
_BLANK = {"", "-", "—", "–", "n/a", "na", "null", "nan", "#n/a"}


class Cut(NamedTuple):
    """One way to see a file as numbered lines of cells. `point` is whether `1.234` there is surely a fraction."""

    lines: Iterator[tuple[int, list[str]]]
    point: bool


def cuts(text: str) -> Iterator[Cut]:
    def lines(delimiter: str) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
        while True:
            first = reader.line_num + 1
            try:
                yield first, next(reader)
            except StopIteration:
                return
            except csv.Error:
                yield first, [_BROKEN]

    return (Cut(lines(it), it == ",") for it in ",;\t|")


def sheets(data: bytes) -> Iterator[Cut]:
    try:
        from uzda.knowledge.formats import excel

        return iter(
            [Cut(iter([*excel.rows(it)]), True) for it in excel.book(data).worksheets if it.sheet_state == "visible"]
        )
    except ImportError:
        raise Unreadable('Reading Excel files needs an extra. Run `pip install "uzda[knowledge]"`.') from None
    except Unreadable:
        raise
    except Exception:  # on a damaged file, a parser may raise anything
        raise Unreadable("The file is corrupt, or is not really an Excel file. Save or export it again.") from None


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", fold(name).casefold())


def _names(name: str, field: FieldInfo) -> list[str]:
    alias = field.validation_alias
    given = alias.choices if isinstance(alias, AliasChoices) else [alias]
    return [*(it for it in given if isinstance(it, str)), name]


def _header(ways: Iterable[Cut], row: type[BaseModel]) -> tuple[Cut, list[str], dict[str, int]]:
    """The first line that names every field that has no default. Of a field's names, the first that is there counts."""
    names = {name: _names(name, field) for name, field in row.model_fields.items()}
    needed = {name for name, field in row.model_fields.items() if field.is_required()}
    best: tuple[Cut, list[str], dict[str, int]] | None = None
    nearest: set[str] = set()
    for cut in ways:
        for number, cells in islice(cut.lines, _TOP):
            keys = [*map(_key, cells)]
            found = {
                name: next((keys.index(it) for it in map(_key, them) if it in keys), -1) for name, them in names.items()
            }
            found = {name: at for name, at in found.items() if at >= 0}
            nearest = max(nearest, needed & found.keys(), key=len)
            if found and needed <= found.keys():
                if twice := [cells[at] for at in found.values() if keys.count(keys[at]) > 1]:
                    raise Unreadable(f"Line {number} has two columns called '{twice[0]}'. Rename one.")
                best = (cut, cells, found) if not best or len(found) > len(best[2]) else best
                break
    if not best:
        lacking = "; ".join(
            " or ".join(dict.fromkeys(names[it])) for it in names if it in (needed or names.keys()) - nearest
        )
        raise Unreadable(f"No line at its top names all the columns. Add: {lacking}.")
    spare = {_key(it): it for at, it in enumerate(best[1]) if at not in best[2].values()}
    for name in names.keys() - best[2].keys():  # or its default would stand in for a column that is only misspelt
        for wanted in map(_key, names[name]):
            if near := get_close_matches(wanted, spare, 1, 0.85) or [
                it for it in spare if len(wanted) > 5 and it.startswith(wanted)
            ]:
                raise Unreadable(f"Is the column '{spare[near[0]]}' meant as '{names[name][0]}'? Rename it.")
    return best


def _kinds(annotation: Any) -> list[Any]:
    """The types that a field may have, and the values of a choice."""
    if get_origin(annotation) is Literal:
        return [*get_args(annotation)]
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        return [it.value for it in annotation]
    return [it for part in get_args(annotation) for it in _kinds(part)] or [annotation]


def _lines(cut: Cut, header: list[str], places: dict[str, int]) -> Iterator[Line]:
    for number, cells in cut.lines:
        if cells == [_BROKEN]:
            raise Unreadable(f"Line {number} has a quote that is misplaced or not closed.")
        if any(it.strip() for it in cells[len(header) :]):
            raise Unreadable(f"Line {number} has more cells than the header. Put a value with a separator in quotes.")
        if cells != header and any(cells := [it.replace("\xa0", " ").strip() for it in cells]):
            named = {name: cells[at] if at < len(cells) else "" for name, at in places.items()}
            yield Line(number, named, *label_of(cells, named.values()))


def read(ways: Iterable[Cut], row: type[Row], spelling: Spelling) -> list[Row]:
    cut, header, places = _header(ways, row)
    lines = [*_lines(cut, header, places)]
    kinds = {name: _kinds(row.model_fields[name].annotation) for name in places}

    def of(*types: type) -> list[str]:
        return [name for name in places if str not in kinds[name] and any(it in kinds[name] for it in types)]

    numbers, dates = of(int, float, Decimal), of(date, datetime)
    spelling = spelling.shown_by(
        [it.cells[name] for it in lines for name in numbers],
        [it.cells[name] for it in lines for name in dates],
        cut.point,
    )
    if numbers and any(it.label for it in lines):
        lines = [*without_totals(lines, numbers, spelling)]

    for name in numbers:
        if len(signs := {currency(it) for it in {line.cells[name] for line in lines}} - {None}) > 1:
            raise Unreadable(f"The column {header[places[name]]} mixes {' and '.join(sorted(map(str, signs)))}.")

    def value(name: str, text: str) -> object:
        if name in numbers:
            return spelling.number(text, whole=Decimal not in kinds[name] and float not in kinds[name])
        if name in dates:
            return spelling.moment(text) if datetime in kinds[name] else spelling.moment(text).date()
        if bool in kinds[name] and str not in kinds[name]:
            return truth(text)
        if re.fullmatch(r"\d[.,]\d+[eE]\+\d\d", text):
            raise ValueError("has lost digits in a spreadsheet. Format the column as text, and type it again")
        return next((it for it in kinds[name] if isinstance(it, str) and it.casefold() == text.casefold()), text)

    rows = []
    for number, cells_by_name, *_ in lines:
        values: dict[str, object] = {}
        for name, text in cells_by_name.items():
            if text.startswith('="') and text.endswith('"'):  # how a CSV keeps zeros from a spreadsheet
                text = text[2:-1]
            try:
                if text and (name not in (*numbers, *dates) or text.lower() not in _BLANK):
                    values[name] = value(name, text)
                elif row.model_fields[name].is_required():
                    if type(None) not in kinds[name]:
                        raise ValueError("is no value. Fill it in, or delete the line if it is a note")
                    values[name] = None
            except ValueError as error:
                raise Unreadable(f"Line {number}, {header[places[name]].strip()}: {text[:60]!r} {error}.") from None
        try:
            rows.append(row.model_validate(values, by_name=True, by_alias=False))
        except ValidationError as error:
            raise Unreadable(f"Line {number}: {explain(error)}.") from None
    return rows
