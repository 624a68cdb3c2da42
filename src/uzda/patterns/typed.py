"""What `output=` may be in Python: a type, the contract's mapping of fields, or nothing for text."""

from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache
from typing import Any

from pydantic import BaseModel, PydanticUserError, create_model

from uzda.contract.shapes import Shape
from uzda.data import as_text, plain
from uzda.tools.arguments import LeanSchema
from uzda.types import ContractError, Json

_NAMES = {str: "string", int: "integer", float: "number", Decimal: "number", bool: "boolean", list: "array"}


class _OfType(Shape):
    """It leaves the answer as the model gave it, so that a validator that changes values does so once."""

    wrapped = False

    def fit(self, value: Json) -> Json:
        self.model.model_validate(value)
        return value


def read_as(output: Any, value: Json) -> Any:
    """What a person gave, as `think` would return it. Raises a `ValueError` if it does not fit."""
    shape, read = shape_of(output)
    if not shape:
        return as_text(value)
    return read(shape.fit({"answer": value} if getattr(shape, "wrapped", False) else value))


def shape_of(output: Any) -> tuple[Shape | None, Callable[[Json], Any]]:
    """The shape that a model must give, and how its answer becomes a Python value."""
    try:
        if isinstance(output, Shape):
            return output, plain
        if output in (None, str):
            return None, plain
        if not isinstance(output, dict):
            return _of_type(output)
        return Shape(
            plain({name: _NAMES.get(it, it) if isinstance(it, type) else it for name, it in output.items()})
        ), plain
    except (PydanticUserError, ValueError, TypeError) as error:
        raise ContractError(f"A model cannot be asked for {output!r}: {str(error).splitlines()[0]}") from None


@lru_cache(256)
def _of_type(output: Any) -> tuple[Shape, Callable[[Json], Any]]:
    whole = isinstance(output, type) and issubclass(output, BaseModel) and not output.__pydantic_root_model__
    model: Any = output if whole else create_model("Answer", answer=(output, ...))
    schema = plain(model.model_json_schema(schema_generator=LeanSchema))
    if "$ref" in schema:  # a model that holds itself
        schema |= schema["$defs"][schema.pop("$ref").rpartition("/")[2]]
    shape = _OfType(schema)
    shape.model, shape.wrapped = model, not whole
    return shape, model.model_validate if whole else lambda value: model.model_validate(value).answer
