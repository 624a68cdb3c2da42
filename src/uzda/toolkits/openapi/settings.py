"""The value of `- openapi:`."""

from pydantic import Field

from uzda.contract.part import Count, Part, Seconds, Strings, Words
from uzda.toolkits.http import Base, Headers, Prefix


class Settings(Part):
    name: Prefix = Field(description="The prefix of the tools' names.")
    spec: Words = Field(description="An OpenAPI 3.0 or 3.1 file, in JSON or YAML.")
    url: Base = Field(description="What the operations' paths are added to.")
    headers: Headers = Field({}, description="Sent with each request, and hidden from the model.", repr=False)
    query: dict[str, str] = Field({}, description="The same, as query parameters.", repr=False)
    public: Strings = Field([], description="Names in `headers` and `query` whose values are no secret.")
    operations: Strings = Field(["*"], description="The operations to take, by id or by pattern.")
    timeout: Seconds = Field(30, description="For one call.")
    max_bytes: Count = Field(5_000_000, description="The largest reply that is read.")
