"""A contract as it was written: read from its files, and parsed with errors that name file and line."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from uzda.contract.model import ModelChoice
from uzda.contract.part import Part
from uzda.contract.schema import Contract
from uzda.contract.shapes import Misfit
from uzda.contract.yaml_file import Place, read_bytes, read_yaml
from uzda.types import ContractError, Json, suggest

P = TypeVar("P", bound=Part)
_VARIABLE = re.compile(r"\$(\$?)\{(\w+)\}")
_EXPECTED = {"model_type": "a mapping", "dict_type": "a mapping", "list_type": "a list", "string_type": "text"}

_EXAMPLES = {
    "tools": "tools: [{python: tools.py}]",
    "authority": "authority: {get_order: analyse, refund: [{level: propose, by: manager}]}",
    "done_when": "done_when: [{check: len(done.refund) > 0, why: No refund was made.}]",
}


def _from_environment(keys: list[str | int]) -> bool:
    """Whether `${NAME}` is filled in at these keys of a node. Elsewhere there are expressions and f-strings."""
    while keys[:1] == ["each"] or keys[:1] in (["graph"], ["parallel"]):
        keys = keys[1 if keys[0] == "each" else 2 :]
    return bool(keys) and keys[0] in ("model", "agent", "python", "using")


@dataclass
class Source:
    """`data` has every file inlined and no `${NAME}` filled in. That is the form which the journal keeps."""

    data: Json
    path: Path | None = None
    places: dict[Place, str] = field(default_factory=dict)
    files: set[Path] = field(default_factory=set)
    """Every file that the contract names."""
    _folders: dict[Place, Path] = field(default_factory=dict, repr=False)
    _filled: dict[str, str] = field(default_factory=dict, repr=False)
    _uses: set[tuple[Place, str]] = field(default_factory=set, repr=False)

    @classmethod
    def read(cls, path: str | Path) -> Self:
        if not isinstance(path, str | os.PathLike):
            raise ContractError(f"Expected the path of a contract, and got {path!r}.")
        path = Path(path)
        if path.is_dir():
            path /= "agent.yaml"
        source = cls(None, path)
        source.data = {"name": path.resolve().parent.name} | source._file(path, (), ())
        return source

    @classmethod
    def of(cls, fields: dict[str, Json]) -> Self:
        """A contract written in Python. Its paths are relative to the working directory."""
        source = cls(None)
        source.data = source._inline(fields, Path(), (), ())
        return source

    def _file(self, path: Path, at: Place, above: tuple[Path, ...]) -> dict[str, Json]:
        data, lines = read_yaml(path)
        if not isinstance(data, dict):
            raise ContractError(f"{path}:1: A contract is a mapping that starts with `role:` and `goal:`.")
        self._folders[at] = path.parent
        self.places |= {at + place: f"{path}:{line}" for place, line in lines.items()}
        return self._inline(data, path.parent, at, (*above, path.resolve()))

    def _inline(self, data: dict[str, Json], folder: Path, at: Place, above: tuple[Path, ...]) -> dict[str, Json]:
        if isinstance(text := data.get("instructions"), dict):
            place = (*at, "instructions")
            if list(text) != ["file"]:
                raise self.error(place, "Expected the text itself, or {file: NAME}.")
            path = self._path(folder, text["file"], place)
            try:
                text = read_bytes(path).decode("utf-8-sig").replace("\r\n", "\n")
            except UnicodeDecodeError:
                raise self.error(place, f"{path} is not UTF-8 text. Save it as UTF-8.") from None
            data["instructions"] = _VARIABLE.sub(r"$${\2}", text)  # a file's text is taken as it is
        elif isinstance(text, str) and re.fullmatch(r"[\w./-]+\.(md|txt)", text):
            raise self.error((*at, "instructions"), f"This would be the text itself. Did you mean {{file: {text}}}?")
        self._inline_graphs(data, folder, at, above)
        if "extends" in data:
            place = (*at, "extends")
            path = self._path(folder, data["extends"], place)
            if path.resolve() in above:
                raise self.error(place, f"{path} extends itself.")
            data["extends"] = self._file(path, place, above)
        return data

    def _inline_graphs(self, node: Json, folder: Path, at: Place, above: tuple[Path, ...]) -> None:
        """`graph: FILE` stands for the nodes in that file."""
        if not isinstance(node, dict):
            return
        if isinstance(node.get("graph"), str):
            path = self._path(folder, node["graph"], place := (*at, "graph"))
            if path.resolve() in above:
                raise self.error(place, f"{path} is within itself.")
            node["graph"], lines = read_yaml(path)
            self.places |= {place + within: f"{path}:{line}" for within, line in lines.items()}
            above = (*above, path.resolve())
        self._inline_graphs(node.get("each"), folder, (*at, "each"), above)
        for key in ("graph", "parallel"):
            for name, inner in node[key].items() if isinstance(node.get(key), dict) else ():
                self._inline_graphs(inner, folder, (*at, key, name), above)

    def _path(self, folder: Path, name: Json, place: Place) -> Path:
        if not isinstance(name, str):
            raise self.error(place, "Expected the name of one file.")
        path = folder / str(self._expand(name, place))
        if not path.is_file():
            beside = [other.name for other in path.parent.glob("*.*")]
            raise self.error(place, f"There is no file {path}. {suggest(path.name, beside)}")
        self.files.add(path.resolve())
        return path

    @property
    def folder(self) -> Path:
        """What the contract's paths are relative to."""
        return (self.path.parent if self.path else Path()).resolve()

    def with_paths(self, choice: ModelChoice, place: Place) -> ModelChoice:
        if not choice.ca_bundle:
            return choice
        return choice.model_copy(update={"ca_bundle": str(self.file(choice.ca_bundle, place))})

    def file(self, name: str, place: Place, beside: Place = ()) -> Path:
        """The file that the contract names at `place`. `beside` is the place of the policy that names it."""
        return self._path(self._folders.get(beside, Path()), name, place)

    def where(self, place: Place) -> str:
        """File and line of `place`, or of the nearest place above it, and the keys that lead there."""
        known = next((place[:n] for n in range(len(place), -1, -1) if place[:n] in self.places), place)
        keys = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in known)
        return ": ".join(filter(None, [self.places.get(known), re.sub(r"^(\.extends(?=\.))*\.", "", keys)]))

    def error(self, place: Place, message: str) -> ContractError:
        return ContractError(f"{self.where(place)}: {message}".removeprefix(": "))

    def refuse(self, faults: Iterable[tuple[Place, str]]) -> None:
        """Raises the first ten as one error, if there are any."""
        if errors := [*dict.fromkeys(str(self.error(*it)) for it in faults)]:
            raise ContractError("\n".join(errors[:10]))

    def mask(self, text: str) -> str:
        """`text` with `${NAME}` back in the place of each value that came from the environment."""
        for name, value in self._filled.items():
            if value:
                text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", f"${{{name}}}", text)
        return text

    def filled(self, at: Place) -> dict[str, str]:
        """The values that were put in for `${NAME}` at `at` or below it, by name."""
        return {name: self._filled[name] for place, name in self._uses if place[: len(at)] == at}

    def parse(self) -> Contract:
        return self.read_as(Contract, self._expand(self.data, ()), ())

    def read_as(self, part: type[P], data: Json, at: Place) -> P:
        try:
            return part.model_validate({} if data is None else data)
        except ValidationError as error:
            raise ContractError("\n".join(str(self._explain(one, at)) for one in error.errors()[:10])) from None

    def _expand(self, value: Json, place: Place) -> Json:
        if isinstance(value, dict):
            return {key: self._expand(item, (*place, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self._expand(item, (*place, i)) for i, item in enumerate(value)]
        if not isinstance(value, str) or "${" not in value:
            return value

        def fill(found: re.Match[str]) -> str:
            escaped, name = found.groups()
            if escaped:
                return found[0][1:]
            if name not in os.environ:
                raise self.error(place, f"The environment variable {name} is not set.")
            self._filled[name] = os.environ[name]
            self._uses.add((place, name))
            return self._filled[name]

        match tuple(key for key in place if key != "extends"):
            case (
                ("let" | "done_when" | "handover" | "tasks" | "reflexes", *_)
                | ("authority", _, _, "when" | "why")
                | ("memory", "team", _)
                | ("guards", *_, "when")
            ):
                return value
            case ("graph", _, *keys) if not _from_environment(keys):
                return value
            case ("name" | "authority" | "inputs" | "output", *_) | ("triggers", _, "text" | "user" | "inputs", *_) if (
                _VARIABLE.search(value)
            ):
                raise self.error(place, "This goes into the journal, so it cannot come from the environment.")
        return _VARIABLE.sub(fill, value)

    def _explain(self, error: ErrorDetails, at: Place) -> ContractError:
        place, kind, cause = at + error["loc"], error["type"], error.get("ctx", {}).get("error")
        if isinstance(cause, Misfit):
            return self.error((*place, cause.key), str(cause))
        if kind == "missing":
            return self.error(place[:-1], f"`{place[-1]}` is missing.")
        if kind == "literal_error":
            choice = re.findall(r"'(\w+)'", error["ctx"]["expected"])
            return self.error(place, f"Unknown value '{error['input']}'. {suggest(error['input'], choice)}")
        if kind in ("string_pattern_mismatch", "too_short"):
            return self.error(place, "This is empty.")
        if kind in _EXPECTED:
            section = next(key for key in (*place, None) if key != "extends")
            example = f", as in {_EXAMPLES[section]}" if section in _EXAMPLES and not at else ""
            return self.error(place, f"Expected {_EXPECTED[kind]}{example}.")
        return self.error(place, str(cause or error["msg"].replace("Input should be", "Expected") + "."))
