"""Turns a stored run into a case that needs no model, tool or person, with made-up values for personal ones."""

import re
from decimal import Decimal
from pathlib import Path

import yaml

from uzda.data import plain
from uzda.guards.texts import Flat, Patch
from uzda.journal.events import Answered, Asked, Checked, Judged, Replied, Said, Settled
from uzda.journal.journal import read
from uzda.journal.ledger import UNDO, Ledger
from uzda.journal.store import open_store
from uzda.personal import find, names_installed
from uzda.personal.pseudonyms import Vault
from uzda.types import Json

USER = "user-1"
_FORMS = {
    "card": "4000 0000 {:04} 00{:02}",
    "iban": "GB{1:02}WEST0000000000{0:04}",
    "inn": "ИНН 000001{:04}{:02}",
    "snils": "002-00{:04}-{:02}",
}
_PLAIN = {
    "email": "person{}@example.com",
    "phone": "+1 202 555 {:04}",
    "passport": "00 00 {:06}",
    "name": "Person {}",
    "address": "{} Example Street",
}


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


_Dumper.add_representer(
    Decimal,
    lambda dumper, it: dumper.represent_scalar(
        "tag:yaml.org,2002:float", f"{it:f}" + ".0" * (it == it.to_integral() and "." not in f"{it:f}")
    ),
)
_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"(?i:true|false|null)$|[-+]?\d+(\.\d+)?[eE][-+]?\d+$"), None
)  # so that such text is quoted


async def case_of(run: str, *, store: str | Path | None = None) -> str:
    """YAML to put under `cases:`. It expects what happened, so change it to what should have."""
    ledger = await read(open_store(store), run)
    case = _disguised(plain(_case(ledger)), ledger.started.user)
    return yaml.dump([case], Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120, default_flow_style=None)


def _case(ledger: Ledger) -> Json:
    say, script, calls, asked = list[str](), list[Json](), list[Json](), list[str]()
    tools: dict[str, list[Json]] = {}
    people: dict[str, list[Json]] = {}
    for event in (it for it in ledger.events if not it.step.startswith(UNDO)):
        for it in event.lookups if isinstance(event, Judged | Checked) else ():
            end = {"error": "It failed."} if it.error else {"returns": it.result}
            tools.setdefault(it.tool, []).append({"args": it.args} | end)
        match event:
            case Said():
                say.append(event.text)
            case Replied(reply):
                script.append([{it.name: it.args} for it in reply.calls] or reply.text)
            case Asked(request):
                asked.append(request.kind)
            case Answered():
                kind = ledger.requests[event.request].request.kind
                if (kind, event.verdict) == ("question", "answered"):
                    say.append(event.text)
                    continue
                ways = {"approved": {"approve": event.args or True}, "answered": {"answer": event.text}}
                people.setdefault(kind, []).append(ways.get(event.verdict, {"reject": event.text or True}))
            case Settled(outcome="done" | "failed") if event.tool != "remember_run":
                args = {key: it for key, it in (ledger.calls[event.step].args or {}).items() if it is not None}
                done = event.outcome == "done"
                if done and event.tool != "recall":
                    calls.append({event.tool: args})
                if not event.echo or event.tool == "recall":
                    end = {"returns": event.result} if done else {"error": event.note or "It failed."}
                    tools.setdefault(event.tool, []).append({"args": args} | end)
    expect: Json = {"status": ledger.status, "asked": asked, "calls": calls}
    expect |= {"output": {"equals": ledger.ended.output}} if ledger.ended and ledger.status == "done" else {}
    first = ledger.said[0]
    given = {"user": ledger.started.user, "roles": first.roles, "inputs": first.inputs, "untrusted": first.untrusted}
    given |= {"say": say, "tools": {name: _stubs(stubs) for name, stubs in tools.items()}, "people": people}
    given = {key: it for key, it in given.items() if it}
    return {"name": f"run {ledger.run}", **given, "script": script, "expect": expect}


def _stubs(stubs: list[Json]) -> list[Json]:
    """Where equal arguments gave different results, each serves once, in turn."""
    kept: list[Json] = []
    for i, stub in enumerate(stubs):
        if any(it["args"] == stub["args"] and it != stub for it in stubs[i + 1 :]):
            kept.append(stub | {"once": True})
        elif stub not in kept:
            kept.append(stub)
    return kept


def _disguised(case: Json, user: str | None) -> Json:
    (vault := Vault()).widen(None, names=names_installed())
    flat = Flat(case)
    hidden = flat.patched(Patch(start, end, _made_up(label)) for start, end, label in vault.places(flat.text))
    return (_renamed(hidden, user) if user else hidden) | {"name": case["name"]}


def _renamed(value: Json, user: str) -> Json:
    """A short id may be a sum or a word as well, so it is replaced only where it is a whole text."""
    long, stand_in = len(user) > 5, "1".ljust(len(user), "0") if user.isdecimal() else USER
    if isinstance(value, list):
        return [_renamed(it, user) for it in value]
    if isinstance(value, dict):
        return {_renamed(key, user) if long else key: _renamed(it, user) for key, it in value.items()}
    if long and isinstance(value, str):
        return re.sub(rf"(?<![\w-]){re.escape(user)}(?![\w-])", stand_in, value)
    if long and type(value) is int and str(value) == user:
        return int(stand_in)
    return stand_in if value == user else value


def _made_up(label: str) -> str:
    """It has the form and the checksum of its kind, so that tools and guards take it as they did the real one."""
    kind, _, number = label.strip("<>").lower().partition("_")
    if kind in _PLAIN:
        return _PLAIN[kind].format(int(number) + 100 * (kind == "phone"))
    tries = (_FORMS[kind].format(int(number), check) for check in range(100))
    cue = "СНИЛС " if kind == "snils" else ""
    return next((it for it in tries if find(cue + it)), _FORMS[kind].format(int(number), 0)).removeprefix("ИНН ")
