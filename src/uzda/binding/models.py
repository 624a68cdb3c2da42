"""Which model an agent talks to: the caller's, the environment's, the one a run began with, or the contract's."""

import asyncio
import os
from collections.abc import Sequence
from typing import Any

from uzda.contract.model import ModelChoice, Models
from uzda.contract.schema import Contract
from uzda.contract.source import Source
from uzda.models import resolve
from uzda.models.base import Model
from uzda.types import Attachment, Usage, UsageError


class ModelPicker:
    """`given` overrides every model that the contract names, as `UZDA_MODEL` does."""

    def __init__(self, source: Source, contract: Contract, given: Any) -> None:
        if isinstance(given, type) or not (isinstance(given, str | None) or hasattr(given, "reply")):
            raise UsageError(f"A model is a name such as 'openai:NAME', or an instance of `Model`, not {given!r}.")
        self.source, self.contract = source, contract
        self.given: Model | str | None = given
        self._made: dict[str, Model] = {}

    def override(self) -> str | None:
        """The name that a new run should remember."""
        return self.given if isinstance(self.given, str) else os.environ.get("UZDA_MODEL") or None

    def pick(self, using: Models, *, begun_with: str | None, priced: bool) -> Model:
        """The model for a node that asks for `using`. With `priced`, it must have a known price."""
        model = self.given
        if isinstance(model, str | None):
            name = self.override() or begun_with
            choices = (
                (ModelChoice(name=name),) if name else using or self.contract.model or (ModelChoice(name="local"),)
            )
            if (key := repr(choices)) not in self._made:
                self._made[key] = resolve([self.source.with_paths(choice, ("model",)) for choice in choices])
            model = self._made[key]
        if priced and model.price(Usage(1, 1)) is None:
            raise UsageError("The contract limits `cost`, but a model has no known price. Give its `price`.")
        return model

    async def check(self, *, begun_with: str | None, priced: bool, files: Sequence[Attachment] = ()) -> None:
        """A wrong model is a usage error before anything happens, and not a run that fails halfway."""
        graph = self.contract.graph
        for using in [it.using for it in graph.values() if it.model or it.agent or it.choose] if graph else [()]:
            model = self.pick(using, begun_with=begun_with, priced=False)
            for file in files:
                if file.media_type != "text/plain" and not model.takes(file.media_type):
                    raise UsageError(f"The model cannot be sent {file.name}, as it takes no {file.media_type}.")
            if priced:  # the first look at the prices may take half a second
                await asyncio.to_thread(self.pick, using, begun_with=begun_with, priced=True)
