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
from uzda.evals.cases import Case, Cases
from uzda.patterns import built_in
from uzda.tools.files import load_module
from uzda.tools.hook import Hook
from uzda.types import ContractError, Json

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
    source = Source(data, path, places)
    if isinstance(data, dict) and isinstance(data.get("cases"), list):
        defaults = data.get("defaults") if isinstance(data.get("defaults"), dict) else {}
        source.read_as(Case, {"name": "-"} | (defaults or {}), ("defaults",))
        data = data | {"cases": [_merged(defaults, it, i) for i, it in enumerate(data["cases"])]}
    cases = source.read_as(Cases, data, ())
    if faults := [str(source.error(place, text)) for place, text in _faults(cases, binding)]:
        raise ContractError("\n".join([*dict.fromkeys(faults)][:10]))
    return Loaded(path, cases, source.where, _setup(source, path.parent, cases.world.setup))


def _merged(defaults: Json, case: Json, number: int) -> Json:
    if not isinstance(case, dict):
        return case
    both = {
        key: defaults[key] | case[key]
        for key in defaults
        if isinstance(defaults[key], dict) and isinstance(case.get(key), dict)
    }
    return {"name": f"case {number + 1}"} | defaults | case | both


def _faults(cases: Cases, binding: Binding) -> Faults:
    """A misspelt name under `never` would make a check that cannot fail."""
    tools = {name: it for terms in binding.terms.team.values() for name, it in terms.tools.items()}
    for i, name in enumerate(cases.world.tools):
        yield from unknown(("world", "tools", i), "tool", name, tools)
    names: set[str] = set()
    for i, case in enumerate(cases.cases):
        at: Place = ("cases", i)
        if case.name in names:
            yield (*at, "name"), f"Another case is called '{case.name}' too."
        names.add(case.name)
        for name in case.tools:
            yield from unknown((*at, "tools", name), "tool", name, tools)
        for place, call in _calls(at, case):
            yield from unknown(place, "tool", call.tool, tools)
            for name in call.args if call.tool in tools else ():
                yield from unknown(place, "argument", name, tools[call.tool].arguments.names)
        for call in (it for line in case.script or () if not isinstance(line, str) for it in line):
            if call.tool not in built_in.NAMES:
                yield from unknown((*at, "script"), "tool", call.tool, [*tools, *built_in.NAMES])
        for kind, decisions in case.people.items():
            if kind in _ALLOWED and not all(
                any(getattr(it, way) not in (None, False) for way in _ALLOWED[kind]) for it in decisions
            ):
                yield (*at, "people", kind), f"People can only {' or '.join(_ALLOWED[kind])} here."
        if case.memories and not (binding.memories and case.user):
            yield (*at, "memories"), "This needs a `user`, and `memory` in the contract."


def _calls(at: Place, case: Case) -> Iterator[tuple[Place, Any]]:
    for key in ("calls", "never"):
        yield from (((*at, "expect", key, i), it) for i, it in enumerate(getattr(case.expect, key)))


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
