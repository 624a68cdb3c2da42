"""A contract bound to its tools: which rules, facts and limits hold for each, across all that it extends."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import islice
from typing import Any

from uzda.contract.conditions import Expr
from uzda.contract.schema import Contract, Limits, Policy, Rule
from uzda.run.aid import Aid
from uzda.run.screening import Guards
from uzda.tools.tool import Tool
from uzda.types import Json, Level


@dataclass(frozen=True, slots=True)
class Grant:
    """What one layer says of one tool: the rules under `key`, by their numbers there."""

    layer: int
    key: str
    rules: tuple[tuple[int, Rule], ...]

    @property
    def name(self) -> str:
        return f"policy {self.key}" if self.layer else self.key

    def label(self, number: int, rule: Rule) -> str:
        """How the journal names one of these rules."""
        label = self.name if len(self.rules) == 1 else f"{self.name}, rule {number + 1}"
        return f"{label}: {rule.when.text}" if rule.when else label


class Terms:
    """Layer 0 is the contract, 1 the policy that it extends, and so on. Every layer must let a call through."""

    def __init__(
        self,
        contract: Contract,
        tools: Iterable[Tool[Any, Any]],
        aids: Sequence[Aid] = (),
        today: "Terms | None" = None,
    ) -> None:
        self.contract, self.aids = contract, aids
        self.functions: Mapping[str, Any] = {}
        """What the graph's `python` and `workflow` nodes name."""
        self.guards: Guards | None = None
        self.secrets: set[str] = set()
        """The environment variables that the team's contracts call secret."""
        self.team: dict[str, Terms] = {}
        """Every agent that work can reach from this one, by name."""
        self.today = today
        """For a run that started under an older contract: the present one, whose refusals hold too."""
        self.layers = list(contract.layers())
        self.lets = _lets(self.layers)
        self._under: dict[Terms, Terms] = {}
        self.tools = {tool.name: self._with_effect(tool) for tool in tools}
        self.grants = {name: grants for name, tool in self.tools.items() if (grants := self._grants(tool))}
        self.offered = dict.fromkeys(it for it in self.grants if not ((duty := self.tools[it].duty) and duty.hidden))
        """The tools that a model may call."""
        self.limits = _tightest([layer.limits for layer in self.layers])
        self.handover = [(rule, i) for i, layer in enumerate(self.layers) for rule in layer.handover]
        self.done_when = [(check, i) for i, layer in enumerate(self.layers) for check in layer.done_when]
        self.cache: dict[str, tuple[float, Json]] = {}
        """Results of the reads that ask for it, each with the time until which it holds."""
        self.budgets = [budget for layer in self.layers for budget in layer.budgets]

    @property
    def team_tools(self) -> dict[str, Tool[Any, Any]]:
        """Every tool that a run of this agent may call, its sub-agents' too."""
        return {name: it for member in self.team.values() for name, it in member.tools.items()}

    def of(self, agent: str) -> "Terms":
        """The terms of the agent that an event names. One that has left the team has no tools here."""
        return (self.team[agent].under(self) if agent in self.team else Terms(self.contract, ())) if agent else self

    def under(self, other: "Terms") -> "Terms":
        """These terms when working for `other`, whose policies bound the calls here as well."""
        if len(other.layers) > 1 and other not in self._under:
            it = self._under[other] = copy.copy(self)
            more = [
                Policy.model_construct(let=it.let, authority=it.authority, allow=it.allow) for it in other.layers[1:]
            ]
            it.layers, it._under, first = self.layers + more, {}, len(self.layers)
            it.lets = self.lets + _lets(it.layers)[first:]
            it.grants = {
                name: grants
                + [
                    grant
                    for i, layer in enumerate(more, first)
                    for grant in islice(_matches(i, layer, self.tools[name]), 1)
                ]
                for name, grants in self.grants.items()
            }
            if other.today:
                it.today = (self.today or self).under(other.today)
        return self._under.get(other, self)

    def _with_effect(self, tool: Tool[Any, Any]) -> Tool[Any, Any]:
        if tool.facts.effect:
            return tool
        named = [it.authority[tool.name] for it in self.layers if it.authority and tool.name in it.authority]
        reads = named and all(any(rule.level == "analyse" for rule in rules) for rules in named)
        # Where a policy covers the tool by a pattern only, the contract's word does not make it a read.
        patterns = [
            key for it in self.layers[1:] if tool.name not in (it.authority or ()) for key in it.authority or ()
        ]
        reads = reads and not any(fnmatchcase(tool.name, key) for key in patterns)
        tool = copy.copy(tool)
        tool.facts = tool.facts.model_copy(update={"effect": "read" if reads else "critical"})
        return tool

    def _grants(self, tool: Tool[Any, Any]) -> list[Grant]:
        grants = [grant for i, layer in enumerate(self.layers) if (grant := next(_matches(i, layer, tool), None))]
        if tool.duty:
            given = Grant(0, f"the {tool.duty.section} section", ((0, Rule(level=_usual(tool, "act"))),))
            if not any(getattr(it, tool.duty.section, None) for it in self.layers):  # an earlier contract
                return []
            if tool.duty.floor:
                return [Grant(0, given.key, ((0, tool.duty.floor),)), *grants]
            return grants if grants and not grants[0].layer else [given, *grants]
        if all(layer.authority is None for layer in self.layers):
            rule = Rule(level=_usual(tool, "propose"), by=None if tool.reads else "user")
            return [Grant(0, "the default authority", ((0, rule),))]
        # A policy's patterns bound what a contract grants. They do not hand it tools that it left out.
        first = next(i for i, layer in enumerate(self.layers) if layer.authority is not None)
        return grants if any(grant.layer == first or grant.key == tool.name for grant in grants) else []


def _lets(layers: list[Policy]) -> list[dict[str, tuple[Expr, int]]]:
    """For each layer, the names that it can use, each with the layer that defines it."""
    return [
        {name: (expr, i) for i in reversed(range(first, len(layers))) for name, expr in layers[i].let.items()}
        for first in range(len(layers))
    ]


def _usual(tool: Tool[Any, Any], for_writes: Level) -> Level:
    """`analyse` would hold an agent or a task to reading."""
    return "act" if tool.program else "analyse" if tool.reads else for_writes


def _matches(number: int, layer: Policy, tool: Tool[Any, Any]) -> Iterator[Grant]:
    authority = layer.authority or {}
    if tool.name in authority:
        yield Grant(number, tool.name, tuple(enumerate(authority[tool.name])))
    for key, rules in authority.items():
        if fnmatchcase(tool.name, key):
            kept = tuple((i, rule) for i, rule in enumerate(rules) if tool.reads or rule.level != "analyse")
            if kept or not rules:
                yield Grant(number, key, kept)
    if number and any(fnmatchcase(tool.name, key) for key in authority):
        yield Grant(number, tool.name, ())  # the policy allows such a name for reading only


def _tightest(layers: list[Limits]) -> Limits:
    stated: dict[str, Any] = {}
    calls: dict[str, int] = {}
    for limits in layers:
        for name in limits.model_fields_set - {"calls"}:
            if (value := getattr(limits, name)) is not None:
                stated[name] = min(value, stated.get(name, value))
        calls |= {tool: min(most, calls.get(tool, most)) for tool, most in limits.calls.items()}
    return layers[0].model_copy(update=stated | {"calls": calls})
