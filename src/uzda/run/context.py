"""What the names in a contract's expressions mean at one moment of a run."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, TypeAlias

from uzda.contract.conditions import FUNCTIONS, Expr, moment
from uzda.data import explain, identity, plain
from uzda.journal.events import Answered, Judged, Lookup, Marks, Said, Settled
from uzda.journal.ledger import Ledger
from uzda.run.terms import Terms
from uzda.run.values import Haystack
from uzda.types import Args, Ceiling, Json

NAMES = ("user", "inputs", "done", "text", "turns", "now")
TESTS = ("typed", "seen", "days_since")
Lookups: TypeAlias = dict[str, Lookup]


class Missing(BaseException):
    """An expression needs a look-up that has not been made. Evaluation is sync: fetch it, and evaluate again."""

    def __init__(self, tool: str, args: Args, values: dict[str, Any]) -> None:
        self.tool, self.arguments, self.values, self.key = tool, args, values, identity([tool, args])


@dataclass(slots=True)
class Context:
    """`names` holds what only some expressions have: `args`, `output`, `state`. `step` is the call being judged."""

    terms: Terms
    ledger: Ledger
    now: float
    lookups: Lookups
    names: dict[str, Json]
    step: str | None = None
    marks: Marks | None = None
    """What `quote` has brought into the run."""
    ceiling: Ceiling | None = None
    """Of this scope. Default: the run's."""
    above: Sequence[Terms] = ()
    """The agents that this one works for."""
    looked_back: bool = False
    """Whether an expression has read what the run has done or seen."""
    _lets: dict[tuple[str, int], Json] = field(default_factory=dict)
    _quoting: bool = False

    def holds(self, expr: Expr, layer: int = 0) -> bool:
        return expr.holds(_Scope(self, layer))

    def quote(self, expr: Expr, layer: int = 0) -> Json:
        """Evaluates an expression whose value enters the run, and so carries the marks of its look-ups."""
        self._lets, self._quoting = {}, True
        try:
            return plain(expr.evaluate(_Scope(self, layer)))
        finally:
            self._quoting = False

    def explain(self, why: Expr | None, layer: int, default: str = "") -> str:
        """The text of a `why`. One that cannot be filled in must not change the finding that it explains."""
        try:
            return str(self.quote(why, layer)) if why else default
        except Exception:
            return why.text if why else default

    def look_up(self, name: str, positional: list[Json], named: Args) -> Json:
        tool = self.terms.tools[name]
        if not tool.reads or tool.facts.to or tool.calls_tools or len(positional) > len(tool.arguments.names):
            raise TypeError(f"{name} cannot be used as a look-up like this.")
        try:
            values, args = tool.arguments.validate(dict(zip(tool.arguments.names, positional, strict=False), **named))
        except ValueError as error:
            raise ValueError(f"The look-up {name} got wrong arguments: {explain(error)}") from None
        found = self.lookups.get(identity([name, args]))
        if found is None:
            raise Missing(name, args, values)
        if found.error is not None:
            raise LookupError(f"The look-up {name} failed: {found.error}")
        if self._quoting and (new := tool_marks(self.terms, name, found.result)):
            old = self.marks or Marks()
            self.marks = Marks(old.exposed or new.exposed, old.secret or new.secret)
        return found.result


def tool_marks(terms: Terms, name: str, result: Json = None) -> Marks | None:
    """What a result or an error text of this tool does to a run."""
    tool = terms.tools[name]
    exposed, secret = not tool.facts.trusted, tool.facts.secret
    if tool.duty and tool.duty.carries and result is not None:
        exposed, secret = tool.duty.carries(result)
    return Marks(name if exposed else None, name if secret else None) if exposed or secret else None


def _haystack(ledger: Ledger, event: Said | Answered | Judged | Settled) -> Haystack:
    if id(event) not in ledger.memo:
        data = event.args if isinstance(event, Judged) else event.result if isinstance(event, Settled) else event.text
        ledger.memo[id(event)] = Haystack(data)
    return ledger.memo[id(event)]  # type: ignore[no-any-return]


def typed_texts(ledger: Ledger) -> list[Haystack]:
    return [_haystack(ledger, message) for message in ledger.messages if not message.untrusted]


def _seen(context: Context, value: Json) -> bool:
    ledger = context.ledger
    for event in ledger.events:  # the first mention decides: a tool may only be echoing its arguments
        if isinstance(event, Judged | Settled) and value in _haystack(ledger, event):
            tool = context.terms.tools.get(event.tool)  # for runs stored before events said so
            return isinstance(event, Settled) and not event.echo and not (tool and tool.echoes)
    return False


class _Done(dict[str, Json]):
    def __init__(self, context: Context) -> None:
        self.context = context

    def __missing__(self, tool: str) -> Json:
        ledger, step = self.context.ledger, self.context.step
        done = ledger.done.get(tool, [])
        if step is None or not ledger.in_doubt:
            return done
        doubts = [deed for other, deed in ledger.in_doubt.items() if other != step and ledger.calls[other].tool == tool]
        return sorted(done + doubts, key=lambda deed: deed["seq"])


@dataclass(slots=True)
class _Scope:
    """The names as one layer sees them: a contract cannot redefine a `let` under its policy's rules."""

    context: Context
    layer: int

    def value(self, name: str) -> Json:
        context, ledger = self.context, self.context.ledger
        if name in context.names:
            return context.names[name]
        if let := context.terms.lets[self.layer].get(name):
            expr, layer = let
            if (name, layer) not in context._lets:
                context._lets[name, layer] = expr.evaluate(_Scope(context, layer))
            return context._lets[name, layer]
        match name:
            case "user" if ledger.started.user is not None:
                return ledger.started.user
            case "roles":
                return list(ledger.roles)
            case "inputs":
                return ledger.inputs or {}
            case "done":
                context.looked_back = True
                return _Done(context)
            case "text":
                return ledger.messages[-1].text
            case "turns":
                return len(ledger.messages)
            case "now":
                return datetime.fromtimestamp(context.now, UTC)
            case _ if name in FUNCTIONS:
                return FUNCTIONS[name]
        raise LookupError(f"No {name} was given for this run.")

    def call(self, name: str, args: list[Json], kwargs: Args) -> Json:
        ledger = self.context.ledger
        match name, args:
            case "typed", [value]:
                return any(value in text for text in typed_texts(ledger))
            case "seen", [value]:
                self.context.looked_back = True
                return _seen(self.context, value)
            case "days_since", [text]:
                return Decimal(round(self.context.now - moment(text).timestamp())) / 86400
        return self.context.look_up(name, args, kwargs)
