"""Reads a JSON Schema that someone else wrote, through its `$ref` and `allOf`."""

from collections.abc import Iterator

from uzda.data import pointed
from uzda.types import Json

_MERGED = ("$ref", "allOf", "properties", "required")
_DROPPED = ("type", "title", "description", "additionalProperties", "unevaluatedProperties", "$defs", "definitions")


def lifted(schema: Json) -> Json:
    """A valid `schema` with the properties of all its parts at the top, where they are the names of arguments."""
    made = {key: it for key, it in schema.items() if key not in _MERGED}
    properties: Json = {}
    required: list[str] = []
    for part in _parts(schema, schema):
        for name, it in part.get("properties", {}).items():
            properties[name] = {"allOf": [properties[name], it]} if name in properties else it
        required += part.get("required", ())
        if part is not schema and (rest := {k: it for k, it in part.items() if k not in (*_MERGED, *_DROPPED)}):
            made.setdefault("allOf", []).append(rest)
    return made | {"properties": properties, "required": list(dict.fromkeys(required))}


def defaults(schema: Json) -> dict[str, Json]:
    """The default of each property, unless it is null."""
    found = {
        name: next((part["default"] for part in _parts(schema, it, nullable=True) if "default" in part), None)
        for name, it in schema["properties"].items()
    }
    return {name: it for name, it in found.items() if it is not None}


def _parts(root: Json, node: Json, nullable: bool = False) -> Iterator[Json]:
    """`node` and the schemas that hold wherever it does, nearest first. `nullable` also looks into "this or null"."""
    queue, seen = [node], set()
    for part in queue:
        if isinstance(part, dict) and id(part) not in seen:
            seen.add(id(part))
            yield part
            queue += [pointed(root, part.get("$ref")), *part.get("allOf", ()), _sole(part) if nullable else None]


def unless_null(schema: Json) -> Json:
    """Of `X | None`, the schema of X."""
    return schema | (_sole(schema) or {})


def _sole(schema: Json) -> Json:
    """The one choice that is not null, if there is just one."""
    others = [it for it in schema.get("anyOf", ()) if it != {"type": "null"}]
    return others[0] if len(others) == 1 else None
