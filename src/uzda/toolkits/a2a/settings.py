"""The value of `- a2a:`."""

import re
from typing import Any

from pydantic import Field, field_validator

from uzda.contract.part import Count, Part, Seconds, Words
from uzda.toolkits.http import Headers, Prefix


class Settings(Part):
    name: Prefix = Field(description="The prefix of the tools' names.")
    url: Words = Field(description="The agent's card is at /.well-known/agent-card.json under it.")
    description: str = Field("", description="What the model is told of the agent. It never reads the card.")
    headers: Headers = Field({}, description="Sent with each request, and hidden from the model.", repr=False)
    data: dict[str, Any] = Field({}, description="Sent with each message, as a data part.")
    timeout: Seconds = Field(120, description="For one call.")
    max_bytes: Count = Field(5_000_000, description="The largest reply that is read.")

    @field_validator("url")
    @classmethod
    def _base(cls, url: str) -> str:
        if not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", url):
            raise ValueError("Expected an address such as https://billing.example/a2a. Credentials go in `headers`.")
        return url
