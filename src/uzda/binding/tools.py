"""The tools that a contract's `tools:` lines stand for, with the facts that it declares for them."""

import copy
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from uzda.contract.part import is_pattern
from uzda.contract.schema import TOOLKITS, Contract, ToolSource
from uzda.contract.source import Source
from uzda.contract.yaml_file import Place
from uzda.patterns import built_in
from uzda.toolkits import Site
from uzda.tools.tool import Tool
from uzda.types import Json, suggest

Tools = dict[str, Tool[Any, Any]]


def load_tools(
    source: Source,
    contract: Contract,
    given: Iterable[Tool[Any, Any]],
    module: Callable[[Path], ModuleType],
    data: Callable[[str], Path],
    agent: Callable[[str, Place, bool], Tool[Any, Any]],
) -> list[Tool[Any, Any]]:
    tools: Tools = {}
    _add(source, ("tools",), tools, given)
    for i, entry in enumerate(contract.tools):
        place: Place = ("tools", i)
        found: Tools = {}
        if entry.python:
            members = vars(module(source.file(entry.python, (*place, "python"))))
            _add(source, place, found, {id(it): it for it in members.values() if isinstance(it, Tool)}.values())
            plain = [name for name in entry.declare if name not in found and not is_pattern(name)]
            _add(source, place, found, [Tool(function(source, members, it, (*place, "declare", it))) for it in plain])
            if not found and not contract.graph:
                raise source.error(place, f"{entry.python} has no tools. Put @tool on its functions.")
        elif entry.agent:
            _add(source, place, found, [agent(entry.agent, (*place, "agent"), entry.handoff)])
        else:
            kind, at = entry.kind, (*place, entry.kind)
            error, line = partial(source.error, at), source.data["tools"][i]
            written = line[kind] if isinstance(line, dict) else None
            site = Site(
                source.folder, partial(data, kind), contract.name, error, source.files, source.filled(at), written
            )
            settings = source.read_as(settings_of(kind), getattr(entry, kind), at)
            _add(source, place, found, import_module(f"uzda.toolkits.{kind}").tools(settings, site))
        _add(source, place, tools, _declared(source, place, entry, found))
    return list(tools.values())


def settings_of(kind: str) -> Any:
    return import_module(f"uzda.toolkits.{kind}.settings").Settings


def contract_schema() -> Json:
    """The JSON Schema of a contract, with each toolkit's settings in their place."""
    schema = Contract.model_json_schema()
    for kind in TOOLKITS:
        own = settings_of(kind).model_json_schema(ref_template=f"#/$defs/{kind}.{{model}}")
        schema["$defs"] |= {f"{kind}.{name}": it for name, it in own.pop("$defs", {}).items()}
        schema["$defs"]["ToolSource"]["properties"][kind] |= {"anyOf": [own, {"type": ["string", "array", "null"]}]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema


def function(source: Source, members: dict[str, Any], name: str, place: Place) -> Callable[..., Any]:
    functions = {key: member for key, member in members.items() if callable(member)}
    if name not in functions:
        raise source.error(place, f"There is no function '{name}'. {suggest(name, functions)}")
    return functions[name]  # type: ignore[no-any-return]


def _add(source: Source, place: Place, tools: Tools, more: Iterable[Tool[Any, Any]]) -> None:
    for tool in more:
        if tool.name in tools or tool.name in built_in.NAMES:
            hint = "If it is one tool that a second file imports, import its module there instead."
            raise source.error(place, f"The name '{tool.name}' is taken. Give one of the two tools another. {hint}")
        if tool.hook.needs_self:
            raise tool.hook.error("This is a method. Pass it from an instance, not from its class.")
        tools[tool.name] = tool


def _declared(source: Source, place: Place, entry: ToolSource, tools: Tools) -> Iterable[Tool[Any, Any]]:
    """A server's tool may go by its own name, without the prefix. A name beats a pattern."""
    for key in sorted(entry.declare, key=lambda key: not is_pattern(key)):
        at, facts = (*place, "declare", key), entry.declare[key].model_dump(exclude_unset=True)
        names = [name for name, it in tools.items() if fnmatchcase(name, key) or fnmatchcase(it.own_name, key)]
        if not names:
            raise source.error(
                at, f"There is no tool '{key}' here. {suggest(key, (it.own_name for it in tools.values()))}"
            )
        for name in names:
            if entry.python and (twice := tools[name].stated & facts.keys()):
                raise source.error(at, f"{name} itself already states `{min(twice)}`.")
            tool = tools[name] = copy.copy(tools[name])
            try:
                tool.declare(tool.facts.model_dump(exclude_unset=True) | facts)
            except ValueError as error:
                raise source.error(at, f"{name}: {error}") from None
    return tools.values()
