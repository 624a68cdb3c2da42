"""Which identifier a number is, going by its checksum, its grouping and its cue."""

import re
from collections.abc import Iterator

from stdnum import luhn
from stdnum.ru import inn

_ISSUER = re.compile(
    r"(?=\d{16})(?:4|5[0-8]|6|220[0-5]|22[2-9]|2[3-6]|27[0-2]|35|8600|9860)\d+|3[47]\d{13}|3[0689]\d{12}"
)
_CARD_GROUPS = re.compile(r"#{13,19}|#{4,8}(?:\D{1,3}#{4,8})+(?:\D#{1,3})?")
_SERIES = re.compile(r"(?:## ?##|##-##)\D+(?:######|### ###)")
_SNILS = re.compile(r"###\D###\D###\D{1,3}##")
DATE = re.compile(
    r"(?:19|20)\d\d([-./])[01]?\d\1[0-3]?\d\b|[0-3]?\d([-./])[0-3]?\d\2(?:19|20)\d\d\b"
    r"|[0-3]\d\.[01]\d\.\d\d\b(?!\.\d)"
)
_IP = re.compile(r"(?:(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(?:\.|\Z)){4}")
_SHAPE = str.maketrans("0123456789", "#" * 10)
_NOT_DIGIT = re.compile(r"\D")
_DIALLED = {
    "7": re.compile(
        r"(?:#\D{0,3})?\(?#{3,5}\D{1,3}(?:#{1,3}\D##\D##|###\D?####|##\D##\D###|##\D###\D##|###\D###)"
        r"|#\D{1,3}#{3,10}(?:\D{1,3}#{2,7}){0,2}|#{7}\D##\D##|\(####\) ?#{6}"
    ),
    "1": re.compile(r"(?:#\D{0,3})?\(?###\D{1,3}###\D{0,3}####"),
    "44": re.compile(r"\(?#{3,5}\D{1,3}(?:#{3,4}\D#{3,4}|#{6,7})"),
}
_LENGTHS = {"passport": (10,), "inn": (10, 12), "snils": (11,)}


def identify(written: str, cue: str, labelled: bool) -> tuple[str, str] | None:
    """The kind and the key. A cue outweighs a checksum: a mistyped number is as personal as a right one."""
    digits, shape = _NOT_DIGIT.sub("", written), written.translate(_SHAPE)
    size = len(digits)
    if labelled and cue != "other" and not DATE.fullmatch(written):
        return cue, (_phone(written, digits, shape, True) or digits) if cue == "phone" else digits
    if DATE.match(written) or _IP.fullmatch(written) or (shape.count(".") == 1 and shape[0] != "+"):
        return None
    if written[0] == "+":
        return ("phone", key) if (key := _phone(written, digits, shape, cue == "phone")) else None
    bare, free = size == len(written), cue != "other"
    if 13 <= size <= 19 and _CARD_GROUPS.fullmatch(shape):
        if _ISSUER.fullmatch(digits) and luhn.is_valid(digits) and not (bare and (labelled or size != 16) and not free):
            return "card", digits
        if cue == "card" and size == 16:
            return "card", digits
    if cue in ("passport", "inn", "snils") and size in _LENGTHS[cue]:
        return cue, digits
    if size == 11 and _SNILS.fullmatch(shape) and _snils(digits):
        return "snils", digits
    if (free or not (bare or labelled)) and (key := _phone(written, digits, shape, cue == "phone")):
        return "phone", key
    if not free:
        return None
    if size == 11 and (bare or shape == "######### ##") and _snils(digits):
        return "snils", digits
    if size in (10, 12) and "-" not in shape and "." not in shape and not _is_time(written) and inn.is_valid(digits):
        return "inn", digits
    # A series is a region and the year in which the blank was printed.
    if size == 10 and _SERIES.fullmatch(shape) and shape[4] not in "-/" and not "35" < digits[2:4] < "97":
        return "passport", digits
    return None


def _is_time(written: str) -> bool:
    return len(written) == 10 and "15" <= written < "19"


def _snils(digits: str) -> bool:
    """python-stdnum does not have this one."""
    return sum(int(it) * (9 - place) for place, it in enumerate(digits[:9])) % 101 % 100 == int(digits[9:])


def _readings(digits: str) -> Iterator[tuple[str, str]]:
    """The country codes and national numbers that digits with no plus can stand for."""
    if len(digits) == 10:
        yield from (("7", digits), ("1", digits))
    if len(digits) == 11 and (code := {"8": "7", "7": "7", "1": "1", "0": "44"}.get(digits[0])):
        yield code, digits[1:]


def _phone(written: str, digits: str, shape: str, cued: bool) -> str | None:
    if not 7 <= len(digits) <= 17:
        return None
    if written[0] == "+" or (len(digits) > 11 and digits.startswith(("00", "011", "810"))):
        plus = written[0] == "+"
        number = digits if plus else digits[2 if digits[1] == "0" else 3 :]
        if plus or cued or written != digits:
            return _valid(number, possible=plus and len(digits) > 9) or ("+" + digits if plus and cued else None)
    readings = list(_readings(digits))
    if shape.endswith("####") and written != digits:  # Russians end on pairs
        readings.reverse()
    for code, national in readings:
        mobile = code + national[0] in ("79", "447")
        plain = written == digits and (mobile or (code == "7" and len(digits) == 11))
        if (cued or plain or _DIALLED[code].fullmatch(shape)) and (key := _valid(code + national)):
            return key
    if cued and not _is_time(written) and (10 <= len(digits) <= 12 or shape in ("###-####", "###-##-##")):
        return _valid(digits) or digits
    return digits if shape in ("(###) ###-####", "# (###) ###-##-##") else None


def _valid(international: str, *, possible: bool = False) -> str | None:
    import phonenumbers

    try:
        number = phonenumbers.parse("+" + international)
    except phonenumbers.NumberParseException:
        return None
    if possible:
        good = phonenumbers.is_possible_number_with_reason(number) == phonenumbers.ValidationResult.IS_POSSIBLE
    else:
        good = phonenumbers.is_valid_number(number)
    return f"+{number.country_code}{number.national_number}" if good else None
