"""The `sql:` line of a contract."""

import re
from typing import Annotated

from pydantic import Field, field_validator

from uzda.contract.part import Count, Part, Seconds, Strings, Words


class Settings(Part):
    name: Words = Field("db", description="The tools are NAME_tables and NAME_query.")
    database: Words = Field(repr=False, description="A SQLite file, or a postgresql:// URL.")
    tables: Annotated[Strings, Field(min_length=1, description="The tables and views that may be read.")]
    rows: Count = Field(200, le=100_000, description="The most rows in one result.")
    timeout: Seconds = Field(10, description="How long one query may take.")

    @field_validator("name")
    @classmethod
    def _fits_a_tool(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,49}", name):
            raise ValueError("This starts the tools' names, so use up to 50 Latin letters, digits, _ and -.")
        return name

    @field_validator("timeout")
    @classmethod
    def _fits_a_database(cls, seconds: float) -> float:
        if seconds > 86400:
            raise ValueError("A query may take a day at most.")
        return seconds
