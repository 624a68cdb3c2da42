"""The shape of `inputs` and `output`: the contract's shorthand for it, and checking a value against it."""

from functools import cached_property
from typing import Any

import jsonschema_rs

from uzda.data import plain
from uzda.types import Json, suggest

TYPES = ("string", "integer", "number", "boolean", "array", "object")
_OTHER_NAMES = {"str": "string", "text": "string", "float": "number", "list": "array", "dict": "object"}


class Misfit(ValueError):
    """A fault at `key`, inside the part of the contract that is being read."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def _field(name: str, spec: Json) -> Json:
    if isinstance(spec, dict):
        if spec and not spec.keys() & {"type", "enum", "const", "anyOf", "oneOf", "allOf", "$ref"}:
            raise Misfit(name, "This is not a JSON Schema: it has no `type`. Nest with {type: object, properties: …}.")
        return spec
    if isinstance(spec, list) and len(spec) == 1 and (spec[0] in TYPES or isinstance(spec[0], dict)):
        raise Misfit(name, "A list here names the values allowed. For a list, write {type: array, items: {type: …}}.")
    if isinstance(spec, list) and spec:
        return {"type": "string", "enum": spec} if all(isinstance(item, str) for item in spec) else {"enum": spec}
    if spec in TYPES:
        return {"type": spec}
    raise Misfit(name, f"Unknown type '{spec}'. {suggest(_OTHER_NAMES.get(str(spec), spec), TYPES)}")


class Shape:
    """A JSON Schema for an object, written whole or as a mapping of its fields."""

    def __init__(self, spec: Json) -> None:
        if not isinstance(spec, dict):
            raise ValueError("Expected a mapping of fields, such as {reply: string}, or a JSON Schema.")
        self.whole = spec.get("type") == "object" and isinstance(spec.get("properties"), dict)
        if not self.whole and spec.get("type") == "object" and isinstance(spec.get("required"), list):
            raise Misfit("type", "A whole JSON Schema needs `properties`.")
        if not self.whole:
            fields = {name: _field(name, field) for name, field in spec.items()}
            required = [name for name, field in fields.items() if "default" not in field]
            spec = {"type": "object", "properties": fields, "required": required, "additionalProperties": False}
        self.schema: Json = spec
        self.model: Any = None  # a Pydantic class, if the shape was given as one
        try:
            self._validator = jsonschema_rs.validator_for(spec, offline=True)
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            raise ValueError(f"Not a valid JSON Schema: {str(error).splitlines()[0]}.") from None

    @property
    def fields(self) -> dict[str, Json]:
        return dict(self.schema["properties"])

    @cached_property
    def defaults(self) -> dict[str, Json]:
        return {name: it["default"] for name, it in self.fields.items() if isinstance(it, dict) and "default" in it}

    def fit(self, value: Json) -> Json:
        """`value` with its defaults filled in, or a `ValueError` that says where it does not fit."""
        if self.model:
            return plain(self.model.model_validate(value))
        errors = [
            f"{'.'.join(map(str, error.instance_path))}: {error.message[:200]}".removeprefix(": ")
            for error in self._validator.iter_errors(value)
        ]
        if errors:
            raise ValueError("; ".join(errors[:5]))
        return self.defaults | value
