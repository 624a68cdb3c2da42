"""What a contract may say. The published JSON Schema is made from these classes."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from uzda.contract.guards import Guards, Privacy
from uzda.contract.model import Models
from uzda.contract.nodes import Node
from uzda.contract.part import (
    Condition,
    Count,
    Fields,
    Money,
    Output,
    Part,
    Seconds,
    Strings,
    Text,
    Vouch,
    Words,
    short,
)
from uzda.contract.patterns import Known, Reflex
from uzda.contract.retrieval import KnowledgeSection, MemorySection
from uzda.contract.shapes import Misfit
from uzda.contract.triggers import Name, Recipient, RemindersSection, TelegramSection, Trigger
from uzda.types import Effect, Json, Level

TOOLKITS = ("mcp", "a2a", "workspace", "sandbox", "code", "web", "openapi", "sql", "skills")


class Rule(Part):
    when: Condition | None = Field(None, description="Without it, the rule always matches.")
    level: Level = Field(description="What happens to the call.")
    why: Text | None = Field(None, description="An f-string: for the model on `deny`, for the approver on `propose`.")
    by: Words | None = Field(None, description="Who approves: `user`, or an operator's role.")
    vouch: Vouch = Field(
        False, description="`when` has checked these arguments as destinations or, with true, the whole call."
    )

    @model_validator(mode="before")
    @classmethod
    def _no_blank_condition(cls, data: Json) -> Json:
        if isinstance(data, dict) and data.get("when", "") is None:
            raise Misfit("when", "This is empty. Leave `when` out for a rule that always matches.")
        return data


class Check(Part):
    check: Condition = Field(description="What must hold of the answer, `output`.")
    why: Text | None = Field(None, description="What the model is told when the check fails.")


class Handover(Part):
    when: Condition | None = Field(None, description="With it the runtime hands over; without it the model judges.")
    why: Text = Field(description="For the person who takes over.")


class Limits(Part):
    steps: Count = Field(25, description="Model replies per user turn.")
    seconds: Seconds = Field(600, description="Working time per user turn, without waiting and downtime.")
    tokens: Count = Field(500_000, description="Input and output tokens per user turn.")
    cost: Money | None = Field(None, description="US dollars per user turn.")
    context: Count | None = Field(None, description="Tokens in one request. Default: what the model takes.")
    results: Count = Field(32_000, description="Tokens of tool results in a request, before the old give way.")
    repeats: Count = Field(
        3, description="Replies without progress before the model is told, and again before a person is."
    )
    tools: Count = Field(40, description="Tools shown to the model. With more, it searches for them.")
    visits: Count = Field(25, description="Visits to one node of a graph per user turn.")
    parallel: Count = Field(32, description="Branches of one fork that run at once.")
    depth: Annotated[Count, Field(le=10)] = Field(3, description="Agents within agents, and hand-offs in one turn.")
    calls: dict[str, Annotated[int, Field(ge=0)]] = Field({}, description="Calls of each tool in the whole run.")
    wait: Seconds = Field(72 * 3600, description="How long a request waits for a person.")


class Budget(Part):
    tool: Words = Field(description="The tool whose calls count.")
    sum: str | None = Field(None, description="The argument to add up. Without it, calls are counted.")
    max: Money = Field(description="The most within any one `period`.")
    per: Literal["agent", "user"] = Field("agent", description="Whose calls count together.")
    period: Seconds = Field(description="A sliding window, such as 1d.")


class Facts(Part):
    """What the gate knows about a tool."""

    effect: Effect | None = Field(None, description="Default: `read` if it is named under `analyse`, else `critical`.")
    trusted: bool = Field(False, description="No outsider can put free text into its result.")
    secret: bool = Field(False, description="Its result must not leave.")
    to: dict[str, Words] = Field({}, description="The arguments that name where data goes, each with its kind.")
    idempotent: bool = Field(False, description="A repeat with the same `call.key` is harmless.")
    once: Strings | None = Field(None, description="The arguments that name a deed which may happen only once.")
    timeout: Seconds = Field(60, description="After this, a write is in doubt.")
    cache: Seconds | None = Field(None, description="How long the result of a read is used again.")
    fallback: Words | None = Field(None, description="A read to call when this one fails.")


class ToolSource(Part):
    """A file of tools, or one of the toolkits. Each toolkit reads its own settings, and only when it is used."""

    python: Words | None = Field(None, description="A file, of which every @tool is taken.")
    agent: Words | None = Field(None, description="Another contract, as a tool of its name that takes a `task`.")
    handoff: bool = Field(False, description="That agent takes the conversation over, and is not given a task.")
    mcp: Json = Field(None, description="The tools of an MCP server.")
    a2a: Json = Field(None, description="A remote A2A agent.")
    workspace: Json = Field(None, description="The files of a folder.")
    sandbox: Json = Field(None, description="Commands, within walls.")
    code: Json = Field(None, description="Scripts that call the other tools.")
    web: Json = Field(None, description="Pages, feeds and search.")
    openapi: Json = Field(None, description="The operations of an HTTP API.")
    sql: Json = Field(None, description="Read-only queries.")
    skills: Json = Field(None, description="Instructions that are loaded when needed.")
    declare: dict[str, Facts] = Field({}, description="Facts, by the name of a tool or by a pattern.")

    @property
    def kind(self) -> str:
        return min(self.model_fields_set - {"declare", "handoff"})

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        kinds = self.model_fields_set - {"declare", "handoff"}
        if len(kinds) != 1 or (self.kind not in TOOLKITS and not getattr(self, self.kind)):
            raise ValueError(f"Each line under `tools` has exactly one of: python, agent, {', '.join(TOOLKITS)}.")
        if self.handoff and not self.agent:
            raise Misfit("handoff", "Only an `agent` can take a conversation over.")
        if self.agent and self.declare:
            raise Misfit("declare", "An agent has no facts of its own. Its tools have them, in its contract.")
        return self


class File(Part):
    file: str = Field(description="The file that has the text.")


Rules = Annotated[list[Rule], short(lambda level: [{"level": level}], Level | list[Rule])]


class Policy(Part):
    """The part of a contract that agents can share through `extends`."""

    extends: Annotated["Policy | None", WithJsonSchema({"type": "string"})] = Field(
        None, description="A policy file that this one can tighten and never loosen."
    )
    instructions: Annotated[str, BeforeValidator(lambda text: text, json_schema_input_type=str | File)] = Field(
        "", description="What the model is told: text, or a file."
    )
    let: dict[str, Condition] = Field({}, description="Named expressions, evaluated when used.")
    authority: dict[str, Rules] | None = Field(None, description="For each tool or pattern, a level or rules.")
    allow: dict[str, Strings] = Field({}, description="Destinations that are vouched for, by kind.")
    limits: Limits = Field(default_factory=Limits.model_construct, description="Where a run stops.")
    budgets: list[Budget] = Field([], description="Caps that hold across runs.")
    handover: list[Annotated[Handover, short(lambda why: {"why": why}, str | Handover)]] = Field(
        [], description="When a person takes over."
    )
    guards: Guards = Field(
        default_factory=Guards.model_construct, description="Checks on what goes in and comes out."
    )  # to validate would build its schema again
    privacy: Privacy | None = Field(None, description="Consents, and how long runs are kept.")
    done_when: list[Check] = Field([], description="Checked before each answer is accepted.")

    @model_validator(mode="before")
    @classmethod
    def _blank_authority_grants_nothing(cls, data: Json) -> Json:
        return data | {"authority": {}} if isinstance(data, dict) and data.get("authority", "") is None else data

    def layers(self) -> Iterator["Policy"]:
        """This one, then what it extends, and so on."""
        yield self
        if self.extends:
            yield from self.extends.layers()


class Contract(Policy):
    """An Uzda agent's contract."""

    name: Words = Field("agent", description="Default: the folder's name.")
    role: Words = Field(description="Who the agent is.")
    goal: Words = Field(description="What it is for.")
    inputs: Fields | None = Field(None, description="Structured input: type names, lists of values or JSON Schemas.")
    tools: list[
        Annotated[ToolSource, short(lambda kind: {kind: None} if kind in TOOLKITS else kind, str | ToolSource)]
    ] = Field([], description="Files of tools, toolkits and other agents.")
    output: Output = Field(None, description="The answer's fields. Default: text.")
    graph: Annotated[dict[str, Node], Field(min_length=1)] | None = Field(None, description="Replaces the free loop.")
    workflow: Words | None = Field(None, description="An async function, as file.py:name, that replaces the loop.")
    tasks: dict[str, Known] = Field({}, description="Tasks that declared methods do, without the model.")
    reflexes: list[Reflex] = Field([], description="Rules that answer a message before the model is asked.")
    model: Models = Field((), description="A model, or a fallback chain.")
    knowledge: KnowledgeSection = Field(None, description="Documents that the agent can search, and must cite.")
    memory: MemorySection = Field(None, description="What it keeps from one conversation to the next.")
    triggers: dict[Name, Trigger] = Field({}, description="Schedules and webhooks that start runs, by name.")
    reminders: RemindersSection = Field(None, description="Lets the model have itself started later.")
    telegram: TelegramSection = Field(None, description="A bot, for chat, approvals and publishing.")
    notices: list[Recipient] = Field([], description="Who is told of requests, failures and answers.")
    notes: bool = Field(False, description="Lets the model keep a checklist and notes, which outlive its context.")

    @model_validator(mode="before")
    @classmethod
    def _a_workflow_is_one_node(cls, data: Json) -> Json:
        if not isinstance(data, dict) or not isinstance(data.get("workflow"), str):
            return data
        if "graph" in data:
            raise Misfit("workflow", "A contract has a `graph` or a `workflow`. A graph may have `workflow` nodes.")
        return data | {"graph": {"workflow": {"workflow": data["workflow"]}}}
