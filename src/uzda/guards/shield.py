"""A model behind pseudonyms. It is sent placeholders, and the run sees only real values."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import cast

from msgspec.structs import replace as changed

from uzda.contract.guards import PersonalData
from uzda.guards.texts import Flat, Patch, searched
from uzda.journal.events import Checked
from uzda.models.base import Emit, Model, Prompt, ToolSpec
from uzda.personal.pseudonyms import VAULT, Restorer, Vault
from uzda.run.run import Run
from uzda.types import Json, ModelError, Reply, Usage

NOTE = "Words such as <EMAIL_1> stand for real values, which are put back for tools and people. Copy them exactly."


def vault_of(run: Run, guards: Sequence[PersonalData]) -> Vault:
    """The run's one vault, with all that its journal has of it."""
    if not (vault := run.ledger.memo.get(VAULT)):
        vault = run.ledger.memo[VAULT] = Vault()
        for event in run.ledger.events:
            if isinstance(event, Checked) and event.about == "pseudonyms":
                vault.take(event.value)
    for guard in guards:
        vault.widen(guard.kinds, names=guard.names)
    return vault


class Shield(Model):
    local = True  # so that it is not wrapped twice

    def __init__(self, model: Model, run: Run, vault: Vault) -> None:
        self.model, self.run, self.vault = model, run, vault

    async def reply(self, prompt: Prompt, emit: Emit) -> Reply:
        try:
            hidden = await searched(prompt.messages[-1].text, lambda: self._hide(prompt), slow=self.vault.names)
        except ModelError:
            raise
        except Exception as error:
            raise ModelError(f"Personal data could not be hidden, so nothing was sent: {error!r}") from error
        if fresh := self.vault.fresh():
            self.run.journal.record(Checked("pseudonyms", fresh))
        stream = Restorer(self.vault, emit)
        reply = await self.model.reply(hidden, stream.take)
        stream.end()
        calls = tuple(changed(it, args=self.vault.restore(it.args)) for it in reply.calls)
        return changed(reply, text=self.vault.restore(reply.text), calls=calls)

    def _hide(self, prompt: Prompt) -> Prompt:
        """It keeps its own copy of the prompt, so that each message is searched, and later encoded, once."""
        vault = self.vault
        if self not in prompt.cache:
            prompt.cache[self] = Prompt(f"{vault.hide(prompt.system)}\n\n{NOTE}"), []
        hidden, tools = cast(tuple[Prompt, list[object]], prompt.cache[self])
        new = prompt.messages[len(hidden.messages) :]
        spans = [vault.learn(it.text) for it in new]  # first, as one message may tell what a number in another is
        for message, found in zip(new, spans, strict=True):
            calls = tuple(changed(it, args=self._data(it.args)) for it in message.calls)
            files = tuple(changed(it, name=vault.hide(it.name)) for it in message.files)
            hidden.messages.append(changed(message, text=vault.hide(message.text, found), calls=calls, files=files))
        if tools != [prompt.tools]:
            tools[:] = [prompt.tools]
            hidden.tools = tuple(
                ToolSpec(it.name, vault.hide(it.description), self._data(it.parameters, is_schema=True))
                for it in prompt.tools
            )
        return replace(hidden, must_call=prompt.must_call, settled=prompt.settled, sample=prompt.sample)

    def _data(self, value: Json, *, is_schema: bool = False) -> Json:
        flat = Flat(value)
        kinds = ("<EMAIL", "<PHONE", "<IBAN") if is_schema else "<"
        found = [Patch(*it) for it in self.vault.places(flat.text) if it[2].startswith(kinds)]
        return flat.patched(found) if found else value

    async def prepare(self) -> bool:
        return await self.model.prepare()

    def window(self) -> int | None:
        return self.model.window()

    def price(self, usage: Usage) -> Decimal | None:
        return self.model.price(usage)
