"""`Local`: finds a model by its name, loads it once per process, and asks it."""

import asyncio
import os
import re
import threading
from concurrent.futures import Future
from decimal import Decimal
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from uzda.models.base import Emit, Model, Prompt
from uzda.models.cache import HUB_REPO, cache_folder, on_daemon
from uzda.models.local.engine import MAX_OUTPUT, Engine, context_size
from uzda.models.local.turn import Turn
from uzda.types import ModelError, Reply, Usage, UsageError

DEFAULT = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
HUB_NAME = re.compile(HUB_REPO.pattern + r"(?<!\.gguf)(/.+\.gguf)?")

_engines: dict[Path, Future[Engine]] = {}
_starting = threading.Lock()


class Local(Model):
    """A model run in this process: a `.gguf` file, a hub's `owner/repo` or `owner/repo/file.gguf`, or the default."""

    local = True

    def __init__(self, name: str = "") -> None:
        if not all(map(find_spec, ("xllamacpp", "gguf", "huggingface_hub", "filelock", "numpy"))):
            raise UsageError(
                'The local model is not installed. Run `pip install "uzda[local]"`, '
                'or `pip install ".[local]"` in a checkout.'
            )
        self.name = name or DEFAULT
        file = os.path.expanduser(self.name)
        if name and os.path.isfile(file):
            self._repo, self._path = "", Path(file).resolve()
        elif HUB_NAME.fullmatch(self.name) and not (file.endswith(".gguf") and os.path.isdir(os.path.dirname(file))):
            cache = cache_folder().resolve()
            self._repo = self.name
            self._path = cache / "models" / f"{self.name.replace('/', '--').removesuffix('.gguf')}.gguf"
        else:
            raise UsageError(f"There is no model file {name}. Name a .gguf file, or a hub repository as owner/name.")

    async def prepare(self) -> bool:
        loading = self._loading()
        slow = not loading.done()
        await asyncio.wrap_future(loading)
        return slow

    async def reply(self, prompt: Prompt, emit: Emit) -> Reply:
        if any(message.files for message in prompt.messages):
            raise ModelError("The local model reads only text. Send the file's text, or use a model that takes files.")
        return await Turn(await asyncio.wrap_future(self._loading()), prompt, emit).take()

    def window(self) -> int:
        return max(context_size() - MAX_OUTPUT, 1)

    def takes(self, media_type: str) -> bool:
        return False

    def price(self, usage: Usage) -> Decimal:
        return Decimal(0)

    def _loading(self) -> Future[Engine]:
        with _starting:
            loading = _engines.get(self._path)
            if not loading or (loading.done() and loading.exception()):  # after a failure, the next run tries again
                loading = _engines[self._path] = on_daemon(self._load)
            return loading

    def _load(self) -> Engine:
        try:
            if self._repo and not self._path.exists():
                from uzda.models.hub import fetch
                from uzda.models.local.fetch import gguf_of

                fetch(self._repo, self._path, partial(gguf_of, self._repo))
            return Engine(self._path)
        except ModelError:
            raise
        except Exception as error:
            raise ModelError(f"Cannot load {self.name}: {error!r}") from error
