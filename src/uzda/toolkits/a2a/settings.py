"""The value of `- a2a:`."""

from typing import Any

from pydantic import Field

from uzda.contract.part import Count, Part, Seconds
from uzda.toolkits.http import Base, Headers, Prefix


class Settings(Part):
    name: Prefix = Field(description="The prefix of the tools' names.")
    url: Base = Field(description="The agent's card is at /.well-known/agent-card.json under it.")
    description: str = Field("", description="What the model is told of the agent. It never reads the card.")
    headers: Headers = Field({}, description="Sent with each request, and hidden from the model.", repr=False)
    data: dict[str, Any] = Field({}, description="Sent with each message, as a data part.")
    timeout: Seconds = Field(120, description="For one call.")
    max_bytes: Count = Field(5_000_000, description="The largest reply that is read.")
