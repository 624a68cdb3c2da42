"""Reads an OpenAPI file, follows its references, and turns its schemas into JSON Schema."""

import re
from collections.abc import Iterator
from pathlib import Path

import yaml

from uzda.contract.yaml_file import scalar
from uzda.data import as_list, decode, pointed
from uzda.models.schemas import LOGIC, with_children
from uzda.types import Json

MAX_BYTES = 30_000_000
MAX_VALUES = 5_000_000  # counting what YAML's aliases repeat
MALFORMED = (ValueError, ArithmeticError, LookupError, TypeError, AttributeError, RecursionError)
"""What reading raises where a file does not have the shape of a spec."""

_NOISE = re.compile(
    r"x-.*|\$(id|schema|anchor|defs)|examples?|xml|externalDocs|discriminator|nullable|(read|write)Only"
)


class Spec:
    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ValueError(f"It is over the limit of {MAX_BYTES:,} bytes.")
        self.root = decode(content.decode("utf-8-sig")) if path.suffix == ".json" else _yaml(content)
        if not isinstance(self.root, dict) or not re.match(r"3\.[01]\b", str(self.root.get("openapi"))):
            raise ValueError("It is not OpenAPI 3.0 or 3.1.")
        self.paths = [it for it in self.root.get("paths", {}) if it.startswith("/")]
        self._names: dict[str, str] = {}
        self._converted: dict[str, tuple[Json, list[str]]] = {}

    def resolve(self, node: Json) -> Json:
        """What `node` refers to, or itself."""
        for _ in range(50):
            if not isinstance(node, dict) or "$ref" not in node:
                return node
            node = self._target(node["$ref"])
        raise ValueError("A $ref leads back to itself.")

    def _target(self, ref: str) -> Json:
        if not ref.startswith("#/"):
            raise ValueError(f"Only a $ref inside the file is followed, not {ref}.")
        if (node := pointed(self.root, ref)) is None:
            raise ValueError(f"There is nothing at {ref}.")
        return node

    def standalone(self, schema: Json) -> Json:
        """`schema` as JSON Schema, with the definitions that it needs. Each is converted once for the whole spec."""
        wanted: list[str] = []
        made, definitions = self._convert(schema, wanted), {}
        while wanted:
            if (name := self._names[ref := wanted.pop()]) not in definitions:
                if ref not in self._converted:
                    inner: list[str] = []
                    self._converted[ref] = self._convert(self._target(ref), inner), inner
                definitions[name], inner = self._converted[ref]
                wanted += inner
        return made | {"$defs": definitions} if definitions else made

    def writable(self, node: Json) -> Json:
        """An object's schema without the properties that only the server sets."""
        properties = node.get("properties", {})
        gone = {name for name, it in properties.items() if self._read_only(it) or self._read_only(self.resolve(it))}
        if not gone:
            return node
        kept = {name: it for name, it in properties.items() if name not in gone}
        return node | {"properties": kept, "required": [it for it in node.get("required", ()) if it not in gone]}

    @staticmethod
    def _read_only(node: Json) -> bool:
        return isinstance(node, dict) and node.get("readOnly") is True

    def _convert(self, node: Json, refs: list[str]) -> Json:
        if not isinstance(node, dict):
            return node
        made = {key: value for key, value in self.writable(node).items() if not _NOISE.fullmatch(key)}
        made = with_children(made, lambda it: self._convert(it, refs))
        if ref := made.get("$ref"):
            refs.append(ref)
            name = re.sub(r"\W", "_", ref.rpartition("/")[2], flags=re.ASCII)
            made["$ref"] = "#/$defs/" + self._names.setdefault(ref, f"{name}_{len(self._names)}")
        if "discriminator" in node and "oneOf" in made:  # the choices may overlap, as a field tells them apart
            made["anyOf"] = made.pop("oneOf")
        return _modernised(made, node.get("nullable") is True)


def _modernised(schema: Json, nullable: bool) -> Json:
    """Rewrites what OpenAPI 3.0 says in its own way."""
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(schema.get(flag), bool) and schema.pop(flag) and bound in schema:
            schema[flag] = schema.pop(bound)
    if isinstance(schema.get("required"), bool):  # never valid, but common
        del schema["required"]
    if not nullable:
        return schema
    if isinstance(schema.get("type"), str) and not schema.keys() & {"enum", "$ref", *LOGIC}:
        return schema | {"type": [schema["type"], "null"]}
    outer = {key: schema.pop(key) for key in ("description", "default") if key in schema}
    return outer | {"anyOf": [schema, {"type": "null"}]}


def _yaml(content: bytes) -> Json:
    """Scalars are read as in a contract. PyYAML's own loaders would round numbers, and read `no` as false."""
    events = yaml.parse(content, Loader=yaml.CSafeLoader)
    anchors: dict[str | None, tuple[Json, int]] = {}
    count = 0

    def children() -> Iterator[yaml.Event]:
        while not isinstance(event := next(events), yaml.CollectionEndEvent):
            yield event

    def read(event: Json) -> Json:
        nonlocal count
        before, value = count, None
        if (count := count + 1) > MAX_VALUES:
            raise ValueError(f"It is over the limit of {MAX_VALUES:,} values.")
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style or event.tag else scalar(event.value)
        elif isinstance(event, yaml.AliasEvent):
            value, size = anchors[event.anchor]
            count += size
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [read(it) for it in children()]
        else:
            value = {key.value: read(next(events)) for key in children()}  # type: ignore[attr-defined]
            for other in as_list(value.pop("<<", [])):
                value = other | value
        if event.anchor:
            anchors[event.anchor] = value, count - before
        return value

    try:
        return next((read(it) for it in events if isinstance(it, yaml.NodeEvent)), None)
    except yaml.YAMLError as error:
        raise ValueError(f"It is not valid YAML: {' '.join(str(error).split())}") from None
