"""What a contract's `knowledge:` and `memory:` sections stand for. Nothing of them loads unless they are there."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from uzda.binding.guarding import vault_of
from uzda.contract.retrieval import Retrieval
from uzda.contract.schema import Contract
from uzda.contract.source import Source
from uzda.journal.store import Store
from uzda.run.aid import Aid
from uzda.tools.tool import Tool
from uzda.types import UsageError

if TYPE_CHECKING:
    from uzda.knowledge.finder import Finder
    from uzda.knowledge.library import Library
    from uzda.memory.memories import Memories


def library_of(source: Source, contract: Contract, store: Callable[[], Store]) -> "Library | None":
    if not contract.knowledge:
        return None
    from uzda.knowledge.folder import Folder
    from uzda.knowledge.library import Library

    folder = Folder(source.folder, contract.knowledge)
    source.refuse((("knowledge", *place), text) for place, text in folder.faults())
    return Library(contract.name, folder, _finder(source, contract, "knowledge"), store)


def memories_of(source: Source, contract: Contract, store: Callable[[], Store]) -> "Memories | None":
    if not (settings := contract.memory):
        return None
    from uzda.memory.memories import Memories

    return Memories(settings.name or contract.name, settings, _finder(source, contract, "memory"), store)


def tools_of(library: "Library | None", memories: "Memories | None") -> Iterator[Tool[Any, Any]]:
    if library:
        from uzda.knowledge.citing import search_tool

        yield search_tool(library)
    if memories:
        from uzda.memory.tools import tools

        yield from tools(memories)


def aids_of(contract: Contract) -> list[Aid]:
    aids: list[Aid] = []
    if contract.knowledge:
        from uzda.knowledge.citing import Citations

        aids.append(Citations(contract.knowledge))
    if contract.memory:
        from uzda.memory.turns import Remembering

        aids.append(Remembering(contract.memory))
    return aids


def _finder(source: Source, contract: Contract, section: str) -> "Finder":
    from uzda.knowledge.finder import Finder
    from uzda.models import encoders

    settings: Retrieval = getattr(contract, section)
    key, choice = "embedder", settings.embedder and source.with_paths(settings.embedder, (section, "embedder"))
    try:
        embedder = encoders.embedder(choice, source.folder)
        key, unasked = "reranker", "none" if choice and choice.name == "none" else None
        return Finder(
            embedder, encoders.local(settings.reranker or unasked, encoders.RERANKER, source.folder), vault_of(contract)
        )
    except UsageError as error:
        raise source.error((section, key), str(error)) from None
