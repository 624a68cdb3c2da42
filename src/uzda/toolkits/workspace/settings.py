"""The value of `- workspace:`."""

from pydantic import Field, model_validator

from uzda.contract.part import Count, Part, Seconds, Strings, Words
from uzda.types import Json


class Folder(Part):
    """What the workspace and the sandbox have in common."""

    folder: Words = Field(description="The root. It must exist.")
    read_only: bool = Field(False, description="Nothing in the folder can be changed.")
    protect: Strings = Field([], description="Files and folders under the root that the agent cannot change.")

    @model_validator(mode="before")
    @classmethod
    def _bare_folder(cls, data: Json) -> Json:
        return {"folder": data} if isinstance(data, str) else data


class Settings(Folder):
    file_mb: Count = Field(5, description="Larger files are not read, searched or written.")
    seconds: Seconds = Field(10, description="For one search or listing.")
