"""What the words around a number say that it is: a JSON key, a CSV header, or the sentence."""

import csv
import re
from contextlib import suppress

_WORDS = {
    "passport": r"passport|паспорт|пасп\b|серия\b|серии\b",
    "inn": r"inn\b|инн\b|tin\b|tax ?(?:id|payer|n)|налогоплат|налогов\w+ номер",
    "snils": r"snils|снилс|страхово\w+ (?:номер|свид)|пенсионн|pension|insurance n",
    "card": r"card(?:s|n\w+)?\b|pan\b|cc\b|visa\b|mastercard|amex|карт(?:[аыуе]|ой|очк\w+)\b",
    "phone": r"(?:tele|cell)?phone|tel\b|ph\b|mob(?:ile)?\b|cell\b|call|dial|text me|reach|contact|fax|whats ?app"
    r"|msisdn|sms|my number|тел\b|телефон|моб\b|мобильн|сотов|(?:пере|по|до)?звон|набер|факс|в[ао]тсап|вайбер|смс"
    r"|телеграм|связ[иья]|контакт|мой номер",
    "other": r"order|invoice|track|parcel|ticket|ref\b|reference|sku\b|serial|transaction|id\b|isbn|imei|total|amount"
    r"|price|cost|balance|created|updated|time|date|version|заказ|накладн|трек|посылк|артикул|заявк|договор|сумм"
    r"|итого|цена|чек\b|огрн|окпо|транзакц",
}
_CUE = re.compile(r"\b(?:" + "|".join(f"(?P<{kind}>{words})" for kind, words in _WORDS.items()) + ")")
_BREAK = re.compile(r"\\[nrt]|[_\d]|(?<=[a-z])(?=[A-Z])")
_ESCAPED = re.compile(r"\\u(04[0-5][0-9a-fA-F])")
_KEY = re.compile(r"""["']([^"':,]{1,40})["']\s*:\s*(?:\[[^][{}:]*|\\?["'])?\Z""")
_REACH = 48
_ROW = 2000
"""Longer lines are not read as rows, which keeps the time linear."""


def unescaped(text: str) -> str:
    """`json.dumps` writes Cyrillic as escapes unless it is told not to."""
    return _ESCAPED.sub(lambda it: chr(int(it[1], 16)), text) if "\\u" in text else text


def _last(words: str) -> str:
    found = [it.lastgroup or "" for it in _CUE.finditer(_BREAK.sub(" ", words).lower().replace("инн/кпп", "инн"))]
    return found[-1] if found else ""


def _named(key: str) -> str:
    """In `passport_id` and `order_phone`, the personal word decides."""
    found = [it.lastgroup or "" for it in _CUE.finditer(_BREAK.sub(" ", key).lower())]
    return next((it for it in reversed(found) if it != "other"), "other" if found else "")


class Cues:
    """Ask from left to right: it keeps its place in a table."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._read = 0
        self._header: list[str] = []
        self._mark = ""

    def at(self, start: int) -> tuple[str, bool]:
        """A kind, `other` or nothing; and whether that is the value's own label, not just a word nearby."""
        before = self.text[max(0, start - 3 * _REACH) : start]
        before = unescaped(before)[-_REACH:]
        if (key := _KEY.search(before)) and (kind := _named(key[1])):
            return kind, True
        if (column := self._column(start)) and (kind := _named(column)):
            return kind, True
        return _last(before), False

    def _column(self, start: int) -> str:
        lines = self.text[self._read : start].replace("\\n", "\n").split("\n")
        for line in lines[:-1]:
            if len(line) < _ROW and not (self._mark and self._mark in line):
                self._mark = max(",;\t|", key=line.count)
                self._header = line.split(self._mark)
                if len(self._header) < 2 or max(map(len, self._header)) > 40 or ". " in line:
                    self._mark = ""
            elif len(line) >= _ROW:
                self._mark = ""
        row = lines[-1]
        self._read = start - len(row)
        if len(row) > _ROW:
            self._read, self._mark = start, ""
        if self._mark:
            with suppress(csv.Error, IndexError):
                cells = next(csv.reader([row + "0"], delimiter=self._mark))
                return self._header[len(cells) - 1] if len(cells[-1].strip()) == 1 else ""
        return ""
