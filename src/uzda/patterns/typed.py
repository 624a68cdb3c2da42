"""What `output=` may be in Python: a type, the contract's mapping of fields, or nothing for text."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from pydantic import BaseModel, PydanticUserError, create_model

from uzda.contract.shapes import Shape
from uzda.data import plain
from uzda.tools.arguments import LeanSchema
from uzda.types import ContractError, Json


def shape_of(output: Any) -> tuple[Shape | None, Callable[[Json], Any]]:
    """The shape that a model must give, and how its answer becomes a Python value."""
    try:
        if isinstance(output, Shape):
            return output, plain
        if output in (None, str):
            return None, plain
        return (Shape(plain(output)), plain) if isinstance(output, dict) else _of_type(output)
    except (PydanticUserError, ValueError, TypeError) as error:
        raise ContractError(f"A model cannot be asked for {output!r}: {str(error).splitlines()[0]}") from None


@lru_cache(256)
def _of_type(output: Any) -> tuple[Shape, Callable[[Json], Any]]:
    whole = isinstance(output, type) and issubclass(output, BaseModel) and not output.__pydantic_root_model__
    model: Any = output if whole else create_model("Answer", answer=(output, ...))
    schema = plain(model.model_json_schema(schema_generator=LeanSchema))
    if "$ref" in schema:  # a model that holds itself
        schema |= schema["$defs"][schema.pop("$ref").rpartition("/")[2]]
    shape = Shape(schema)
    shape.model = model
    return shape, model.model_validate if whole else lambda value: model.model_validate(value).answer
