"""The parts of an agent that are code, and so cannot be stored with its contract."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from uzda.binding.tools import function
from uzda.contract.nodes import Node, every_node
from uzda.contract.schema import Contract
from uzda.contract.source import Source
from uzda.patterns.graph import PYTHON_NAMES
from uzda.tools.arguments import LeanSchema
from uzda.tools.hook import Hook
from uzda.tools.tool import Tool
from uzda.types import ContractError, Json

if TYPE_CHECKING:
    from uzda.binding import Binding


@dataclass
class Python:
    tools: list[Tool[Any, Any]] = field(default_factory=list)
    agents: dict[str, "Binding"] = field(default_factory=dict)
    given: dict[str, Callable[..., Any]] = field(default_factory=dict)
    """Functions that stood for names in a contract written in Python."""
    functions: dict[str, Any] = field(default_factory=dict)
    models: dict[str, type[BaseModel]] = field(default_factory=dict)

    def take(self, fields: dict[str, Any]) -> Json:
        """`fields` as data. Functions, agents and Pydantic models are kept here, and give way to names and schemas."""
        if isinstance(listed := fields.get("tools"), list | tuple):
            self.tools = [it if isinstance(it, Tool) else Tool(it) for it in listed if callable(it)]
            fields["tools"] = [self._line(it) for it in listed if not callable(it)]
        for key in ("inputs", "output"):
            if _is_model(fields.get(key)):
                self.models[key] = fields[key]
        return self._as_data(fields, ())

    def _line(self, line: Any) -> Any:
        line = {"agent": line} if hasattr(line, "binding") else line
        if isinstance(line, dict) and (other := getattr(line.get("agent"), "binding", None)):
            self.agents[name := other.terms.contract.name] = other
            return line | {"agent": name}
        return line

    def _as_data(self, value: Any, place: tuple[str, ...]) -> Json:
        if _is_model(value):
            return value.model_json_schema(schema_generator=LeanSchema)
        if isinstance(value, dict):
            return {key: self._as_data(item, (*place, str(key))) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._as_data(item, (*place, "")) for item in value]
        if callable(value) and place[:2] == ("guards", "python"):
            self.given[name := f"{getattr(value, '__name__', 'guard')}#{len(self.given) + 1}"] = value
            return name
        if callable(value) and place[0] in ("graph", "workflow") and place[-1] in ("python", "workflow"):
            self.given[name := f"{'.'.join(place[1:-1]) or 'workflow'}()"] = value
            return name
        if callable(value):
            raise ContractError(f"A contract is stored with its runs, so it cannot hold {value!r}. Write it as text.")
        return value.total_seconds() if isinstance(value, timedelta) else value

    def load_functions(self, source: Source, contract: Contract, module: Callable[[Path], ModuleType]) -> None:
        for at, node in every_node(contract.graph):
            if not (named := node.python or node.workflow):
                continue
            place = ("workflow",) if contract.workflow else (*at, node.kind)
            if not (found := self.given.get(named)):
                file, _, name = named.rpartition(":")
                files = [file] if file else [entry.python for entry in contract.tools if entry.python]
                members = {key: it for file in files for key, it in vars(module(source.file(file, place))).items()}
                if isinstance(found := function(source, members, name, place), Tool):
                    raise source.error(place, f"'{name}' is a tool. Use a `tool` node, so that it passes the gate.")
            if node.python:
                self.functions[named] = Hook(found, PYTHON_NAMES)
            elif fault := _misfit(found, node):
                raise source.error(place, fault)
            else:
                self.functions[named] = getattr(found, "as_workflow", found)


def _misfit(workflow: Callable[..., Any], node: Node) -> str | None:
    own = [] if hasattr(workflow, "as_workflow") else ["steps"]
    if own and not inspect.iscoroutinefunction(workflow):
        return "A workflow is an `async def` that takes `steps`."
    try:
        inspect.signature(workflow).bind(*own, **node.args)
    except TypeError as error:
        return f"It is called with {', '.join([*own, *node.args]) or 'nothing'}, which does not fit: {error}."
    return None


def _is_model(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, BaseModel)
