"""A function's parameters as a JSON Schema, and the validation of a call against them."""

import math
from collections.abc import Mapping
from decimal import Decimal
from inspect import Parameter
from typing import Annotated, Any

from pydantic import ConfigDict, Field, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

from uzda.contract.shapes import Shape
from uzda.data import BAD_JSON, decode, leaves, plain
from uzda.tools.schemas import defaults, lifted
from uzda.types import Args, Json

_WANTS_JSON = ("model_type", "dict_type", "list_type", "dataclass_type")


class LeanSchema(GenerateJsonSchema):
    """Leaves out what costs tokens and tells a model nothing."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> Json:
        bounds = {"gt": "exclusiveMinimum", "ge": "minimum", "lt": "exclusiveMaximum", "le": "maximum"}
        return {"type": "number"} | {bounds[key]: value for key, value in schema.items() if key in bounds}


class Arguments:
    def __init__(self, parameters: Mapping[str, Parameter]) -> None:
        self.names = list(parameters)
        # Fields go by aliases, so that a parameter may be called `json`, `_id` or `model_config`.
        fields: dict[str, Any] = {
            f"p{i}": (
                Annotated[Any if it.annotation is it.empty else it.annotation, Field(alias=it.name)],
                ... if it.default is it.empty else it.default,
            )
            for i, it in enumerate(parameters.values())
        }
        self._model = create_model("Arguments", __config__=ConfigDict(extra="forbid"), **fields)
        self.schema: Json = self._model.model_json_schema(schema_generator=LeanSchema)
        del self.schema["title"]

    def validate(self, args: Args) -> tuple[dict[str, Any], Args]:
        """The values for the function, and the same as plain data. A `ValueError` says what is wrong."""
        try:
            model = self._model.model_validate(args)
        except ValidationError as error:
            model = self._model.model_validate(_unwrap(args, error))
        dumped = model.model_dump(by_alias=True, warnings=False)
        for name, value in dumped.items():
            if not all(map(_finite, leaves(value))):
                raise ValueError(f"{name}: Input should be a finite number")
        return dict(zip(self.names, model.__dict__.values(), strict=True)), plain(dumped)

    def reproduce(self, args: Args, values: dict[str, Any]) -> bool:
        """Whether `args` validate to `values`. A secret, bytes or a validator that rescales would not."""
        try:
            return self.validate(args)[0] == values
        except Exception:
            return False


class SchemaArguments(Arguments):
    """Arguments that a JSON Schema describes. The function gets them together, as `args`."""

    def __init__(self, schema: Json) -> None:
        # An argument that the schema does not name would be hidden from the rules and from flow.
        self.schema = {"properties": {}} | plain(schema) | {"type": "object", "additionalProperties": False}
        self._shape = Shape(self.schema)
        if self.schema.keys() & {"$ref", "allOf"}:
            self.schema = lifted(self.schema)
            self._shape = Shape(self.schema)
        self.names, self._defaults = list(self.schema["properties"]), defaults(self.schema)

    def validate(self, args: Args) -> tuple[dict[str, Any], Args]:
        if not all(map(_finite, leaves(args))):
            raise ValueError("A number is out of range")
        self._shape.fit(args)
        sent = self._defaults | args  # a default is only a claim, so the one that is judged is also sent
        return {"args": sent}, dict.fromkeys(self.names) | sent

    def reproduce(self, args: Args, values: dict[str, Any]) -> bool:
        """Rules see every argument, with its default or None. The function does not get those Nones."""
        return False


def _finite(value: object) -> bool:
    if isinstance(value, Decimal):  # beyond this, arithmetic on it could take minutes
        return value.is_finite() and abs(value.adjusted()) < 400
    return not isinstance(value, float) or math.isfinite(value)


def _unwrap(args: Args, error: ValidationError) -> Args:
    """`args` with JSON text decoded where the schema wants an object or a list, as models often send one so."""
    names = {str(one["loc"][0]) for one in error.errors() if one["type"] in _WANTS_JSON and len(one["loc"]) == 1}
    try:
        return args | {name: decode(args[name]) for name in names if isinstance(args[name], str)}
    except BAD_JSON:
        raise error from None
