"""Tells what happened in a run and why, event by event: live, or later for `uzda show`."""

import sys
from datetime import datetime

from uzda.data import as_text
from uzda.journal.events import (
    Answered,
    Asked,
    Cancelled,
    Checked,
    Delta,
    Disproved,
    Doubted,
    Ended,
    Event,
    Judged,
    Lookup,
    Rated,
    Replied,
    Said,
    Settled,
    Started,
)
from uzda.terminal.text import brief, signature, write
from uzda.types import Json, Request

LEVEL_COLOURS = {"analyse": "blue", "act": "green", "propose": "yellow", "decide": "cyan", "deny": "red"}
_ROOM = {"aside": "old results are set aside", "page": "results are cut shorter", "summary": "the work is summarised"}
STATUS_COLOURS = {"done": "green", "waiting": "yellow", "running": "blue", "cancelled": "dim"}


def whom(request: Request) -> str:
    return "the user" if request.by == "user" else f"the role {request.by}" if request.by else "an operator"


def when(at: float) -> str:
    return datetime.fromtimestamp(at).strftime("%Y-%m-%d %H:%M:%S")


def _clip(text: str) -> str:
    return text if len(text) <= 4000 else f"{text[:4000]}… ({len(text):,} characters; --json has all)"


class Account:
    """Live, it goes to stderr, and leaves stdout to the answer. In `full` it is the output, with all the detail."""

    def __init__(self, *, full: bool = False, steps: bool = False) -> None:
        self.steps, self._step = steps, ""
        self.full, self.to = full, sys.stdout if full else sys.stderr
        self.run = ""
        self.streamed: str | None = None
        """The last text that was shown as it streamed."""
        self._node = self._unshown = self._asked = self._saying = ""
        self._streaming = False
        self._called: set[str] = set()

    def line(self, *parts: str | tuple[str, str], indent: int = 2) -> None:
        write(*parts, to=self.to, indent=indent)

    def __call__(self, event: Event) -> None:
        self.run = event.run or self.run
        self._enter(event.step)
        if isinstance(event, Delta):
            return self._stream(event.text)
        if self._streaming:
            write(to=sys.stdout)
            self._streaming = False
        if self.steps and isinstance(event, Replied | Judged | Asked) and event.step != self._step:
            self._step = event.step
            self.line((f"step {event.step}", "cyan"))
        match event:
            case Started() if self.full:
                user = f", for {event.user}" if event.user else ""
                ceiling = f", with the ceiling {event.ceiling}" if event.ceiling != "act" else ""
                fork = f", forked from {event.fork.run}" if event.fork else ""
                self.line((f"Run {event.run}", "bold"), f" of {event.agent}{user}{ceiling}{fork}", indent=0)
            case Said() if self.full:
                self.line((f"\n{when(event.at)}{event.via and f', by {event.via}'}", "dim"), indent=0)
                if event.text or not event.call:
                    self.line(("Untrusted input: " if event.untrusted else "User: ", "bold"), _clip(event.text))
                for file in event.files:
                    self.line(("Attached: ", "bold"), f"{file.name}, {file.media_type}, {len(file.data):,} bytes")
                if event.inputs:
                    self.line(("Inputs: ", "bold"), brief(event.inputs, None))
            case Replied(reply):
                self._unshown = "" if self.full or reply.calls or reply.text == self.streamed else reply.text
                if reply.text and (self.full or (reply.calls and reply.text != self.streamed)):
                    self.line(("Model: ", "bold"), reply.text)
                for call in reply.calls:
                    if call.error:
                        self.line(call.name, (f"  not run: {call.error}", "red"))
                    elif call.name in ("finish", "keep_notes"):
                        self.line(("Model: " if call.name == "finish" else "Notes: ", "bold"), brief(call.args))
            case Judged():
                self._called.add(event.step)
                rule = "" if event.rule == event.tool else f"  {' '.join(event.rule.split())}"
                level = event.level, LEVEL_COLOURS[event.level]
                if self.full or event.step != self._asked:  # live, the request has just shown it
                    self.line((event.agent and f"{event.agent}: ", "dim"), signature(event.tool, event.args))
                    self.line(level, (rule, "dim"), indent=4)
                    self._asked = event.step if event.level == "propose" else ""
                self._grounds(event.lookups, event.detail if event.rule != "validation" else None)
            case Settled():
                self._settled(event)
            case Doubted():
                self.line((f"in doubt: {event.why}", "yellow"), indent=4)
                self._grounds((), event.detail)
            case Disproved():
                self.line(("verify: it had no effect", "yellow"), indent=4)
            case Checked():
                self._checked(event)
            case Asked(request) if self.full:
                if request.tool and event.step not in self._called:  # a plan, say
                    self.line(signature(request.tool, request.args or {}))
                self.line((f"{request.kind} {request.id}, for {whom(request)}: ", "yellow"), request.why, indent=4)
            case Answered():
                self._answered(event)
            case Cancelled():
                self.line((f"{'Undo ordered' if event.undo else 'Cancelled'} by {event.by or 'the owner'}", "bold"))
            case Rated():
                self.line((f"Rated {event.score} of 5 by {event.by or 'the owner'}", "bold"))
            case Ended() if self.full:
                said = as_text(event.output) if event.status == "done" else event.why
                self.line(
                    (event.status.capitalize(), STATUS_COLOURS.get(event.status, "red")), f": {said}" if said else ""
                )
                self._grounds((), event.detail)

    def _enter(self, step: str) -> None:
        """A graph's steps are named turn/visit.node/…"""
        visit = "/".join(step.split("/")[:2])
        if "." in visit and visit != self._node:
            if self._saying:
                self.line(("Agent: ", "bold"), self._saying)
            self._node, self._saying = visit, ""
            self.line((f"[{visit.partition('.')[2]}]", "dim"))

    def _stream(self, text: str | None) -> None:
        if not sys.stdout.isatty():
            return
        if text is None:
            if self._streaming:
                write((" [the reply broke off]", "dim"), to=sys.stdout)
            self._streaming, self.streamed = False, None
            return
        self.streamed = (self.streamed or "") + text if self._streaming else text
        self._streaming = True
        write(text, to=sys.stdout, end="")

    def _grounds(self, lookups: tuple[Lookup, ...], detail: str | None) -> None:
        for it in lookups if self.full else ():
            found = brief(it.result) if it.error is None else f"failed: {it.error}"
            self.line((f"looked up {signature(it.tool, it.args)}: {found}", "dim"), indent=4)
        if detail:
            self.line((detail if self.full else detail.splitlines()[-1], "dim"), indent=4)

    def _settled(self, event: Settled) -> None:
        colour = {"done": "green", "decided": "cyan"}.get(event.outcome, "red")
        said = event.note or ("" if event.result is None else brief(event.result))
        self.line((event.outcome, colour), said and f": {said}", indent=4)
        self._grounds((), event.detail)

    def _checked(self, event: Checked) -> None:
        value: Json = event.value
        if event.error is not None:
            if event.about == "answer" and self._unshown:
                self.line(("Model: ", "bold"), _clip(self._unshown))
            self.line(("not accepted: " if event.about == "answer" else "failed: ", "red"), event.error, indent=4)
        elif event.about == "next" and self.full:
            self.line((f"goes to {value}{(event.detail and f', as {event.detail}') or ''}", "dim"), indent=4)
        elif event.about == "room":
            self.line((next(words for change, words in _ROOM.items() if change in value), "dim"))
        elif event.about == "repeats":
            self.line((f"{value} replies brought nothing new", "yellow"))
        elif event.about == "guard":
            for it in (it for it in value["verdicts"] if it["verdict"] != "pass" or "unsure" in it["why"]):
                self.line(
                    (f"guard {it['guard']} at {value['at']}: {it['verdict']}", "yellow"), f"  {it['why']}", indent=4
                )
                self._grounds((), it.get("detail"))
        elif event.about == "note":
            self.line((value, "dim"))
        elif event.about == "sleep":
            self.line((f"sleeps until {when(float(value))}", "dim"))
        elif event.about == "handoff":
            self.line((f"{value['agent']} has the conversation now", "bold"))
        elif event.about == "python" and (value is not None or self.full):
            self.line(("worked out: ", "dim"), brief(value), indent=4)
        elif event.about == "say" and not self.full:
            self._saying = value  # shown at the next node; the last node's words are the answer
        elif event.about == "say":
            self.line(("Agent: ", "bold"), value)
        self._grounds(event.lookups, None if event.about == "next" and event.error is None else event.detail)

    def _answered(self, event: Answered) -> None:
        roles = f" ({', '.join(event.roles)})" if event.roles else ""
        who = "" if event.verdict == "expired" else f" by {event.by or 'the owner'}{roles}"
        said = f": {event.text}" if event.text else f", as {brief(event.args, None)}" if event.args else ""
        at = f"  {when(event.at)}" if self.full else ""
        self.line((f"{event.request} {event.verdict}{who}", "bold"), said, (at, "dim"), indent=4)


def present(request: Request, *, full: bool = False) -> None:
    """A request with its arguments whole, as nobody should approve what they cannot see."""
    to = sys.stdout if full else sys.stderr
    asker = f" from {request.agent}" if request.agent else ""
    write((f"{request.kind.capitalize()} {request.id}", "yellow"), f"{asker}, for {whom(request)}", to=to)
    if request.tool:
        write((signature(request.tool, request.args or {}, None), "bold"), to=to, indent=2)
    write(request.why, to=to, indent=2)
    for line in (request.preview or "").splitlines():
        write(("│ ", "dim"), (line, {"+": "green", "-": "red"}.get(line[:1], "")), to=to, indent=2)
