"""Tools that a contract switches on with a line under `tools:`.

Each kind is a package here, loaded only when it is used. Its `settings` module has a light `Settings` class for
that line, and the package itself has `tools(settings, site)`, which returns the tools with their facts.
"""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

from uzda.data import as_text
from uzda.types import ContractError, Json

MAX_RESULT = 1_000_000
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_ESCAPE = re.compile(rb"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.IGNORECASE)


@dataclass(frozen=True)
class Site:
    """Where a toolkit stands."""

    folder: Path
    """What the contract's paths are relative to. It is absolute."""
    data: Callable[[], Path]
    """A private folder of this toolkit in the store, made when first asked for."""
    agent: str
    error: Callable[[str], ContractError]
    """An error at the toolkit's line of the contract."""
    files: Collection[Path] = ()
    """The other files that the contract is made of. It is complete once the agent has loaded."""
    filled: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The values that the toolkit's line took from the environment, by name."""
    written: Json = None
    """Its settings as they were written, with no `${NAME}` filled in."""

    def need(self, extra: str, *modules: str) -> None:
        if not all(map(find_spec, modules)):
            raise self.error(f'This needs an extra. Run `pip install "uzda[{extra}]"`.')


def just_under(timeout: float) -> float:
    """A deadline ahead of the runtime's own time-out, which could not say what went wrong."""
    return timeout - min(timeout / 10, 0.25)


def cut(value: Json, limit: int = MAX_RESULT) -> Json:
    text = as_text(value)
    return value if len(text) <= limit else f"{text[:limit]}\n[cut: {len(text) - limit} more characters]"


def mended(json: bytes) -> bytes:
    """`json` with its lone surrogate escapes replaced. An emoji cut in half would make parsers refuse all of it."""
    return _ESCAPE.sub(lambda it: it[1] or rb"\ufffd", json) if _SURROGATE.search(json) else json
