"""What the words around a number say that it is: a JSON key, a CSV header, or the sentence."""

import csv
import re
from contextlib import suppress
from functools import lru_cache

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
    r"|итого|цена|чек\b|огрн|окпо|транзакц"
    r"|item|waybill|shipment|booking|receipt|отправлени|обращени|товар|брон[ьи]|платеж|платёж",
}
_CUE = re.compile(r"\b(?:" + "|".join(f"(?P<{kind}>{words})" for kind, words in _WORDS.items()) + ")")
_BREAK = re.compile(r"_|(?<=[a-z])(?=[A-Z])|(?<=[^\W\d])(?=\d)")
_OVER = re.compile(r"\d|[!?\n]|\w{5}\. ")
_TAIL = re.compile(r"\w*(?:\W*(?:number|numbers|num|no|nr|id|series|номер|данные|рф|\d))*\W*")
_KEY = re.compile(r"""["']([^"':,]{1,40})["']\s*:\s*(?:\[[^][{}:]*|\\*["'])?\Z""")
_FIGURE = re.compile(r"\d\d")
_REACH = 48
_ROW = 2000
"""Longer lines are not read as rows, which keeps the time linear."""


def _nearest(words: str) -> tuple[str, str]:
    """The last cue, and what follows it."""
    words, last = _BREAK.sub(" ", words).lower(), None
    for cue in _CUE.finditer(words):
        if not (last and cue[0] == "id" and last.lastgroup in ("passport", "inn", "snils")):
            last = cue
    return (last.lastgroup or "", words[last.end() :]) if last else ("", "")


@lru_cache(1024)
def label(key: str) -> tuple[str, bool]:
    """The cue in a key or a header, and whether it names the value: `card_no` does, and `card_limit` does not."""
    kind, rest = _nearest(key)
    if rest.endswith(" at") or kind == "other":
        return "other", True
    return kind, bool(kind and _TAIL.fullmatch(rest))


class Cues:
    """Ask from left to right: it keeps its place in a table."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._read = 0
        self._header: list[str] = []
        self._mark = ""

    def at(self, start: int) -> tuple[str, bool]:
        """A kind, `other` or nothing; and whether that is the value's own label, not just a word nearby."""
        before = self.text[max(0, start - _REACH) : start]
        key = _KEY.search(before) if '"' in before or "'" in before else None
        if (name := key[1] if key else self._column(start)) and (found := label(name))[0]:
            return found
        kind, rest = _nearest(before)
        # "Order" speaks of one number only, while "phones" can head a list.
        return "" if kind == "other" and _OVER.search(rest.rstrip()) else kind, False

    def _column(self, start: int) -> str:
        *lines, row = self.text[self._read : start].split("\n")
        for line in lines:
            if len(line) < _ROW and ". " not in line and not _FIGURE.search(line):
                cells = line.split(mark := max(",;\t|", key=line.count))
                if len(cells) > 1 and max(map(len, cells)) < _REACH and any(label(it)[1] for it in cells):
                    self._header, self._mark = cells, mark
            if self._mark not in line:
                self._mark = ""
        self._read = start - len(row)
        if len(row) > _ROW:
            self._read, self._mark = start, ""
        if self._mark:
            with suppress(csv.Error, IndexError):
                cells = next(csv.reader([row + "0"], delimiter=self._mark))
                return self._header[len(cells) - 1] if cells[-1].strip() == "0" else ""
        return ""
