"""Embedders and rerankers, and the names by which a contract picks them."""

from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from uzda.contract.model import ModelChoice
from uzda.models import check_spec, resolve
from uzda.models.cache import HUB_REPO
from uzda.types import UsageError

if TYPE_CHECKING:
    from uzda.models.encoders.runner import Encoder

EMBEDDER = "ibm-granite/granite-embedding-107m-multilingual"
RERANKER = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"


class Embedder(Protocol):
    name: str
    """Vectors that were made under another name cannot be compared with its own."""
    local: bool

    async def prepare(self) -> bool: ...

    async def embed(self, texts: Sequence[str], *, query: bool = False) -> Any:
        """A NumPy row for each text, or a `ModelError`."""


@cache
def installed() -> bool:
    return all(map(find_spec, ("numpy", "onnx", "onnxruntime", "tokenizers", "huggingface_hub", "filelock")))


def embedder(choice: ModelChoice | None, folder: Path) -> Embedder | None:
    if not choice or choice.name.partition(":")[0] in ("none", "local"):
        return local(choice.name if choice else None, EMBEDDER, folder)
    check_spec(choice.name)
    _need_extra()
    from uzda.models.encoders.hosted import HostedEmbedder

    return HostedEmbedder(resolve([choice]))


def local(spec: str | None, default: str, folder: Path) -> "Encoder | None":
    """With no `spec`, the default if it can run here."""
    if spec == "none" or not (spec or installed()):
        return None
    provider, _, name = (spec or "local").partition(":")
    if provider != "local":
        raise UsageError(f"Expected none, local or local:NAME, and not '{spec}'.")
    _need_extra()
    if name and (path := folder / Path(name).expanduser()).is_dir():
        return _shared(str(path.resolve()))
    if name and not HUB_REPO.fullmatch(name):
        raise UsageError(f"There is no folder {name}. Name a model's folder, or a hub repository as owner/name.")
    return _shared(name or default)


def _need_extra() -> None:
    if not installed():
        raise UsageError('This needs an extra. Run `pip install "uzda[knowledge]"`.')


@cache
def _shared(name: str) -> "Encoder":
    from uzda.models.encoders.runner import Encoder

    return Encoder(name)
