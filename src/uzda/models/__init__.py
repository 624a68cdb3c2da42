"""Models: one protocol, its adapters, and the names by which a contract picks them."""

from collections.abc import Sequence
from decimal import Decimal
from pkgutil import resolve_name

from uzda.contract.model import ModelChoice
from uzda.models.base import Emit, Model, Prompt
from uzda.models.prices import priced
from uzda.models.profiles import PROFILES
from uzda.types import ContextOverflow, ModelError, Outgrown, Reply, Usage, UsageError, suggest

PROVIDERS = ("local", *PROFILES)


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
    model: Model = resolve_name(f"uzda.models.{PROFILES[provider].adapter}")(choices[0])
    return model


class Fallback(Model):
    """Asks each model in turn, until one replies. Those that are known to be down are asked last."""

    def __init__(self, models: Sequence[Model]) -> None:
        self.models, self.local = models, all(it.local for it in models)

    async def reply(self, prompt: Prompt, emit: Emit) -> Reply:
        errors: list[ModelError] = []
        for model in sorted(self.models, key=lambda it: it.down):
            try:
                await model.prepare()
                return priced(await model.reply(prompt, emit), model.price)
            except ModelError as error:
                if isinstance(error, ContextOverflow) and model is self.models[0]:
                    raise  # the first choice is well, and a shorter prompt will do
                errors.append(error)
                emit(None)
        text = " Then: ".join(map(str, errors))
        raise (Outgrown if any(isinstance(it, ContextOverflow) for it in errors) else ModelError)(text)

    def window(self) -> int | None:
        return self.models[0].window()

    def takes(self, media_type: str) -> bool:
        return any(model.takes(media_type) for model in self.models)

    def price(self, usage: Usage) -> Decimal | None:
        """The dearest of the chain, so that a limit on cost errs on the safe side."""
        prices = [model.price(usage) for model in self.models]
        return None if None in prices else max(filter(None, prices), default=Decimal(0))
