"""What a contract's `triggers:`, `reminders:`, `telegram:` and `notices:` ask of the agent itself."""

from collections.abc import Callable, Iterator
from typing import Any

from uzda.binding.references import unknown
from uzda.contract.schema import Contract
from uzda.contract.yaml_file import Place
from uzda.data import explain
from uzda.journal.store import Store
from uzda.tools.tool import Tool


def tools_of(contract: Contract, store: Callable[[], Store]) -> Iterator[Tool[Any, Any]]:
    if contract.reminders:
        from uzda.triggers import reminders

        yield from reminders.tools(contract.reminders, store)
    if contract.telegram and contract.telegram.publish:
        from uzda.triggers import telegram

        yield from telegram.tools(contract.telegram)


def secrets_of(contract: Contract) -> set[str]:
    named = {it.secret_env for it in contract.triggers.values()} | {it.secret_env for it in contract.notices}
    return {*filter(None, [*named, contract.telegram.token_env if contract.telegram else None])}


def faults(contract: Contract, wait: float) -> Iterator[tuple[Place, str]]:
    for name, trigger in contract.triggers.items():
        for key in [*trigger.picks, *(trigger.inputs if trigger.picks and isinstance(trigger.inputs, dict) else ())]:
            yield from unknown(("triggers", name), "input", key, contract.inputs.fields if contract.inputs else ())
        try:
            if not isinstance(trigger.inputs or {}, dict):
                raise ValueError("they are no mapping")
            if contract.inputs and not trigger.picks:  # or that is known only at each delivery
                contract.inputs.fit(trigger.inputs or {})
            elif trigger.inputs and not contract.inputs:
                raise ValueError("it declares none")
        except ValueError as error:
            yield ("triggers", name), f"Its `inputs` do not fit the contract: {explain(error)}."
    for number, recipient in enumerate(contract.notices):
        if recipient.telegram and not contract.telegram:
            yield ("notices", number), "This needs a bot. Add `telegram: true` to the contract."
        if recipient.after and recipient.after >= wait:
            yield ("notices", number, "after"), "Requests have expired by then. Shorten this, or raise `limits.wait`."
