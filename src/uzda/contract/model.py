"""How a contract names a model: `PROVIDER:NAME`, or that with settings."""

import re
from functools import cache
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from uzda.contract.part import Count, Money, Part, Seconds, Variable, Words, short
from uzda.types import Json


def _without_password(url: str) -> str:
    if re.search(r"^[^/]*(//)?[^/]*@|[?&][\w-]*(key|token)=", url, re.IGNORECASE):
        raise ValueError("The journal keeps the contract, so a URL in it may hold no password or key. Use `key_env`.")
    return url


def _not_ours(options: dict[str, Json]) -> dict[str, Json]:
    if ours := options.keys() & {"model", "stream", "messages", "input", "system", "tools", "functions", "n"}:
        raise ValueError(f"The runtime sets `{min(ours)}` itself. Leave it out.")
    return options


class Price(Part):
    """US dollars for a million tokens."""

    input: Money = Field(description="Of what the model reads.")
    output: Money = Field(description="Of what it writes.")
    cached: Money | None = Field(None, description="Input read from the cache. By default as `input`.")
    cache_write: Money | None = Field(None, description="Input written to the cache. By default as `input`.")


class ModelChoice(Part):
    name: Words = Field(description="PROVIDER:NAME.")
    url: Annotated[Words, AfterValidator(_without_password)] | None = Field(
        None, description="The base URL. It is sent no key but the one that `key_env` names."
    )
    key_env: Variable | None = Field(None, description="The environment variable that holds the key.")
    ca_bundle: Words | None = Field(None, description="A file of certificates to trust for this provider.")
    rate: Count | None = Field(None, description="The most requests a minute, over all runs of the process.")
    stall: Seconds = Field(120, description="How long a reply may make no progress.")
    max_tokens: Count | None = Field(None, description="The most tokens in one reply.")
    window: Count | None = Field(None, description="How many tokens of input the model takes.")
    price: Price | None = Field(None, description="For a model whose price is not known.")
    local: bool = Field(False, description="It runs where personal data may go, so it needs no pseudonyms.")
    options: Annotated[dict[str, Json], AfterValidator(_not_ours)] = Field(
        {}, description="More fields for each request, such as `temperature`."
    )


OneModel = Annotated[ModelChoice, short(lambda name: {"name": name}, str | ModelChoice)]
Models = Annotated[
    tuple[OneModel, ...],
    BeforeValidator(
        lambda it: [it] if isinstance(it, str | dict) else it, json_schema_input_type=OneModel | list[OneModel]
    ),
]


class Chosen(tuple[ModelChoice, ...]):
    """A model that is wanted for being another, as a voter or a reviewer is. No other name overrides it."""


@cache
def chosen(spec: str) -> Models:
    return Chosen([ModelChoice(name=spec)])
