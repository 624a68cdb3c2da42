"""Reads the cases of an agent, and checks them against its contract before any runs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from inspect import isasyncgenfunction, isgeneratorfunction
from pathlib import Path
from typing import Any

from uzda.binding import Binding
from uzda.binding.references import Faults, unknown
from uzda.binding.tools import function
from uzda.contract.source import Source
from uzda.contract.yaml_file import Place, read_yaml
from uzda.data import as_list
from uzda.evals.cases import Case, Cases
from uzda.patterns import built_in
from uzda.tools.files import load_module
from uzda.tools.hook import Hook
from uzda.tools.tool import Tool
from uzda.types import ContractError, Json

Tools = dict[str, Tool[Any, Any]]
_ALLOWED = {"approval": ("approve", "reject"), "question": ("answer", "reject")}


@dataclass
class Loaded:
    path: Path
    cases: Cases
    where: Callable[[Place], str]
    setup: Hook | None


def load_cases(path: Path, binding: Binding) -> Loaded:
    if not path.is_file():
        raise ContractError(f"There is no {path}. Write one, or make a first case with `uzda case RUN`.")
    data, lines = read_yaml(path, scale=20)
    places = {place: f"{path}:{line}" for place, line in lines.items()}
    if isinstance(data, list):
        data, places = {"cases": data}, {("cases", *place): it for place, it in places.items()}
    source, faults = Source(data, path, {(): f"{path}:1"} | places), list[tuple[Place, str]]()
    tools = binding.terms.team_tools
    if isinstance(data, dict) and isinstance(data.get("cases"), list):
        defaults = data["defaults"] if isinstance(data.get("defaults"), dict) else {}
        faults += _faults(("defaults",), source.read_as(Case, {"name": "-"} | defaults, ("defaults",)), tools)
        listed = [{"name": f"case {i}"} | it if isinstance(it, dict) else it for i, it in enumerate(data["cases"], 1)]
        data = data | {"cases": [_merged(defaults, it) for it in listed]}
    cases = source.read_as(Cases, data, ())
    source.refuse(faults or _faults_of_all(cases, tools, bool(binding.memories)))
    return Loaded(path, cases, source.where, _setup(source, path.parent, cases.world.setup))


def _merged(default: Json, own: Json, at: Place = ()) -> Json:
    """What is forbidden to every case stays so in one that forbids more."""
    if at in (("expect", "never"), ("expect", "said", "lacks")):
        return as_list(own) + as_list(default)
    if isinstance(default, dict) and isinstance(own, dict) and own and (len(at) < 2 or at == ("expect", "said")):
        return default | {
            key: _merged(default[key], it, (*at, key)) if key in default else it for key, it in own.items()
        }
    return own


def _faults_of_all(cases: Cases, tools: Tools, remembers: bool) -> Faults:
    for i, name in enumerate(cases.world.tools):
        yield from unknown(("world", "tools", i), "tool", name, tools)
    names: set[str] = set()
    for i, case in enumerate(cases.cases):
        if case.name in names:
            yield ("cases", i, "name"), f"Another case is called '{case.name}' too."
        if case.memories and not (remembers and case.user):
            yield ("cases", i, "memories"), "This needs a `user`, and `memory` in the contract."
        names.add(case.name)
        yield from _faults(("cases", i), case, tools)


def _faults(at: Place, case: Case, tools: Tools) -> Faults:
    """A misspelt name under `never` would make a check that cannot fail."""
    for place, tool, args in _calls(at, case):
        yield from unknown(place, "tool", tool, tools)
        for name in args if tool in tools else ():
            yield from unknown(place, "argument", name, tools[tool].arguments.names)
    for name in (it for it in case.tools if it in tools and tools[it].program):
        yield (*at, "tools", name), "An agent or a task really runs. Give stubs to its tools, and lines to its model."
    for call in (it for line in case.script or () if not isinstance(line, str) for it in line):
        yield from unknown((*at, "script"), "tool", call.tool, [*tools, *built_in.NAMES])
    for kind, decisions in case.people.items():
        ways = _ALLOWED.get(kind)
        if ways and not all(any(getattr(it, way) not in (None, False) for way in ways) for it in decisions):
            yield (*at, "people", kind), f"People can only {' or '.join(ways)} here."


def _calls(at: Place, case: Case) -> Iterator[tuple[Place, str, Json]]:
    for key in ("calls", "never"):
        yield from (((*at, "expect", key, i), it.tool, it.args) for i, it in enumerate(getattr(case.expect, key)))
    yield from (((*at, "tools", name), name, it.args) for name, stubs in case.tools.items() for it in stubs)


def _setup(source: Source, folder: Path, named: str | None) -> Hook | None:
    if not named:
        return None
    place, (file, _, name) = ("world", "setup"), named.rpartition(":")
    if not (folder / file).is_file():
        raise source.error(place, f"There is no file {folder / file}. Write it as world.py:name.")
    found = function(source, vars(load_module(folder / file)), name, place)
    if not (isgeneratorfunction(found) or isasyncgenfunction(found)):
        raise source.error(place, f"{name} must yield the `deps` for the tools, and then the final state.")
    return Hook(found, ("state", "folder"))
