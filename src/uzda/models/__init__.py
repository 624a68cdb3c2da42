"""Models: one protocol, its adapters, and the names by which a contract picks them."""

from collections.abc import Sequence
from decimal import Decimal

from uzda.contract.model import ModelChoice
from uzda.models.base import Emit, Model, Prompt
from uzda.types import ModelError, Reply, Usage, UsageError, suggest

PROVIDERS = ("local", "openai")


def check_spec(spec: str) -> None:
    provider, _, name = spec.partition(":")
    if provider not in PROVIDERS:
        raise UsageError(f"Unknown model provider '{provider}'. {suggest(provider, PROVIDERS)} Write PROVIDER:NAME.")
    if not name and provider != "local":
        raise UsageError(f"The model has no name. Write {provider}:NAME.")


def resolve(choices: Sequence[ModelChoice]) -> Model:
    """The model that `choices` name: one, or a fallback chain."""
    if len(choices) > 1:
        return Fallback([resolve([choice]) for choice in choices])
    check_spec(choices[0].name)
    provider, _, name = choices[0].name.partition(":")
    if provider == "local":
        from uzda.models.local import Local

        return Local(name)
    from uzda.models.openai import OpenAI

    return OpenAI(name)


class Fallback(Model):
    """Asks each model in turn, until one replies."""

    def __init__(self, models: Sequence[Model]) -> None:
        self.models = models

    async def reply(self, prompt: Prompt, emit: Emit) -> Reply:
        errors = []
        for model in self.models:
            try:
                await model.prepare()
                return await model.reply(prompt, emit)
            except ModelError as error:
                errors.append(str(error))
                emit(None)
        raise ModelError(" Then: ".join(errors))

    def price(self, usage: Usage) -> Decimal | None:
        """The dearest of the chain, so that a limit on cost errs on the safe side."""
        prices = [model.price(usage) for model in self.models]
        return None if None in prices else max(filter(None, prices), default=Decimal(0))
