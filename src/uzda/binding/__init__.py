"""Joins a written contract to its Python: loads the tools, and checks that every name means something."""

import copy
from dataclasses import dataclass
from datetime import timedelta
from functools import cache, partial
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from uzda.binding import retrieval, tools
from uzda.binding.references import check_references
from uzda.contract.schema import Contract
from uzda.contract.source import Source
from uzda.data import decode, encode, plain
from uzda.journal.store import open_store
from uzda.patterns.graph import PYTHON_NAMES
from uzda.run.terms import Terms
from uzda.tools.arguments import LeanSchema
from uzda.tools.files import load_module
from uzda.tools.hook import Hook
from uzda.tools.tool import Tool
from uzda.types import ContractError, Json, UsageError


@dataclass
class Python:
    """The parts of an agent that are code, and so cannot be stored with its contract."""

    tools: list[Tool[Any, Any]]
    functions: dict[str, Hook]
    models: dict[str, type[BaseModel]]


class Binding:
    def __init__(self, source: Source, store: str | Path | None, python: Python | None = None) -> None:
        self.source, self._store = source, store
        self.python = python or Python([], {}, {})
        contract = self._parse(source)
        self.library = retrieval.library_of(source, contract, partial(open_store, store))
        self.memories = retrieval.memories_of(source, contract, partial(open_store, store))
        self._load(contract)
        self.terms = Terms(contract, self.python.tools, retrieval.aids_of(contract))
        check_references(source, self.terms)
        self.stored = encode(source.data)
        self.digest = sha256(self.stored).hexdigest()[:16]

    @classmethod
    def of(cls, fields: dict[str, Any], store: str | Path | None) -> Self:
        """A contract written in Python, where functions and Pydantic models may stand for names and schemas."""
        python = Python([], {}, {})
        if isinstance(listed := fields.get("tools"), list | tuple):
            python.tools = [it if isinstance(it, Tool) else Tool(it) for it in listed if callable(it)]
            fields["tools"] = [it for it in listed if not callable(it)]
        for key in ("inputs", "output"):
            if _is_model(fields.get(key)):
                python.models[key] = fields[key]
        if isinstance(graph := fields.get("graph"), dict):
            fields["graph"] = graph = {name: copy.copy(node) for name, node in graph.items()}
            for name, node in graph.items():
                if isinstance(node, dict) and callable(function := node.get("python")):
                    node["python"] = f"{name}()"
                    python.functions[node["python"]] = Hook(function, PYTHON_NAMES)
        # Agents of one name share runs and budgets, so unrelated ones must not share a default.
        name = f"agent-{sha256(ascii([fields.get('role'), fields.get('goal')]).encode()).hexdigest()[:6]}"
        binding = cls(Source.of(plain({"name": name} | _as_data(fields))), store, python)
        if "name" not in fields and any(budget.per == "agent" for budget in binding.terms.budgets):
            raise ContractError("A budget is kept under the agent's name, so give it one: Agent(name=…).")
        if "name" not in fields and (memory := binding.terms.contract.memory) and not memory.name:
            raise ContractError("Memories are kept under the agent's name, so give it one: Agent(name=…).")
        return binding

    def earlier(self, stored: bytes) -> Terms:
        """The terms of a run that began under another version of this contract."""
        contract = self._parse(Source(decode(stored)))
        return Terms(contract, self.python.tools, retrieval.aids_of(contract), today=self.terms)

    async def prepare(self, user: str | None, roles: tuple[str, ...], team: str | None) -> None:
        """Refuses a team that is not the caller's, and does the slow set-up, which no limit should count."""
        if team is not None:
            if not self.memories:
                raise UsageError("The contract has no `memory.team`, so no team can be named.")
            await self.memories.of(user, roles=roles, team=team).admit("read")
        if self.memories and user:
            await self.memories.finder.prepare()
        if self.library:
            await self.library.prepare()

    def _data(self, kind: str) -> Path:
        return open_store(self._store).files(kind)

    def _parse(self, source: Source) -> Contract:
        contract = source.parse()
        for key, model in self.python.models.items():
            if shape := getattr(contract, key):
                shape.model = model if source.data[key] == self.source.data[key] else None
        return contract

    def _load(self, contract: Contract) -> None:
        source, python, module = self.source, self.python, cache(load_module)
        given = [*python.tools, *retrieval.tools_of(self.library, self.memories)]
        python.tools = tools.load_tools(source, contract, given, module, self._data)
        for name, node in (contract.graph or {}).items():
            if node.python and node.python not in python.functions:
                place = ("graph", name, "python")
                file, _, function = node.python.rpartition(":")
                files = [file] if file else [entry.python for entry in contract.tools if entry.python]
                members = {key: it for file in files for key, it in vars(module(source.file(file, place))).items()}
                if isinstance(member := tools.function(source, members, function, place), Tool):
                    raise source.error(place, f"'{function}' is a tool. Use a `tool` node, so that it passes the gate.")
                python.functions[node.python] = Hook(member, PYTHON_NAMES)


def _is_model(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, BaseModel)


def _as_data(value: Any) -> Json:
    if _is_model(value):
        return value.model_json_schema(schema_generator=LeanSchema)
    if isinstance(value, dict):
        return {key: _as_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_data(item) for item in value]
    if callable(value):
        raise ContractError(f"A contract is stored with its runs, so it cannot hold {value!r}. Write it as text.")
    return value.total_seconds() if isinstance(value, timedelta) else value
