"""Stages 1 to 4 of the gate, as one pure function: validation, authority, flow and limits."""

from dataclasses import dataclass, replace
from typing import Any

from uzda.contract.schema import Rule
from uzda.data import explain, identity
from uzda.journal.events import Checked, Judged, Marks
from uzda.journal.states import REJECTED_BEFORE
from uzda.run.context import Context
from uzda.run.flow import reasons_to_wait
from uzda.run.terms import Grant
from uzda.types import Args, Ceiling, Level, suggest

_STRICTNESS: dict[Level, int] = {"act": 0, "analyse": 0, "propose": 1, "decide": 2, "deny": 3}
_CEILING = "the run's ceiling"
NOT_OFFERED = "not among the tools offered here"


@dataclass(slots=True)
class Finding:
    judged: Judged
    values: dict[str, Any]
    """The arguments as the function takes them."""
    marks: Marks | None = None
    """What the reason for a refusal quotes."""


class _Refusal(Exception):
    def __init__(self, rule: str, why: str, detail: str | None = None) -> None:
        self.rule, self.why, self.detail = rule, why, detail


def judge(context: Context, name: str, args: Args) -> Finding:
    """What may happen to this call now. Raises `Missing` until `context` has the look-ups that the rules need."""
    terms, given = context.terms, args
    values: dict[str, Any] = {}
    try:
        if name not in terms.grants:
            raise _Refusal("not in authority", f"There is no tool '{name}'. {suggest(name, terms.grants)}")
        try:
            values, args = terms.tools[name].arguments.validate(args)
        except Exception as error:  # a tool's own validator may raise anything
            reason = explain(error) if isinstance(error, ValueError) else "they could not be checked"
            raise _Refusal("validation", f"Invalid arguments: {reason}.", repr(error)) from None
        context.names["args"] = args
        judged = _authorise(context, name, args)
        context.marks = None  # what a `why` has quoted so far is for an approver, not for the model
        _check_limits(context, name, args)
        if terms.today:
            _check_today(context, replace(context, terms=terms.today, _lets={}), name, args)
    except _Refusal as refusal:
        judged = Judged(name, args, "deny", refusal.rule, refusal.why, detail=refusal.detail)
    if values and given != args and not terms.tools[name].arguments.reproduce(args, values):
        judged.given = given
    judged.step, judged.lookups = context.step or "", tuple(context.lookups.values())
    return Finding(judged, values, context.marks)


def foresee(name: str, args: Args | None, context: Context) -> Checked:
    """What `judge` would say of a call that is only planned, and whose arguments may not be known yet."""
    tool, most = context.terms.tools.get(name), _most(context, name)
    seen: Args = {"level": None, "why": "", "args": args, "writes": not tool or not tool.reads or tool.calls_tools}
    if args is not None:
        judged = judge(context, name, args).judged
        seen |= {"level": judged.level, "why": judged.why if judged.level == "deny" else "", "args": judged.args}
    elif any(all(rule.level == "deny" for _, rule in it.rules) for it in context.terms.grants.get(name, ())):
        seen |= {"level": "deny", "why": "The contract never allows this call."}
    seen["rests_on"] = "history" if context.looked_back else "look-ups" if context.lookups else None
    seen["left"] = None if most is None else max(most - len(context.ledger.counted[name]), 0)
    return Checked("value", seen)


def _first_match(context: Context, grant: Grant) -> tuple[Rule, int, str]:
    """The rule that decides in one layer, with that layer's number and the rule's name."""
    for number, rule in grant.rules:
        if rule.when:
            try:
                if not context.holds(rule.when, grant.layer):
                    continue
            except Exception as error:  # its text may quote a look-up, so it is not for the model
                why = "A rule for this call could not be checked. Make sure that the arguments are right."
                raise _Refusal(grant.label(number, rule), why, str(error)) from None
        label = grant.label(number, rule)
        if rule.level == "deny":
            raise _Refusal(label, context.explain(rule.why, grant.layer, "The contract does not allow this call."))
        return rule, grant.layer, label
    raise _Refusal(f"{grant.name}: no rule matches", "No rule of the contract allows this call.")


def _under(ceiling: Ceiling, level: Level, reads: bool) -> Level:
    if ceiling == "propose":
        return "propose" if level == "act" else level
    if ceiling == "act" or reads:
        return level
    if ceiling == "analyse":
        raise _Refusal(_CEILING, "This run may only read.")
    return "decide"


def _authorise(context: Context, name: str, args: Args) -> Judged:
    terms, ledger = context.terms, context.ledger
    tool = terms.tools[name]
    matches = [_first_match(context, grant) for grant in terms.grants[name]]
    rule, layer, label = max(matches, key=lambda match: _STRICTNESS[match[0].level])
    # An agent or a task has no effect of its own. The ceiling holds for the calls that it makes.
    level = rule.level
    for ceiling in () if tool.program else {ledger.started.ceiling, context.ceiling or "act"}:
        level = _under(ceiling, level, tool.reads)
    if level == "decide":
        return Judged(name, args, level, label if level == rule.level else _CEILING, context.explain(rule.why, layer))

    reasons = reasons_to_wait(terms, ledger, tool, args, [match[0].vouch for match in matches])
    if level != rule.level:
        reasons.append("This run's ceiling is `propose`.")
    if not tool.reads and any(step != context.step and ledger.calls[step].tool == name for step in ledger.in_doubt):
        reasons.append(f"It is not known whether an earlier call of {name} took effect.")
    if (fork := ledger.started.fork) and name in fork.wrote and not tool.reads:
        reasons.append(f"This is a fork of run {fork.run}, which has already called {name}.")
    if level != "propose" and not reasons:
        return Judged(name, args, level, label)

    by = dict.fromkeys(rule.by for rule, _, _ in matches if reasons or rule.level == "propose")
    if by.keys() - {None, "user"}:
        by.pop(None, None)  # whoever has the role is an operator too
    default = "The contract asks for approval of this call."
    whys = [context.explain(rule.why, layer, default) for rule, layer, _ in matches if rule.level == "propose"]
    return Judged(name, args, "propose", label, " ".join(dict.fromkeys(whys + reasons)), tuple(by))


def may_only_read(context: Context, name: str, args: Args) -> bool:
    """Whether today's contract no longer lets an agent or a task do more, though it may be at work already."""
    assert context.terms.today
    today = replace(context, terms=context.terms.today, names=context.names | {"args": args}, _lets={})
    try:
        levels = [_first_match(today, grant)[0].level for grant in today.terms.grants.get(name, ())]
    except _Refusal:
        return True
    return not levels or "analyse" in levels


def _check_today(context: Context, today: Context, name: str, args: Args) -> None:
    try:
        if name not in today.terms.grants:
            raise _Refusal("not in authority", "The contract no longer allows this call.")
        for grant in today.terms.grants[name]:
            _first_match(today, grant)
        _check_limits(today, name, args)
    except _Refusal as refusal:
        context.marks, refusal.rule = today.marks, f"today's contract, {refusal.rule}"
        raise


def _most(context: Context, name: str) -> int | None:
    every = context.terms, *context.above, *(it.today for it in context.above if it.today)
    caps = [it.limits.calls[name] for it in every if name in it.limits.calls]
    return min(caps, default=None)


def _check_limits(context: Context, name: str, args: Args) -> None:
    ledger, most = context.ledger, _most(context, name)
    if ledger.turn.rejected and identity([name, args]) in ledger.turn.rejected:
        raise _Refusal(REJECTED_BEFORE, "A person has already rejected this call.")
    if most is not None and len(ledger.counted[name]) - (context.step in ledger.counted[name]) >= most:
        raise _Refusal(f"limits.calls: {most}", f"This run may not call {name} again: its limit is {most}.")
