"""Stage 3 of the gate: data never gives orders. These rules can only make a call wait."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from uzda.journal.ledger import Ledger
from uzda.run.context import typed_texts
from uzda.run.destinations import Destination, destinations, written_in
from uzda.run.terms import Terms
from uzda.tools.tool import Tool
from uzda.types import Args


def reasons_to_wait(
    terms: Terms, ledger: Ledger, tool: Tool[Any, Any], args: Args, vouches: list[bool | list[str]]
) -> list[str]:
    """Why a person must see this call first, in plain words. `vouches` has the `vouch` of each layer's rule."""
    facts, reasons = tool.facts, []
    if ledger.secret and facts.to:
        reasons.append(f"The run holds a secret, {ledger.secret}, and {tool.name} sends data out.")
    if not ledger.exposed:
        return reasons
    partial = [vouch or [] for vouch in vouches if vouch is not True]
    faults = [f"{tool.name} is critical"] if facts.effect == "critical" and partial else []
    if facts.to:
        # A policy that lists destinations and has no rule for this tool has vouched for nothing else.
        ruled = {0, *(grant.layer for grant in terms.grants[tool.name])}
        listed_only = {kind for i, layer in enumerate(terms.layers) if i not in ruled for kind in layer.allow}
        unchecked = [
            (name, place)
            for name, place in destinations(facts.to, args)
            if place.kind in listed_only or not all(name in names for names in partial)
        ]
        strangers: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for name, place in _strangers(terms, ledger, unchecked):
            strangers[f"{name} {'is' if name in facts.to else 'links to'}"][repr(place.text[:200])] = None
        if strangers:
            listed = ", and ".join(f"{lead} {_some(list(values))}" for lead, values in strangers.items())
            faults.append(f"{listed}, which the user did not type, nobody approved and `allow` does not list")
    if faults:
        reasons.append(f"The run has read untrusted text, {ledger.exposed}, and {'; and '.join(faults)}.")
    return reasons


def _some(values: list[str]) -> str:
    return ", ".join(values[:10]) + (f" and {len(values) - 10} more" if len(values) > 10 else "")


def _allowed(terms: Terms, place: Destination) -> bool:
    lists = [layer.allow[place.kind] for layer in terms.layers if place.kind in layer.allow]
    return bool(lists) and all(any(map(place.fits, patterns)) for patterns in lists)


def _strangers(
    terms: Terms, ledger: Ledger, places: Iterable[tuple[str, Destination]]
) -> Iterator[tuple[str, Destination]]:
    """The destinations that nothing vouches for."""
    if not (unlisted := [it for it in places if not _allowed(terms, it[1])]):
        return
    typed = typed_texts(ledger)
    known = {(it.kind, it.parts) for text in typed for it in written_in(text.text)}
    for tool, args in ledger.approved:
        if tool in terms.tools and (to := terms.tools[tool].facts.to):
            known |= {(it.kind, it.parts) for _, it in destinations(to, args)}
    for name, place in unlisted:
        plain_value = place.parts and place.kind not in ("email", "url")
        if known.isdisjoint(place.forms()) and not (
            plain_value and any(text.has_exactly(place.text) for text in typed)
        ):
            yield name, place
