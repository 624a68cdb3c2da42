"""What a contract's `guards:` and `privacy:` sections stand for. Nothing of them loads unless they are there."""

from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from uzda.binding.python import Python
from uzda.binding.tools import function
from uzda.contract.guards import Function, Guard, PersonalData
from uzda.contract.schema import Contract
from uzda.contract.source import Source
from uzda.contract.yaml_file import Place
from uzda.journal.store import Store
from uzda.run.screening import Guards
from uzda.tools.hook import Hook
from uzda.tools.tool import Tool

if TYPE_CHECKING:
    from uzda.personal.pseudonyms import Vault


def every_guard(contract: Contract) -> Iterator[tuple[Place, int, Guard]]:
    for layer, policy in enumerate(contract.layers()):
        for name, i, guard in policy.guards.each():
            yield (*["extends"] * layer, "guards", name, i), layer, guard


def load_guards(source: Source, contract: Contract, python: Python, module: Callable[[Path], ModuleType]) -> None:
    for place, _, guard in every_guard(contract):
        if isinstance(guard, PersonalData) and guard.names:
            from uzda.personal import names_installed

            if not names_installed():
                raise source.error(place, 'Names need an extra. Run `pip install "uzda[ner]"`.')
        if isinstance(guard, Function):
            from uzda.guards.screen import FUNCTION_NAMES

            if not (found := python.given.get(guard.function)):
                file, _, name = guard.function.rpartition(":")
                if not file:
                    raise source.error(place, "Name the function with its file, as in guards.py:check.")
                found = function(source, vars(module(source.file(file, place, beside=place[:-3]))), name, place)
            if python.functions.setdefault(guard.function, Hook(found, FUNCTION_NAMES)).function is not found:
                raise source.error(place, "A contract and its policy name two functions alike. Rename one file.")


def screen_of(contract: Contract, python: Python) -> Guards | None:
    if not any(every_guard(contract)):
        return None
    from uzda.guards.screen import Screen

    return Screen([*contract.layers()], python.functions)


def vault_of(contract: Contract) -> "Vault | None":
    """For what is embedded outside any run."""
    vault = None
    for _, _, guard in every_guard(contract):
        if isinstance(guard, PersonalData) and guard.action == "pseudonymise":
            from uzda.personal.pseudonyms import Vault

            (vault := vault or Vault()).widen(guard.kinds, names=guard.names)
    return vault


def consent_tools(contract: Contract, store: Callable[[], Store]) -> list[Tool[Any, Any]]:
    if not (
        consents := {
            key: it for layer in contract.layers() if layer.privacy for key, it in layer.privacy.consents.items()
        }
    ):
        return []
    from uzda.guards.consent import tools

    return tools(consents, store)
