"""What crosses to a server and back: exact numbers one way, bounded text the other."""

from decimal import Decimal
from typing import Any

from uzda.types import Json, ToolError

MAX_MESSAGE = 16 * 2**20
TOO_LARGE = f"It sent a message of over {MAX_MESSAGE >> 20} MB."


def sendable(value: Json) -> Json:
    """The SDK would send a `Decimal` as a string. A number that the gate judged is sent as it is, or not at all."""
    if isinstance(value, dict):
        return {key: sendable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [sendable(item) for item in value]
    if not isinstance(value, Decimal):
        return value
    if value == int(value):
        return int(value)
    if Decimal(repr(float(value))) != value:
        raise ToolError("A number has too many digits to be sent exactly. Use at most 15.")
    return float(value)


def text_of(block: Any) -> str:
    """A block of a result, or a part of a resource. Binary data is only named."""
    block = getattr(block, "resource", block)
    if isinstance(text := getattr(block, "text", None), str):
        return text
    if (data := getattr(block, "data", getattr(block, "blob", None))) is not None:
        size = len(data.rstrip("=")) * 3 // 4
        return f"[{(block.mime_type or 'binary')[:80]}, {size} bytes, not shown]"
    return f"[resource {block.uri}]"


def value_of(result: Any) -> Json:
    """The structured result, which conditions can read, unless it only wraps the text or may repeat binary data."""
    text, data = "\n".join(map(text_of, result.content)), result.structured_content
    if data is None or any(block.type != "text" for block in result.content):
        return text
    return text if isinstance(data, dict) and list(data.values()) == [text] else data
