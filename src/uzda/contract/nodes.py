"""The nodes of a graph."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from uzda.contract.model import Models
from uzda.contract.part import Condition, Output, Part, Strings, Text, Words, short
from uzda.contract.patterns import Auction, Debate, Goals, Plan, Reflect, Supervise, Vote
from uzda.contract.shapes import Misfit
from uzda.contract.yaml_file import Place
from uzda.types import Json

PATTERNS = ("plan", "reflect", "vote", "debate", "supervise", "auction")
_PLAIN = ("model", "agent", "tool", "python", "ask", "say", "handover")
NODE_KINDS = (*_PLAIN, "parallel", "map", "graph", "workflow", *PATTERNS, "goals")
SHAPED = ("model", "agent", *PATTERNS[:-1])
"""The kinds whose result a model writes."""
_BELONGS = {"args": ("tool", "workflow"), "tools": ("agent",), "output": SHAPED, "each": ("map",)}


class Edge(Part):
    when: Condition | None = Field(None, description="Without it, the edge always matches.")
    to: str = Field(description="The next node.")


class Node(Part):
    model: Words | None = Field(None, description="One model call with this instruction.")
    agent: Words | None = Field(None, description="The loop, with this instruction and `tools`.")
    tool: Words | None = Field(None, description="A call of this tool with `args`.")
    python: Words | None = Field(None, description="A function without effects, as file.py:name.")
    ask: Text | None = Field(None, description="A question to the user.")
    say: Text | None = Field(None, description="Words for the user.")
    handover: Text | None = Field(None, description="Why a person takes over.")
    parallel: Annotated[dict[str, "Node"], Field(min_length=1)] | None = Field(
        None, description="Branches that run at once. `next` is their join."
    )
    map: Condition | None = Field(None, description="A list. The node `each` runs for every `item` of it.")
    graph: Annotated[dict[str, "Node"], Field(min_length=1)] | None = Field(None, description="A sub-graph.")
    workflow: Words | None = Field(None, description="A workflow or an LLM function, as file.py:name.")
    plan: Plan | None = Field(None, description="The model plans, and the plan is carried out.")
    reflect: Reflect | None = Field(None, description="A draft is reviewed and revised.")
    vote: Vote | None = Field(None, description="Several answers are counted.")
    debate: Debate | None = Field(None, description="Sides argue, and a judge decides.")
    supervise: Supervise | None = Field(None, description="The model directs workers.")
    auction: Auction | None = Field(None, description="Agents bid for the task.")
    goals: Goals | None = Field(None, description="Goals are pursued by priority.")
    each: "Node | None" = Field(None, description="With `map`: the node for every item.")
    args: dict[str, Condition] = Field({}, description="Arguments, as expressions.")
    tools: Strings | None = Field(None, description="With `agent`. Default: all that `authority` grants.")
    output: Output = Field(None, description="The fields of its result. Default: text.")
    using: Models = Field((), description="The model for this node. Default: the contract's.")
    sees: Strings | None = Field(None, description="The nodes whose results the model is shown. Default: all so far.")
    next: Annotated[list[Edge], short(lambda node: [{"to": node}], str | list[Edge])] = Field(
        [], description="A node, or edges of which the first match wins. Without it, the result is the answer."
    )
    choose: Annotated[
        dict[str, str],
        BeforeValidator(
            lambda nodes: dict.fromkeys(map(str, nodes), "") if isinstance(nodes, list) else nodes,
            json_schema_input_type=list[str] | dict[str, str],
        ),
    ] = Field({}, description="Nodes among which the model chooses, each with a word on when.")
    on_error: str | None = Field(None, description="The node to go to if it fails. Default: a person takes over.")

    @property
    def kind(self) -> str:
        return next(kind for kind in NODE_KINDS if getattr(self, kind) is not None)

    @property
    def last(self) -> bool:
        return not self.next and not self.choose

    @property
    def asks_the_model(self) -> bool:
        """Whether it surely does, unless it names models of its own."""
        return bool(self.choose) or self.kind in ("model", "agent", "plan", "reflect", "supervise")

    def inner(self) -> Iterator[tuple[Place, "Node"]]:
        """The nodes directly within this one."""
        if self.each:
            yield ("each",), self.each
        yield from (((self.kind, name), it) for name, it in (self.parallel or self.graph or {}).items())

    @model_validator(mode="before")
    @classmethod
    def _defaults_will_do(cls, data: Json) -> Json:
        return data | {it: {} for it in PATTERNS if data.get(it, 0) is None} if isinstance(data, dict) else data

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in NODE_KINDS) != 1:
            raise ValueError(f"A node needs exactly one of: {', '.join(NODE_KINDS)}.")
        for key, kinds in _BELONGS.items():
            if key in self.model_fields_set and self.kind not in kinds:
                raise Misfit(
                    key,
                    f"`{key}` belongs to {' and '.join(kinds)} nodes only.",
                )
        if self.next and self.choose:
            raise Misfit("choose", "A node has `next` or `choose`, not both.")
        if self.map and not self.each:
            raise Misfit("map", "It needs `each`: the node to run for every item.")
        if not self.graph and any(not it.last or it.on_error for _, it in self.inner()):
            raise Misfit(self.kind, "A branch has no `next`, `choose` or `on_error`. For a path, make it a `graph`.")
        return self


def every_node(graph: Mapping[str, Node] | None) -> Iterator[tuple[Place, Node]]:
    """At any depth, each with its place in the contract."""
    ahead: list[tuple[Place, Node]] = [(("graph", name), node) for name, node in (graph or {}).items()]
    for place, node in ahead:
        yield place, node
        ahead += [((*place, *within), it) for within, it in node.inner()]
