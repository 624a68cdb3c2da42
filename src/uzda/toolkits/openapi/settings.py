"""The value of `- openapi:`."""

import re

from pydantic import Field, field_validator

from uzda.contract.part import Count, Part, Seconds, Strings, Words


class Settings(Part):
    name: str = Field(description="The prefix of the tools' names.")
    spec: Words = Field(description="An OpenAPI 3.0 or 3.1 file, in JSON or YAML.")
    url: Words = Field(description="What the operations' paths are added to.")
    headers: dict[str, str] = Field({}, description="Sent with each request, and hidden from the model.", repr=False)
    query: dict[str, str] = Field({}, description="The same, as query parameters.", repr=False)
    public: Strings = Field([], description="Names in `headers` and `query` whose values are no secret.")
    operations: Strings = Field(["*"], description="The operations to take, by id or by pattern.")
    timeout: Seconds = 30
    max_bytes: Count = 5_000_000

    @field_validator("name")
    @classmethod
    def _prefix(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,29}", name):
            raise ValueError("Expected up to 30 Latin letters, digits and _, starting with a letter.")
        return name

    @field_validator("url")
    @classmethod
    def _base(cls, url: str) -> str:
        if not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", url):
            raise ValueError(
                "Expected an address such as https://crm.example/v1. Credentials go in `headers` or `query`."
            )
        return url

    @field_validator("headers")
    @classmethod
    def _sendable(cls, headers: dict[str, str]) -> dict[str, str]:
        for name, value in headers.items():
            if not re.fullmatch(r"[\w-]+", name, re.ASCII) or not value.strip().isprintable():
                raise ValueError(f"The header '{name}' has a character that HTTP does not allow.")
        return {name: value.strip() for name, value in headers.items()}
