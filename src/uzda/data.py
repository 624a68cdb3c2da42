"""JSON with exact numbers: whatever is not an integer is a `Decimal`, in memory and on the wire."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from urllib.parse import unquote

import msgspec

from uzda.types import Json


def _builtin(value: object) -> object:
    if dump := getattr(value, "model_dump", None):
        return dump(by_alias=True)
    if hasattr(value, "keys"):  # a mapping, or a database row
        return dict(value)  # type: ignore[call-overload]
    if tolist := getattr(value, "tolist", None):  # NumPy's arrays and scalars
        return tolist()
    if isinstance(value, Iterable):
        return list(value)
    if type(value).__str__ is object.__str__ and getattr(value, "__dict__", None):  # such as an ORM's row
        return {name: field for name, field in vars(value).items() if not name.startswith("_")}
    return str(value)


encode = msgspec.json.Encoder(decimal_format="number", enc_hook=_builtin).encode
decode = msgspec.json.Decoder(float_hook=Decimal).decode
BAD_JSON = (ValueError, ArithmeticError, RecursionError)
"""What `decode` raises on text that is not JSON, or whose numbers or nesting are out of range."""


def plain(value: object) -> Json:
    """`value` as it will read back from the journal, so that a live run and its replay see the same."""
    try:
        return decode(encode(value))
    except Exception:  # odd keys, a cycle, a lone surrogate. It may tell of a payment, so it is never an error.
        with suppress(Exception):
            return clean(str(value))
        return f"<{type(value).__name__}>"


def clean(text: str) -> str:
    """`text` without the lone surrogates that UTF-8 cannot hold."""
    return text.encode(errors="replace").decode()


def as_text(value: Json) -> str:
    return value if isinstance(value, str) else encode(value).decode()


def as_list(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [value]


def unfenced(text: str) -> Json:
    """JSON that a model has written as text, perhaps in a code fence. It raises as `decode` does."""
    return decode(text.strip().removeprefix("```json").strip("`"))


def leaves(value: Json) -> Iterator[Json]:
    """Every key and scalar in `value`."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield key
            yield from leaves(item)
    elif isinstance(value, list | tuple | set | frozenset):
        for item in value:
            yield from leaves(item)
    else:
        yield value


def identity(value: Json) -> str:
    """Text that is the same for equal values, whatever their key order or trailing zeros."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{identity(key)}:{identity(value[key])}" for key in sorted(value)) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(identity, value)) + "]"
    if isinstance(value, int | Decimal) and not isinstance(value, bool):
        sign, digits, exponent = Decimal(value).as_tuple()
        short = "".join(map(str, digits)).rstrip("0")
        return f"{'-' * sign}{short}e{int(exponent) + len(digits) - len(short)}" if short else "0"
    return encode(value).decode()


def pointed(root: Json, ref: Json) -> Json:
    """What a reference such as `#/a/0` names in `root`, or None."""
    if not isinstance(ref, str) or not ref.startswith("#/"):
        return None
    try:
        for step in unquote(ref).split("/")[1:]:
            root = root[int(step) if isinstance(root, list) else step.replace("~1", "/").replace("~0", "~")]
    except (LookupError, TypeError, ValueError):
        return None
    return root


def explain(error: ValueError) -> str:
    """One line on why a value does not fit. Pydantic's own text takes several for each fault."""
    if not hasattr(error, "errors"):
        return str(error)
    faults = (
        f"{'.'.join(map(str, it['loc']))}: {it['msg'].removeprefix('Value error, ')}" for it in error.errors()[:5]
    )
    return "; ".join(fault.removeprefix(": ") for fault in faults)
