"""The value of `- openapi:`."""

import re

from pydantic import Field, field_validator

from uzda.contract.part import Count, Part, Seconds, Strings, Words
from uzda.toolkits.http import Headers, Prefix


class Settings(Part):
    name: Prefix = Field(description="The prefix of the tools' names.")
    spec: Words = Field(description="An OpenAPI 3.0 or 3.1 file, in JSON or YAML.")
    url: Words = Field(description="What the operations' paths are added to.")
    headers: Headers = Field({}, description="Sent with each request, and hidden from the model.", repr=False)
    query: dict[str, str] = Field({}, description="The same, as query parameters.", repr=False)
    public: Strings = Field([], description="Names in `headers` and `query` whose values are no secret.")
    operations: Strings = Field(["*"], description="The operations to take, by id or by pattern.")
    timeout: Seconds = Field(30, description="For one call.")
    max_bytes: Count = Field(5_000_000, description="The largest reply that is read.")

    @field_validator("url")
    @classmethod
    def _base(cls, url: str) -> str:
        if not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", url):
            raise ValueError(
                "Expected an address such as https://crm.example/v1. Credentials go in `headers` or `query`."
            )
        return url
