"""Each way for untrusted text to reach a call that matters, or for a secret to leave, and each `vouch`."""

from typing import Any

from uzda.audit.logic import unread_by
from uzda.audit.reach import RUNS, Reach, Remarks, place_of
from uzda.contract.schema import Rule
from uzda.run.terms import Grant
from uzda.tools.tool import Tool


def exposure(reach: Reach) -> Remarks:
    sources = [tool for tool in reach.terms.tools.values() if tool in reach.usable or tool.name in reach.quoted]
    tools = [it.name for it in sources if not it.facts.trusted]
    untrusted = ", ".join([*tools, "attachments", "input marked untrusted"])
    for tool in reach.usable:
        grants = reach.terms.grants[tool.name]
        for grant in grants:
            for number, rule in reach.live(grant):
                yield from _vouch(reach, tool, grant, number, rule) if rule.vouch else ()
        if tool.facts.effect == "critical" or tool.facts.to:
            place, path = place_of(grants[0]), f"Untrusted text ({untrusted}) can reach {tool.name}"
            if all(any(_lifts(rule, tool) for _, rule in reach.live(it)) for it in grants):
                yield "warning", place, f"{path}, which then runs with no person where a rule has `vouch`."
            elif tool.facts.effect == "critical" or not reach.allows(tool.name, *RUNS):
                yield "note", place, f"{path}, which then waits for a person."
            else:
                yield "note", place, f"{path}, which then waits unless its destinations are vouched for."
    if secrets := ", ".join(it.name for it in sources if it.facts.secret):
        yield from _leaks(reach, f"A secret ({secrets})")


def _leaks(reach: Reach, secret: str) -> Remarks:
    yield "note", (), f"{secret} reaches the model, and can leave in the answer."
    for name, tool in reach.terms.tools.items():
        usable = tool in reach.usable
        place = place_of(reach.terms.grants[name][0]) if usable else reach.looked_up.get(name, ())
        alone = (usable and reach.allows(name, *RUNS)) or name in reach.looked_up
        if usable and tool.facts.to:
            yield "note", place, f"{secret} can leave through {name}, if a person approves."
        elif alone and tool.arguments.names and not tool.facts.secret and not (tool.reads and tool.facts.trusted):
            yield "warning", place, f"{secret} can be passed to {name} with no person: it has no `to`."


def _lifts(rule: Rule, tool: Tool[Any, Any]) -> bool:
    return rule.level in RUNS and (rule.vouch is True or (bool(rule.vouch) and tool.facts.effect != "critical"))


def _vouch(reach: Reach, tool: Tool[Any, Any], grant: Grant, number: int, rule: Rule) -> Remarks:
    whens = [it.when for i, it in grant.rules if i <= number]
    if not any(whens):
        yield "error", place_of(grant, number), f"This vouches for {tool.name} with no condition at all."
        return
    names = rule.vouch if isinstance(rule.vouch, list) else tool.arguments.names
    unchecked = unread_by(whens, reach.terms.lets[grant.layer], names)
    gap = f" No condition reads: {', '.join(unchecked)}." if unchecked else ""
    when = rule.when.text if rule.when else "no earlier rule matches"
    yield "warning" if gap else "note", place_of(grant, number), f"`vouch` for {tool.name} when {when}.{gap}"
