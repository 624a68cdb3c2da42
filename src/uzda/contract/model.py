"""How a contract names a model: `PROVIDER:NAME`, or that with settings."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from uzda.contract.part import Part, Words, short


class ModelChoice(Part):
    name: Words = Field(description="PROVIDER:NAME.")
    ca_bundle: Words | None = Field(None, description="A file of certificates to trust for this provider.")


_One = Annotated[ModelChoice, short(lambda name: {"name": name}, str | ModelChoice)]
Models = Annotated[
    tuple[_One, ...],
    BeforeValidator(lambda it: [it] if isinstance(it, str | dict) else it, json_schema_input_type=_One | list[_One]),
]
