"""The settings of each way of working. A graph's node and a call in Python take the same."""

from decimal import Decimal
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from uzda.contract.part import Condition, Count, Fields, Money, Part, Strings, Text, Words
from uzda.contract.shapes import Misfit
from uzda.data import explain, plain
from uzda.types import ContractError, Json

Share = Annotated[Decimal, Field(ge=0, le=1)]
Few = Annotated[Count, Field(le=50)]
Who = Annotated[Words, Field(description="`self`, a model as PROVIDER:NAME, or an agent under `tools`.")]


class Settings(Part):
    @classmethod
    def of(cls, given: Json) -> Self:
        """From Python, where a node's settings may also be passed on as they are."""
        try:
            return cls.model_validate(given.get("settings") or plain(given))
        except ValidationError as error:
            raise ContractError(f"Wrong settings for {cls.__name__.lower()}: {explain(error)}") from None


class Pattern(Settings):
    task: Text | None = Field(None, description="An f-string. Default: the user's message.")

    @model_validator(mode="before")
    @classmethod
    def _bare(cls, data: Json) -> Json:
        return {"task": data} if isinstance(data, str) else data

    def members(self) -> list[str]:
        """The models and agents that it names."""
        return []


class Plan(Pattern):
    tools: Strings | None = Field(None, description="Default: all that `authority` grants.")
    approve: Words | None = Field(None, description="Who must approve each plan: `user`, `operator` or a role.")
    options: Annotated[Count, Field(le=5)] = Field(1, description="How many plans the approver chooses among.")
    replans: Annotated[int, Field(ge=0, le=10)] = Field(2, description="How often the rest may be planned anew.")

    @model_validator(mode="after")
    def _someone_chooses(self) -> Self:
        if self.options > 1 and not self.approve:
            raise Misfit("options", "Somebody must choose among them. Add `approve`.")
        return self


class Reflect(Pattern):
    by: Who = "self"
    person: Words | None = Field(None, description="Who reviews in place of a model: `user`, `operator` or a role.")
    criteria: str = Field("", description="What the reviewer looks for.")
    rounds: Few = Field(2, description="The most reviews.")
    confidence: Share = Field(Decimal("0.7"), description="The reviewer's confidence at which a draft is accepted.")
    handover: bool = Field(True, description="Whether a last draft that is not accepted goes to a person.")

    def members(self) -> list[str]:
        return [self.by]


def _ballots(voters: Json) -> Json:
    if isinstance(voters, int) and not isinstance(voters, bool):
        voters = ["self"] * min(voters, 51)
    if isinstance(voters, dict):
        return [*voters.items()]
    return [(it, 1) for it in voters] if isinstance(voters, list) else voters


class Vote(Pattern):
    voters: Annotated[
        list[tuple[Who, Annotated[Money, Field(gt=0)]]],
        Field(min_length=1, max_length=50),
        BeforeValidator(_ballots, json_schema_input_type=int | list[str] | dict[str, float]),
    ] = Field(3, validate_default=True, description="A number of samples, a list of voters, or each one's weight.")
    field: Words | None = Field(None, description="The field of `output` that is voted on. Default: the whole answer.")
    confidence: Share = Field(Decimal("0.5"), description="The share of all votes under which a person decides.")

    def members(self) -> list[str]:
        return [who for who, _ in self.voters]


class Debate(Pattern):
    sides: Annotated[
        dict[Words, Who],
        Field(min_length=2, max_length=10),
        BeforeValidator(
            lambda it: dict.fromkeys(map(str, it), "self") if isinstance(it, list) else it,
            json_schema_input_type=list[str] | dict[str, str],
        ),
    ] = Field({"For": "self", "Against": "self"}, description="Positions, each with who argues it.")
    rounds: Few = Field(2, description="How often each side speaks.")
    judge: Who = "self"

    def members(self) -> list[str]:
        return [*self.sides.values(), self.judge]


class Role(Part):
    instructions: Words = Field(description="What this worker is to do.")
    tools: Strings = Field([], description="The only ones that it may call.")
    using: Who = "self"


class Supervise(Pattern):
    roles: dict[str, Role] = Field({}, description="Workers under this contract, each with its own tools.")
    agents: Strings = Field([], description="Workers with contracts of their own, from `tools`.")
    rounds: Few = Field(5, description="How often it may give out work.")

    @model_validator(mode="after")
    def _has_workers(self) -> Self:
        if not self.roles and not self.agents:
            raise ValueError("A supervisor needs `roles` or `agents`.")
        return self

    def members(self) -> list[str]:
        return [*self.agents, *(role.using for role in self.roles.values())]


class Auction(Pattern):
    agents: Strings = Field(min_length=1, description="The bidders, from `tools`.")
    confidence: Share = Field(Decimal("0.3"), description="The lowest bid that is considered.")

    def members(self) -> list[str]:
        return self.agents


class Action(Part):
    """One step of a method, a goal or a reflex."""

    name: Words | None = Field(None, description="Its result is then `state.<name>` for the steps after it.")
    tool: Words | None = Field(None, description="A call of this tool, task or agent with `args`.")
    args: dict[str, Condition] = Field({}, description="The call's arguments, as expressions.")
    agent: Words | None = Field(None, description="The loop, with this instruction and `tools`.")
    tools: Strings | None = Field(None, description="Default: all that `authority` grants.")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.tool) == bool(self.agent) or (self.args if self.agent else self.tools):
            raise ValueError("A step has either `tool` and its `args`, or `agent` and its `tools`.")
        return self


class Goal(Part):
    name: Words = Field(description="Each goal has its own.")
    priority: int = Field(0, description="The highest goes first.")
    when: Condition | None = Field(None, description="While it holds, the goal is wanted. Default: always.")
    until: Condition | None = Field(None, description="The goal is achieved. Default: when its steps are done.")
    steps: list[Action] = Field(min_length=1, description="What is done to reach it.")
    tries: Few = Field(1, description="How often its steps are gone through while `until` does not hold.")


class Goals(Settings):
    goals: list[Goal] = Field(min_length=1, description="What may be pursued.")

    @model_validator(mode="before")
    @classmethod
    def _bare(cls, data: Json) -> Json:
        return {"goals": data} if isinstance(data, list) else data

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len({goal.name for goal in self.goals}) < len(self.goals):
            raise ValueError("Two goals have the same name.")
        return self


class Method(Part):
    when: Condition | None = Field(None, description="Its precondition. Default: always.")
    steps: list[Action] = Field([], description="What is done, in order.")


class Known(Part):
    """A task that is done by declared methods, without the model. It is a tool of that name."""

    about: str = Field("", description="What a model is told of it.")
    takes: Fields | None = Field(None, description="Its arguments, written like `inputs`.")
    methods: list[Method] = Field(min_length=1, description="The first whose `when` holds is used.")


class Reflex(Part):
    """Answers the user's message before any model sees it."""

    when: Condition = Field(description="The first reflex for which this holds answers.")
    steps: list[Action] = Field([], description="What is done first.")
    say: Text | None = Field(None, description="The answer, as an f-string.")
    output: dict[str, Condition] | None = Field(None, description="The answer's fields, as expressions.")
    handover: Text | None = Field(None, description="Why a person takes over. Their words are the answer.")

    @model_validator(mode="after")
    def _one_answer(self) -> Self:
        if sum(it is not None for it in (self.say, self.output, self.handover)) != 1:
            raise ValueError("A reflex has exactly one of: say, output, handover.")
        return self
