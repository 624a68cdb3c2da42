"""What both databases give back: rows within the caps, or an error that is fit to show."""

import math
from collections.abc import Iterable, Sequence

from uzda.data import encode
from uzda.types import Json, ToolError

MAX_BYTES = 100_000
MAX_VALUE = 4_000
MAX_ERROR = 300

Columns = dict[str, dict[str, str]]
"""The type of each column, by table."""


class Unfit(ToolError):
    """The database cannot be used as it is set up. The model is told only that, and the owner gets `advice`."""

    def __init__(self, advice: str) -> None:
        super().__init__("The database is not available. Its owner can see why with `uzda check`.")
        self.advice = advice


def too_slow(seconds: float) -> ToolError:
    return ToolError(f"The query was stopped at its limit of {seconds:g} s. Ask for less.")


def capped(columns: list[str], rows: Iterable[Sequence[object]], most: int) -> Json:
    """Reads no further than the first row that does not fit."""
    kept: list[Json] = []
    cuts: dict[str, None] = {}
    room = MAX_BYTES - len(encode(columns))
    if room < 0:
        raise ToolError("The names of the columns are too long. Give them short ones with AS.")
    for row in rows:
        if len(kept) == most:
            cuts[f"Only the first {most} rows are shown. Filter, aggregate or use OFFSET."] = None
            break
        values = [_value(it) for it in row]
        for i, value in enumerate(values):
            if isinstance(value, str) and len(value) > MAX_VALUE:
                values[i] = value[:MAX_VALUE] + "…"
                cuts[f"Values are cut at {MAX_VALUE} characters. Read on with substr()."] = None
        if (room := room - len(encode(values)) - 1) < 0:
            cuts[f"Only the first {len(kept)} rows fit in {MAX_BYTES} bytes. Ask for fewer columns."] = None
            break
        kept.append(values)
    # `cut` comes first, so that it is on the first page of a long result.
    return {"cut": " ".join(cuts) or None, "columns": columns, "rows": kept}


def _value(value: object) -> object:
    if isinstance(value, bytes):
        return "\\x" + value[:MAX_VALUE].hex()  # as PostgreSQL writes them
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
