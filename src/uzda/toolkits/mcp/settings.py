"""The value of `- mcp:` in a contract."""

import re
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from uzda.contract.part import Part, Seconds, Strings, Words
from uzda.contract.shapes import Misfit

Value = Annotated[str, Field(coerce_numbers_to_str=True)]


class Settings(Part):
    name: Words = Field(description="The prefix of the server's tools.")
    command: list[Value] | None = Field(None, min_length=1, description="A program and its arguments, for stdio.")
    env: dict[str, Value] = Field({}, description="The program's environment, besides PATH.")
    url: Words | None = Field(None, description="An address, for streamable HTTP.")
    headers: dict[str, Value] = Field({}, description="Sent with each request.")
    timeout: Seconds = Field(60, description="For a call of a tool that has no declared `timeout`.")
    startup: Seconds = Field(30, description="For connecting and listing the tools.")
    pin: Words | None = Field(None, description="The digest of the accepted descriptions and schemas.")
    atomic: Strings = Field([], description="Tools, or patterns, whose reported error means that nothing happened.")

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,31}", self.name):
            raise Misfit("name", "Use up to 32 Latin letters, digits, _ and -, and start with a letter.")
        if bool(self.command) == bool(self.url):
            raise ValueError("Give either `command` or `url`.")
        if self.url and self.env:
            raise Misfit("env", "This goes with `command`. A `url` takes `headers`.")
        if self.command and self.headers:
            raise Misfit("headers", "This goes with `url`. A `command` takes `env`.")
        if self.url and not (urlsplit(self.url).scheme in ("http", "https") and urlsplit(self.url).hostname):
            raise Misfit("url", "Expected an address that starts with http:// or https://.")
        for name, value in self.headers.items():  # the HTTP library's own complaint would quote the value
            if not re.fullmatch(r"[!-~]([ -~]*[!-~])?", value):
                raise Misfit("headers", f"{name} must be one line of ASCII, with no space at either end.")
        return self
