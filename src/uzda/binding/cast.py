"""Which model and which `deps` each agent of a run gets."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from uzda.binding.guarding import every_guard
from uzda.contract.guards import Type
from uzda.contract.model import Chosen, ModelChoice, Models
from uzda.contract.nodes import every_node
from uzda.data import clean
from uzda.models import resolve
from uzda.models.base import Model
from uzda.models.profiles import PDF
from uzda.run.attachments import MAX_BYTES
from uzda.types import Attachment, Usage, UsageError

if TYPE_CHECKING:
    from uzda.binding import Binding

_ALLOW_BOTH = " It gets the text of a PDF if the `type` guard allows both `pdf` and `text`."


def check_model(given: Any) -> None:
    if isinstance(given, type) or not (isinstance(given, str | None) or hasattr(given, "reply")):
        raise UsageError(f"A model is a name such as 'openai:NAME', or an instance of `Model`, not {given!r}.")


@dataclass
class Cast:
    """A model that the caller gave overrides all that contracts name; then `UZDA_MODEL`; then the run's first."""

    top: "Binding"
    begun_with: str | None = None

    def override(self) -> str | None:
        """The name that a new run should remember."""
        return self.top.model if isinstance(self.top.model, str) else os.environ.get("UZDA_MODEL") or None

    def deps(self, agent: str) -> Any:
        own = self.top.team[agent].deps if agent in self.top.team else None
        return self.top.deps if own is None else own

    def model(self, agent: str, using: Models, priced: bool) -> Model:
        """For a node that asks for `using`. A sub-agent that names no model has the run's."""
        binding = self.top.team[agent] if agent else self.top
        own = agent and not binding.source.path and binding.terms.contract.model  # as `Agent(model=NAME)` gave it
        model = binding.model or (None if own else self.top.model)
        if isinstance(model, str | None):
            if not (using or binding.terms.contract.model):
                binding = self.top
            name = None if isinstance(using, Chosen) else model or self.override() or self.begun_with
            named = using or binding.terms.contract.model or (ModelChoice(name="local"),)
            choices = (ModelChoice(name=name),) if name else named
            if (key := repr(choices)) not in binding.models:
                binding.models[key] = resolve([binding.source.with_paths(it, ("model",)) for it in choices])
            model = binding.models[key]
        if priced and model.price(Usage(1, 1)) is None:
            raise UsageError("The contract limits `cost`, but a model has no known price. Give its `price`.")
        return model

    async def check(self, files: Sequence[Attachment] = ()) -> None:
        """A wrong model is a usage error before anything happens, and not a run that fails halfway."""
        for name, binding in self.top.team.items():
            agent = "" if binding is self.top else name
            for using in _uses(binding):
                model = self.model(agent, using, priced=False)
                for file in () if agent else files:
                    if file.media_type != "text/plain" and not model.takes(file.media_type):
                        why = f"The model cannot be sent {file.name}, as it takes no {file.media_type}."
                        raise UsageError(why + _ALLOW_BOTH * (file.media_type == PDF))
                if binding.terms.limits.cost is not None or self.top.terms.limits.cost is not None:
                    await asyncio.to_thread(self.model, agent, using, True)  # the first look at prices is slow

    async def readable(self, files: tuple[Attachment, ...]) -> tuple[Attachment, ...]:
        """If a model takes no PDFs, each gives way to its text, which guards then check like any other."""
        kinds = (it.allow for _, _, it in every_guard(self.top.contract) if isinstance(it, Type))
        # A `type` guard that tells PDFs from texts would judge it as what it was not.
        if all(it.media_type != PDF for it in files) or any(("pdf" in it) != ("text" in it) for it in kinds):
            return files
        if all(self.model("", using, priced=False).takes(PDF) for using in _uses(self.top)):
            return files
        return tuple([await asyncio.to_thread(_as_text, it) if it.media_type == PDF else it for it in files])


def _uses(binding: "Binding") -> list[Models]:
    nodes = [node for _, node in every_node(binding.terms.contract.graph)]
    return [it.using for it in nodes if it.asks_the_model] if nodes else [()]


def _as_text(file: Attachment) -> Attachment:
    from uzda.knowledge import formats

    try:
        document = formats.read(".pdf", file.data)
    except formats.Unreadable as error:
        raise UsageError(f"The model takes no PDFs, and the text of {file.name} cannot be read. {error}") from None
    if len(text := clean("\n\n".join([document.text, *document.warnings])).encode()) > MAX_BYTES:
        raise UsageError(f"The text of {file.name} is over the limit of {MAX_BYTES // 10**6} MB.")
    return Attachment(file.name, "text/plain", text)
