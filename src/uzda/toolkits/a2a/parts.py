"""Data in and out of a part. The protocol has only binary floats, and the runtime only exact numbers."""

import json
from decimal import Decimal

from a2a.helpers import get_data_parts, new_data_part
from a2a.types import Part

from uzda.data import encode
from uzda.types import Json


def part_of(value: Json) -> Part:
    return Part(text=value) if isinstance(value, str) else new_data_part(json.loads(encode(value)), "application/json")


def data_in(part: Part) -> Json:
    """Keys are sorted, as their order would differ from one process to the next, and a repeat would look new."""
    return json.loads(json.dumps(get_data_parts([part])[0], sort_keys=True), parse_float=_exact)


def _exact(text: str) -> int | Decimal:
    return int(number) if (number := Decimal(text)) == int(number) else number
