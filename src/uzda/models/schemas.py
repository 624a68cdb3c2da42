"""A tool's JSON Schema, in as much of the language as a provider reads. Calls are checked against the original."""

from collections.abc import Callable

from msgspec import Struct

from uzda.data import pointed
from uzda.types import Json

MAX_INLINED = 500  # definitions that each use the next one twice would grow without bound
_DEFINITIONS = ("$defs", "definitions")
_NAMED = ("properties", "patternProperties", "dependentSchemas")
_NESTED = ("items", "prefixItems", "additionalProperties", "unevaluatedProperties", "propertyNames", "contains")
LOGIC = ("anyOf", "oneOf", "allOf", "not", "if", "then", "else")


class Dialect(Struct, frozen=True):
    recursion: bool = False
    """Whether a reference that cannot be inlined may stay. Otherwise it becomes any object."""
    keywords: tuple[str, ...] = ()
    """If given, the only keywords that it knows."""


FULL = Dialect(recursion=True)
FLAT = Dialect()
PLAIN = Dialect(keywords=("type", "description", "enum", "items", "properties", "required"))
OPENAPI = Dialect(keywords=(*PLAIN.keywords, "anyOf", "minimum", "maximum", "minItems", "maxItems", "pattern"))


def with_children(node: dict[str, Json], change: Callable[[Json], Json]) -> dict[str, Json]:
    """A copy of `node`, with `change` made to each schema directly within it."""
    made = dict(node)
    for key, value in node.items():
        if key in _NAMED:
            made[key] = {name: {} if it is True else change(it) for name, it in value.items()}
        elif key in _NESTED or key in LOGIC:
            made[key] = [*map(change, value)] if isinstance(value, list) else change(value)
    return made


def translate(root: Json, dialect: Dialect) -> Json:
    inlined, dangling = 0, False

    def walk(node: Json, above: tuple[str, ...]) -> Json:
        nonlocal inlined, dangling
        if not isinstance(node, dict):
            return node
        made = with_children(node, lambda it: walk(it, above))
        made = {key: value for key, value in made.items() if key not in _DEFINITIONS}
        if ref := made.pop("$ref", None):
            if ref not in above and inlined < MAX_INLINED and isinstance(target := pointed(root, ref), dict):
                inlined += 1
                made = walk(target, (*above, ref)) | made
            else:
                dangling = True
                made = ({"$ref": ref} if dialect.recursion else {"type": "object"}) | made
        return _simplify(made, dialect.keywords) if dialect.keywords else made

    schema = {"type": "object", "properties": {}} | walk(root, ("#",))
    return schema | {key: root[key] for key in _DEFINITIONS if key in root and dangling and dialect.recursion}


def _simplify(node: dict[str, Json], keywords: tuple[str, ...]) -> Json:
    """One node whose children are simple already. It gets a single type, and `null` is left to `required`."""
    for part in node.pop("allOf", ()):
        if isinstance(part, dict):
            node = part | node | {"properties": part.get("properties", {}) | node.get("properties", {})}
    choices = node.pop("anyOf", None) or node.pop("oneOf", ())
    choices = [it for it in choices if isinstance(it, dict) and it.get("type") != "null"]
    if len(choices) > 1 and "anyOf" in keywords:
        return {"anyOf": choices} | {key: node[key] for key in node.keys() & {"description"}}
    node = (choices[0] if choices else {}) | node
    kind = node.get("type") or ("object" if "properties" in node else "string")
    node["type"] = kind = next((it for it in kind if it != "null"), "null") if isinstance(kind, list) else kind
    values = [it for it in node.pop("enum", [node.get("const")]) if it is not None]
    if values and all(isinstance(it, str) for it in values):
        node["enum"] = values
    elif values:  # only text can be listed
        node["description"] = f"{node.get('description', '')} One of: {', '.join(map(str, values))}.".lstrip()
    properties = node.pop("properties", {})
    if kind == "object":
        node["properties"] = {name: it or {"type": "string"} for name, it in properties.items() if it is not False}
    if kind == "array" and not isinstance(node.get("items"), dict):
        node["items"] = (node.get("prefixItems") or [{"type": "string"}])[0]
    return {key: value for key, value in node.items() if key in keywords}
