"""The `skills:` line of a contract."""

from pydantic import Field, model_validator

from uzda.contract.part import Part, Strings
from uzda.types import Json


class Settings(Part):
    folders: Strings = Field(["skills"], min_length=1, description="Each is a skill, or has skills in it.")

    @model_validator(mode="before")
    @classmethod
    def _bare(cls, data: Json) -> Json:
        return data if isinstance(data, dict) else {"folders": data}
