"""Numbers, dates and yes or no, as English and Russian spreadsheets write them."""

import re
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal
from typing import NamedTuple, Self

_NOISE = re.compile(r"[\s'’$€£¥₽]|\b(?:USD|EUR|GBP|RUB)\b|(?<![а-я])(?:руб|р)\b\.?", re.I)
_NUMBER = {
    mark: re.compile(
        rf"(\d+|[1-9]\d{{,2}}(?:\{other}\d{{2,3}})*\{other}\d{{3}})?(?:\{mark}(\d*))?([eE][-+]?\d{{1,3}})?", re.ASCII
    )
    for mark, other in (".,", ",.")
}
_TIME = re.compile(r"(?:T|,?\s+)(\d{1,2})(:\d\d(?::\d\d(?:\.\d+)?)?)\s*([AP]M)?\s*(Z|UTC|[-+]\d\d:?\d\d)?$", re.I)
_NUMERIC = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2(\d{4}|\d\d)", re.ASCII)
_MONTHS = "jan|янв feb|фев mar|мар apr|апр may|ма[йя] jun|июн jul|июл aug|авг sep|сен oct|окт nov|ноя dec|дек"
_TRUTHS = dict.fromkeys(("yes", "y", "true", "1", "да", "истина"), True)
_TRUTHS |= dict.fromkeys(("no", "n", "false", "0", "нет", "ложь"), False)


def truth(text: str) -> bool:
    if text.casefold() not in _TRUTHS:
        raise ValueError("is neither yes nor no")
    return _TRUTHS[text.casefold()]


def _numbers(text: str) -> dict[str, Decimal]:
    """What it would be under each decimal mark."""
    if re.search(r"\d[\s'’]+(?!\d{3}(?!\d))\d", text):  # a space may only stand between thousands
        return {}
    bare = _NOISE.sub("", text).replace("−", "-").replace("–", "-")
    parts = re.fullmatch(r"\((.*)\)|-(.*)|(.*)-|\+?(.*)", bare.removesuffix("%"))
    assert parts and parts.lastindex
    found = {}
    for mark, pattern in _NUMBER.items():
        if (it := pattern.fullmatch(parts[parts.lastindex])) and (it[1] or it[2]):
            number = Decimal(
                f"{'-' * (parts.lastindex < 4)}{re.sub('[.,]', '', it[1] or '0')}.{it[2] or ''}{it[3] or ''}"
            )
            found[mark] = number.scaleb(-2) if bare.endswith("%") else number
    return found


def currency(text: str) -> str | None:
    found = re.search(r"[$€£¥₽]|USD|EUR|GBP|RUB|Р", text.upper())
    return found and {"USD": "$", "EUR": "€", "GBP": "£", "RUB": "₽", "Р": "₽"}.get(found[0], found[0])


def _order(text: str) -> bool | None:
    """Whether this date can only have its day first, or only its month."""
    if (it := _NUMERIC.fullmatch(_TIME.sub("", text))) and max(int(it[1]), int(it[3])) > 12:
        return int(it[1]) > 12
    return None


class Spelling(NamedTuple):
    decimal: str | None
    day_first: bool | None

    def shown_by(self, numbers: list[str], dates: list[str], point: bool) -> Self:
        """With what the file's own values settle. Where they disagree with each other, they settle nothing."""
        marks = {next(iter(found)) for it in {*numbers} if len(found := _numbers(it)) == 1}
        if not marks and point and not any("," in it for it in numbers):
            marks = {"."}
        orders = {_order(it) for it in {*dates}} - {None}
        day_first = orders.pop() if self.day_first is None and len(orders) == 1 else self.day_first
        return self._replace(decimal=self.decimal or (marks.pop() if len(marks) == 1 else None), day_first=day_first)

    def number(self, text: str, *, whole: bool) -> Decimal:
        found = _numbers(text)
        values = {found[self.decimal]} if self.decimal in found else set() if self.decimal else {*found.values()}
        if whole and len(values) > 1 and len(exact := {it for it in values if it == it.to_integral_value()}) == 1:
            values = exact
        if len(values) > 1:
            raise ValueError(
                f"may be {' or '.join(map(str, sorted(values)))}. Write it another way, or state `decimal`"
            )
        if not values:
            raise ValueError("is not a number")
        return values.pop()

    def moment(self, text: str) -> datetime:
        clock = _TIME.search(text)
        year, month, day = self._day(_TIME.sub("", text).lower())
        with suppress(ValueError):
            if not clock:
                return datetime(year, month, day)
            hour = int(clock[1]) % 12 + 12 * (clock[3].upper() == "PM") if clock[3] else int(clock[1])
            zone = (clock[4] or "").upper().replace("UTC", "Z")
            return datetime.combine(datetime(year, month, day), time.fromisoformat(f"{hour:02}{clock[2]}{zone}"))
        raise ValueError("is not a date")

    def _day(self, text: str) -> tuple[int, int, int]:
        if it := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)|(\d{4})(\d\d)(\d\d)", text):
            year, month, day = (int(part) for part in it.groups() if part)
            return year, month, day
        if it := _NUMERIC.fullmatch(text):
            first, second = int(it[1]), int(it[3])
            day_first = next(
                (one for one in (self.day_first, _order(text)) if one is not None),
                it[2] == "." or first == second or None,
            )
            if day_first is None:
                raise ValueError("may have its day or its month first. Write it as 2030-01-31")
            return _year(it[4]), *((second, first) if day_first else (first, second))
        months = [at for at, name in enumerate(_MONTHS.split(), 1) if re.search(rf"(?<![^\W\d])(?:{name})", text)]
        if len(months) == 1 and len(digits := re.findall(r"\d+", text)) == 2:
            days, years = digits[::-1] if len(digits[0]) == 4 else digits
            if len(years) in (2, 4):
                return _year(years), months[0], int(days)
        if re.fullmatch(r"[2-7]\d{4}", text):
            raise ValueError("is a date as Excel keeps it. Format the column as dates, and save again")
        raise ValueError("is not a date")


def _year(digits: str) -> int:
    return datetime.strptime(digits, "%y").year if len(digits) == 2 else int(digits)
