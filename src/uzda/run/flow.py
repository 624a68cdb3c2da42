"""Stage 3 of the gate: data never gives orders. These rules can only make a call wait."""

from typing import Any

from uzda.journal.ledger import Ledger
from uzda.run.destinations import Destination, destinations
from uzda.run.terms import Terms
from uzda.tools.tool import Tool
from uzda.types import Args


def reasons_to_wait(terms: Terms, ledger: Ledger, tool: Tool[Any, Any], args: Args, *, vouched: bool) -> list[str]:
    """Why a person must see this call first, in plain words. Empty if it may run."""
    facts, reasons = tool.facts, []
    if ledger.secret and facts.to:
        reasons.append(f"The run holds a secret, {ledger.secret}, and {tool.name} sends data out.")
    if not ledger.exposed or vouched:
        return reasons
    faults = [f"{tool.name} is critical"] if facts.effect == "critical" else []
    if facts.to:
        strangers = {
            f"{name} {'is' if name in facts.to else 'holds the link'} {place.text[:200]!r}": None
            for name, place in destinations(facts.to, args)
            if not _vouched(terms, ledger, place)
        }
        if strangers:
            listed = ", ".join(list(strangers)[:10]) + (", and more" if len(strangers) > 10 else "")
            faults.append(f"{listed}, which the user did not type, nobody approved and `allow` does not list")
    if faults:
        reasons.append(f"The run has read untrusted text, {ledger.exposed}, and {'; and '.join(faults)}.")
    return reasons


def _vouched(terms: Terms, ledger: Ledger, place: Destination) -> bool:
    lists = [layer.allow[place.kind] for layer in terms.layers if place.kind in layer.allow]
    if lists and all(any(map(place.fits, patterns)) for patterns in lists):
        return True
    if any(place.stands_in(message.text) for message in ledger.messages if not message.untrusted):
        return True
    approved = ((terms.tools[name].facts.to, args) for name, args in ledger.approved if name in terms.tools)
    return any(place.same(other) for to, args in approved if to for _, other in destinations(to, args))
