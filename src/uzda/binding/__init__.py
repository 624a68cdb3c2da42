"""Joins a written contract to its Python: loads the tools and the team, and checks that every name means something."""

import asyncio
import re
from collections.abc import Iterator
from functools import cache, partial, reduce
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

from uzda.binding import guarding, retrieval, tools, triggering
from uzda.binding.python import Python
from uzda.binding.work import check_references
from uzda.contract.nodes import every_node
from uzda.contract.schema import Contract
from uzda.contract.source import Source
from uzda.contract.yaml_file import Place
from uzda.data import decode, encode, plain
from uzda.journal.journal import Journal
from uzda.journal.store import open_store
from uzda.masking import environment
from uzda.models.base import Model
from uzda.models.cache import on_daemon
from uzda.patterns.delegation import agent_tool
from uzda.run.aid import Aid
from uzda.run.terms import Terms
from uzda.tools.files import load_module
from uzda.tools.tool import NAME, Tool
from uzda.types import ContractError, Json, UsageError

TEAM = "$team"
"""The key under which a stored contract has those of its team."""


class Binding:
    model: Model | str | None = None
    deps: Any = None

    def __init__(
        self,
        source: Source,
        store: str | Path | None,
        python: Python | None = None,
        loading: dict[Path, "Binding"] | None = None,
    ) -> None:
        """`loading` has the files that are being loaded together, as agents may name each other."""
        self.source, self._store, self.python = source, store, python or Python()
        self.models: dict[str, Model] = {}
        self.contract = contract = self._parse(source)
        self._loading = {} if loading is None else loading
        self._loading[source.path.resolve() if source.path else Path()] = self
        self.library = retrieval.library_of(source, contract, partial(open_store, store))
        self.memories = retrieval.memories_of(source, contract, partial(open_store, store))
        self._load(contract)
        self.terms = self._terms(contract)
        for each in self._loading.values() if loading is None else ():
            each._join()

    @classmethod
    def of(cls, fields: dict[str, Any], store: str | Path | None) -> Self:
        """A contract written in Python, where functions and Pydantic models may stand for names and schemas."""
        python = Python()
        # Agents of one name share runs and budgets, so unrelated ones must not share a default.
        name = f"agent-{sha256(ascii([fields.get('role'), fields.get('goal')]).encode()).hexdigest()[:6]}"
        binding = cls(Source.of(plain({"name": name} | python.take(fields))), store, python)
        if "name" not in fields and any(budget.per == "agent" for budget in binding.terms.budgets):
            raise ContractError("A budget is kept under the agent's name, so give it one: Agent(name=…).")
        if "name" not in fields and (memory := binding.contract.memory) and not memory.name:
            raise ContractError("Memories are kept under the agent's name, so give it one: Agent(name=…).")
        return binding

    def earlier(self, stored: bytes) -> Terms:
        """The terms of a run that began under another version of this contract, or of its team's."""
        data = decode(stored)
        others = data.pop(TEAM, {})
        terms = self._earlier(data)
        for name, member in self.team.items():
            then = member._earlier(others[name]) if name in others else member.terms
            terms.team[name] = terms if member is self else then
        return terms

    async def prepare(self, user: str | None, roles: tuple[str, ...], team: str | None) -> None:
        """Refuses a team that is not the caller's, and does the slow set-up, which no limit should count."""
        if team is not None:
            if not self.memories:
                raise UsageError("The contract has no `memory.team`, so no team can be named.")
            await self.memories.of(user, roles=roles, team=team).admit("read")
        if self._finds_names:
            from uzda.personal import prepare_names

            await asyncio.wrap_future(on_daemon(prepare_names))
        for member in self.team.values():
            if member.memories and user:
                await member.memories.finder.prepare()
            if member.library:
                await member.library.prepare()

    def cover(self, journal: Journal) -> None:
        """Tells a run's journal what must not reach it, or whoever watches it."""
        journal.heralds = bool(self.contract.notices or self.contract.telegram)
        if self.terms.secrets:
            journal.secrets = environment(self.terms.secrets)
        if places := {at for it in self.terms.team.values() if it.guards for at in it.guards.places}:
            from uzda.guards.veil import veiled

            journal.veil = partial(veiled, places)

    def mask(self, text: str) -> str:
        return reduce(lambda text, member: member.source.mask(text), self.team.values(), text)

    def _earlier(self, data: Json) -> Terms:
        return self._terms(self._parse(Source(data)), today=self.terms)

    def _terms(self, contract: Contract, today: Terms | None = None) -> Terms:
        terms = Terms(contract, self.python.tools, [*_reflexes(contract), *retrieval.aids_of(contract)], today)
        terms.functions, terms.guards = self.python.functions, guarding.screen_of(contract, self.python)
        return terms

    def _parse(self, source: Source) -> Contract:
        contract = source.parse()
        for key, model in self.python.models.items():
            if shape := getattr(contract, key):
                shape.model = model if source.data[key] == self.source.data[key] else None
        return contract

    def _load(self, contract: Contract) -> None:
        source, python, module = self.source, self.python, cache(load_module)
        given = [*python.tools, *retrieval.tools_of(self.library, self.memories), *self._tasks(contract)]
        given += guarding.consent_tools(contract, partial(open_store, self._store))
        given += triggering.tools_of(contract, partial(open_store, self._store))
        guarding.load_guards(source, contract, python, module)
        files = lambda kind: open_store(self._store).files(kind)  # noqa: E731
        python.tools = tools.load_tools(source, contract, given, module, files, self._agent)
        python.load_functions(source, contract, module)

    def _tasks(self, contract: Contract) -> Iterator[Tool[Any, Any]]:
        for name, task in contract.tasks.items():
            from uzda.patterns.methods import task_tool

            self._check_name(name, ("tasks", name))
            yield task_tool(name, task)

    def _agent(self, named: str, place: Place, hands_off: bool) -> Tool[Any, Any]:
        if not (other := self.python.agents.get(named)):
            folder = (self.source.folder / named).is_dir()
            path = self.source.file(f"{named}/agent.yaml" if folder else named, place).resolve()
            other = self._loading.get(path) or Binding(Source.read(path), self._store, None, self._loading)
            self.python.agents[named] = other
        self._check_name(other.contract.name, place)
        return agent_tool(other.contract, hands_off=hands_off)

    def _check_name(self, name: str, place: Place) -> None:
        if not re.fullmatch(NAME, name):
            raise self.source.error(
                place, f"'{name}' becomes a tool, so its name needs Latin letters, digits, _ and -."
            )

    def _join(self) -> None:
        """Once all are loaded: finds whom work can reach from here, and checks the names."""
        self.team, ahead = {self.contract.name: self}, [self]
        for member in ahead:
            for other in member.python.agents.values():
                if (name := other.contract.name) not in self.team:
                    ahead.append(self.team.setdefault(name, other))
                elif self.team[name] is not other and self.team[name].source.data != other.source.data:
                    raise self.source.error(("tools",), f"Two agents of this team are called '{name}'. Rename one.")
        given = self.contract.inputs.fields if self.contract.inputs else ()
        for name, member in self.team.items():
            needed = member.contract.inputs.schema.get("required", ()) if member.contract.inputs else ()
            if lacking := [it for it in needed if it not in given]:
                raise self.source.error(("tools",), f"{name} needs the input '{lacking[0]}', so declare it here too.")
        self.terms.team = {name: member.terms for name, member in self.team.items()}
        guards = [guard for member in self.team.values() for _, _, guard in guarding.every_guard(member.contract)]
        self.terms.secrets = {name for it in guards for name in getattr(it, "env", ())}
        self.terms.secrets |= {it for member in self.team.values() for it in _keys(member.contract)}
        self.terms.secrets |= {it for member in self.team.values() for it in triggering.secrets_of(member.contract)}
        self._finds_names = any(getattr(it, "names", False) for it in guards)
        self.keep = min(
            (it.privacy.keep for it in self.contract.layers() if it.privacy and it.privacy.keep), default=None
        )
        check_references(self.source, self.terms)
        self.source.refuse(triggering.faults(self.contract, self.terms.limits.wait))
        others = {name: member.source.data for name, member in self.team.items() if member is not self}
        self.stored = encode(self.source.data | ({TEAM: others} if others else {}))
        self.digest = sha256(self.stored).hexdigest()[:16]


def _keys(contract: Contract) -> Iterator[str]:
    """The variables that hold the keys of its models."""
    choices = [*contract.model, *(it for _, node in every_node(contract.graph) for it in node.using)]
    choices += [it.embedder for it in (contract.knowledge, contract.memory) if it and it.embedder]
    return (it.key_env for it in choices if it.key_env)


def _reflexes(contract: Contract) -> Iterator[Aid]:
    if contract.reflexes:
        from uzda.patterns.methods import Reflexes

        yield Reflexes(contract.reflexes)
