"""Street addresses, by their grammar: NER models tag a street's name at best, and never the house or the flat."""

import re
from collections.abc import Iterator

from uzda.personal import Span
from uzda.personal.escapes import wording

_RU_TYPE = (
    r"(?i:улиц[аеуы]|проспект[аеу]?|переул(?:ок|к[аеу])|бульвар[аеу]?|шоссе|набережн(?:ая|ой|ую)|площад[ьи]"
    r"|проезд[аеу]?|тупик[аеу]?|алле[яиюе]|микрорайон[аеу]?|тракт[аеу]?|пр-к?т\.?|б-р\.?"
    r"|(?:ул|просп|пер|бул|наб|мкр|алл)\b\.?|(?:пр|пл|ш)\.)(?:(?<=\.)|\b)"
)
_RU_WORD = r"[А-ЯЁ][А-яЁё.-]{0,30}+"
_RU_NAME = rf"(?:\d{{1,4}}(?:-[а-я]{{1,2}})? (?:лет )?|им\. )?{_RU_WORD}(?: {_RU_WORD}){{0,2}}"
_RU_NUMBER = r"\d{1,4}(?:[А-Яа-я](?![А-Яа-я.\d]))?(?:[/-]\d{1,4}){0,2}(?!\d|[:.]\d)"
_RU_PART = r"(?i:корп(?:ус)?|к|стр(?:оение)?|кв(?:артира)?|оф(?:ис)?|под(?:ъезд)?|эт(?:аж)?|лит(?:ера)?)"
_RU_FLAT = rf",? ?{_RU_PART}\.? ?{_RU_NUMBER}"
_RU_HOUSE = rf"(?:,? ?(?i:д\.?|дом[еу]?) ?|, ?| ){_RU_NUMBER}(?:{_RU_FLAT}){{0,5}}"
_RU_TOWN = rf"(?:\d{{6}}, )?(?:(?:г|гор|пос|с|дер)\. ?{_RU_WORD}(?: {_RU_WORD})?,? )?"
_RUSSIAN = (
    rf"\b{_RU_TOWN}(?:{_RU_TYPE} ?{_RU_NAME}(?:{_RU_HOUSE})?"
    rf"|(?:\d{{1,2}}-[а-я]{{1,2}} )?(?:{_RU_WORD} )?{_RU_WORD}(?<=[йяюме]) {_RU_TYPE}{_RU_HOUSE}"
    # In lower case, or with no word for "street", it takes more to tell an address from "площадь кухни 12".
    rf"|(?i:ул\b\.?|улиц[аеуы]|пр-к?т|проспект[аеу]?|пер\.) ?[а-яё-]{{3,30}}+(?: [а-яё]{{4,30}}+)?{_RU_HOUSE}"
    rf"|[А-яЁё-]{{3,30}}+,? (?:д\.? ?|дом )?{_RU_NUMBER}(?=,? ?кв(?:артира)?\.? ?\d)(?:{_RU_FLAT}){{1,5}})"
)

_EN_PLAIN = "street|st|avenue|ave|road|rd|boulevard|blvd|lane|ln"
_EN_TYPE = (
    rf"(?i:{_EN_PLAIN}|drive|dr|court|ct|place|pl|square|sq|terrace|way|close|crescent|gardens|parkway|pkwy|highway"
    r"|hwy|circle|trail|row|mews|grove|hill|walk|alley|plaza|loop|broadway)\b"
)
_EN_WORD = r"(?:[A-Z][A-Za-z'.-]{0,30}+|\d{1,3}(?:st|nd|rd|th))"
_EN_FLAT = r"(?:(?i:apt|apartment|suite|ste|unit|flat|floor)\.? #?|#)(?:\d{1,5}[A-Za-z]?|[A-Z]\d{0,4})\b"
_EN_CODE = r"(?:[A-Z]{2},? \d{5}(?:-\d{4})?|[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2})\b"
_EN_TOWN = rf"(?:(?:, ?|\r?\n| ){_EN_WORD}){{0,4}}?(?:, ?|\r?\n| ){_EN_CODE}"
_ENGLISH = (
    rf"\b(?:{_EN_FLAT},?\s)?(?:\d{{1,6}}[A-Za-z]?(?:-\d{{1,4}})?,? (?:(?:{_EN_WORD} ){{1,4}}{_EN_TYPE}|Broadway"
    rf"|(?:(?!(?:the|on|in|by|of|to|min\w*|miles?) )\w{{1,30}}+ ){{1,2}}(?:{_EN_PLAIN})\b"
    rf"|{_EN_WORD}(?: {_EN_WORD}){{1,3}}(?=,? {_EN_FLAT}|{_EN_TOWN}))(?: [NS][EW]\b)?"
    rf"|(?i:p\.? ?o\.? box) \d{{1,6}})(?:\.?,? {_EN_FLAT})?(?:\.?{_EN_TOWN})?"
)
# A street can be called anything, so words that announce an address stand in for its type.
_ANNOUNCED = (
    r"\b(?i:address(?: is|:)|(?:live|lives|living) at|(?:moved?|(?:ship|deliver|send)\w{0,4}(?: it| them)?) to:?)\s"
    rf"(\d{{1,6}}[A-Za-z]?(?: {_EN_WORD}(?<!\.)){{1,2}} [A-Z][a-z]{{1,30}})"
)
_PATTERNS = re.compile(f"({_RUSSIAN})"), re.compile(f"({_ENGLISH})"), re.compile(_ANNOUNCED)


def addresses(text: str) -> Iterator[Span]:
    for pattern in _PATTERNS:
        for it in pattern.finditer(text):
            yield Span(it.start(1), it.start(1) + len(it[1].rstrip(".")), "address", wording(it[1]))
