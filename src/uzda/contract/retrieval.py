"""The `knowledge:` and `memory:` sections of a contract."""

from typing import Annotated

from pydantic import BeforeValidator, Field, model_validator

from uzda.contract.model import OneModel
from uzda.contract.part import Condition, Count, Part, Seconds, Strings, Words, switch
from uzda.types import Json, Kind


class Retrieval(Part):
    embedder: OneModel | None = Field(
        None, description="`none`, `local:NAME` or PROVIDER:NAME. Default: a local one, if the extra is installed."
    )
    reranker: Words | None = Field(None, description="`none` or `local:NAME`. Default: likewise.")


class Knowledge(Retrieval):
    """Documents that the agent can search."""

    paths: Strings = Field(min_length=1, description="Folders and files.")
    access: dict[str, Strings] = Field({}, description="By path or pattern: the users and `role:NAME`s who may read.")
    metadata: dict[str, dict[str, Json]] = Field({}, description="By path or pattern: values to filter on.")
    filters: Strings = Field([], description="The keys of metadata that the model may filter on.")
    results: Annotated[Count, Field(le=50)] = Field(5, description="The most passages that one search gives.")
    cite: bool = Field(True, description="Whether an answer from the documents must cite them.")
    trusted: bool = Field(False, description="No outsider can put text into the documents.")
    secret: bool = Field(False, description="What is found must not leave.")

    @model_validator(mode="before")
    @classmethod
    def _bare(cls, data: Json) -> Json:
        return data if isinstance(data, dict) else {"paths": data}


class Team(Part):
    """Conditions on `user`, `roles` and `team`."""

    read: Condition = Field(description="Who may read it.")
    write: Condition = Field(description="Who may also write it.")


class Memory(Retrieval):
    """What the agent keeps from one conversation to the next."""

    name: Words | None = Field(None, description="Agents with one name here share memories. Default: the agent's.")
    tokens: Count = Field(1000, description="The most that is recalled before a turn.")
    summaries: bool = Field(True, description="Whether each conversation leaves a summary.")
    lessons: bool = Field(True, description="Whether a turn that went wrong leaves a lesson.")
    keep: dict[Kind, Seconds] = Field({}, description="How long each kind lasts. Default: for ever.")
    fade: Seconds = Field(90 * 86400, description="An unused memory loses half of its freshness in this time.")
    team: Team | None = Field(None, description="Who may read and write the memory of the team that a caller names.")


KnowledgeSection = Annotated[
    Knowledge | None, BeforeValidator(lambda it: it, json_schema_input_type=Knowledge | str | list[str] | None)
]
MemorySection = Annotated[Memory | None, switch(Memory)]
