"""Tools that a contract switches on with a line under `tools:`.

Each kind is a package here, loaded only when it is used. Its `settings` module has a light `Settings` class for
that line, and the package itself has `tools(settings, site)`, which returns the tools with their facts.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from uzda.types import ContractError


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

    def need(self, extra: str, *modules: str) -> None:
        if not all(map(find_spec, modules)):
            raise self.error(f'This needs an extra. Run `pip install "uzda[{extra}]"`.')
