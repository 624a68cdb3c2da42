from pydantic import Field

from uzda.contract.part import Count, Part, Seconds


class Settings(Part):
    """Lets the model call its tools from a script."""

    seconds: Seconds = Field(5, description="How long a script may compute. Its calls are not counted.")
    megabytes: Count = Field(100, description="How much memory it may use.")
