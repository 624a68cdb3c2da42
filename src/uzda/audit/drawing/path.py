"""Marks on a picture the way that one turn went, which it reads off the names of the journal's steps."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import count
from typing import Literal, TypeAlias

from uzda.audit.drawing.picture import MARKS, Arrow, Box, Picture
from uzda.journal.events import Asked, Checked, Ended, Event, Replied, Said, Settled
from uzda.journal.ledger import Ledger

Steps: TypeAlias = list[tuple[str, Event]]
"""Events, each with what is left of its step's name below some place: nothing, or `/` and the rest."""
Fate: TypeAlias = Literal["done", "failed", "open"]
_WORK = ("", "/args", "/ask", "/say", "/why", "/items", "/result")
_LAST = {"python": "", "say": "/say", "workflow": "/result"}


def mark(picture: Picture, ledger: Ledger, agent: str, turn: int) -> None:
    speaker, speakers, turns, status = ledger.started.agent, {}, 0, "running"
    parts: defaultdict[str, Steps] = defaultdict(list)  # a hand-off cuts a turn into the parts 2, 2~1, …
    for event in ledger.events:
        turns += isinstance(event, Said)
        part = event.step.partition("/")[0]
        if isinstance(event, Said) and turns == turn:
            speakers[str(turn)] = speaker
        if isinstance(event, Ended) and turns == turn:
            status = event.status
        parts[part].append((event.step[len(part) :], event))
        if isinstance(event, Checked) and event.about == "handoff" and event.step == f"{part}/handoff":
            speaker = event.value["agent"]
            if turns == turn:
                speakers[f"{turn}~{len(speakers)}"] = speaker
    status = "running" if turn == turns and ledger.status == "running" else status
    picture.run = f"run {ledger.run}, turn {turn} of {turns}: {status}"
    waits = {it.id for it in ledger.open_requests()} if turn == turns else set()
    for number, (part, speaker) in enumerate(speakers.items(), 1):
        last = number == len(speakers)
        halt = status if last and status in MARKS and not (waits and status == "waiting") else None
        if speaker == agent and (halt or any(re.match(r"/\d+\.", rest) for rest, _ in parts[part])):  # or a reflex
            _Reader(ledger, waits, halt).walk(picture.boxes, parts[part], over=last and status == "done")


@dataclass
class _Reader:
    """`halt` is the mark for work that broke off. `over` says that the work is known to have ended."""

    ledger: Ledger
    waits: set[str]
    halt: str | None

    def walk(self, boxes: list[Box], steps: Steps, *, over: bool) -> Fate:
        visits = _split(steps, r"/(\d+)\.")
        nodes, last = [box for box in boxes if not box.dot], max(visits, default=0)
        boxes[0].marks["visited"] += 1
        arrow: Arrow | None = boxes[0].arrows[0]
        for number in count(1):
            assert arrow
            arrow.taken, box = True, arrow.to
            if box.dot:
                box.marks["visited"] += 1
                return "done"
            # A node leaves no event if its model is down or a limit stops it, so the arrow before it has to tell.
            own = _below(visits[number], box.name)
            after = _named(nodes, visits[number + 1])
            ended = over or number < last or any(_is_after(rest) for rest, _ in own)
            fate = self.visit(box, own, over=ended)
            arrow = _chosen(box, own) if fate == "done" else None
            rescue = next((it for it in box.arrows if it.style == "error"), None)
            given_up = any(rest == "/failed" and isinstance(it, Asked) for rest, it in own)
            if fate == "done" and (given_up or (after and rescue and after is not (arrow and arrow.to))):
                box.marks["failed"] += 1  # a pattern fails without an event that says so
                arrow = None if given_up else rescue
            elif fate == "failed" and not (arrow := rescue):
                return "failed"
            if self._waits(own):
                return "open"
            if not arrow or (number >= last and over and not arrow.to.dot):
                break
        if fate == "done" and not over and self.halt:
            box.marks[self.halt] += 1
        return "done" if over else "open"

    def visit(self, box: Box, steps: Steps, *, over: bool) -> Fate:
        fate = self._work(box, steps, over)
        fate = "done" if over and fate == "open" else fate
        box.marks["visited"] += bool(steps) or fate == "done" or not (self.halt or self.waits)
        if fate == "failed":
            box.marks["failed"] += 1
        if self._waits(steps):
            box.marks["waiting"] += 1
        elif fate == "open" and self.halt:
            box.marks[self.halt] += 1
        return fate

    def _waits(self, steps: Steps) -> bool:
        return any(isinstance(it, Asked) and it.request.id in self.waits for _, it in steps)

    def _work(self, box: Box, steps: Steps, over: bool) -> Fate:
        if box.kind == "graph":
            return self.walk(box.inner, steps, over=over)
        if box.kind == "parallel":
            branches = ((it, _below(steps, f"/{i}.{it.name}")) for i, it in enumerate(box.inner))
            return _joined([self.visit(*it, over=over) for it in branches])
        for rest, event in steps:
            match event:
                case Checked(error=str()) if rest in _WORK:
                    return "failed"
                case Checked() if rest == "/items" and box.kind == "map":
                    if not isinstance(event.value, list):
                        return "failed"
                    box.items, items = (box.items or 0) + len(event.value), _split(steps, r"/(\d+)")
                    return _joined([self.visit(box.inner[0], items[i], over=over) for i in range(len(event.value))])
                case Checked() if rest == _LAST.get(box.kind):
                    return "done"
                case Checked(error=None) if box.kind in ("model", "agent") and re.fullmatch(
                    r"(/\d+){1,2}/answer", rest
                ):
                    return "done"
                case Settled() if rest == "/call":
                    return "done" if event.outcome in ("done", "decided") else "failed"
                case Asked() if rest in ("/user", "/person") and (answer := self.ledger.answers.get(event.request.id)):
                    return "done" if answer.verdict == "answered" else "failed" if box.kind == "ask" else "open"
        refused = any(isinstance(it, Checked) and it.about == "answer" and it.error for _, it in steps)
        return "failed" if over and refused and box.kind in ("model", "agent") else "open"


def _split(steps: Steps, pattern: str) -> defaultdict[int, Steps]:
    groups: defaultdict[int, Steps] = defaultdict(list)
    for rest, event in steps:
        if found := re.match(pattern, rest):
            groups[int(found[1])].append((rest[found.end() :], event))
    return groups


def _below(steps: Steps, name: str) -> Steps:
    """By prefix, as a node's name may hold a slash."""
    return [(rest[len(name) :], event) for rest, event in steps if f"{rest}/".startswith(f"{name}/")]


def _named(nodes: list[Box], steps: Steps) -> Box | None:
    return max((box for box in nodes if _below(steps[:1], box.name)), key=lambda box: len(box.name), default=None)


def _is_after(rest: str) -> bool:
    """Whether the step is one that follows a node's own work."""
    return rest in ("/next", "/failed", "/answer") or rest.startswith(("/choose/", "/end/"))


def _joined(fates: list[Fate]) -> Fate:
    return "open" if "open" in fates else "failed" if "failed" in fates else "done"


def _chosen(box: Box, steps: Steps) -> Arrow | None:
    arrows = [it for it in box.arrows if it.style != "error"]
    if arrows[0].style == "next" and not arrows[0].when:
        return arrows[0]
    for rest, event in reversed(steps):
        if rest == "/next" and isinstance(event, Checked):
            return next((it for it in arrows if (it.to.name, it.when) == (event.value, event.detail)), None)
        if rest.startswith("/choose/") and isinstance(event, Checked) and event.about == "answer" and event.value:
            return next((it for it in arrows if it.to.name == event.value["next"]), None)
        if rest.startswith("/choose/") and isinstance(event, Replied):
            picks = [call.args.get("next") for call in event.reply.calls if isinstance(call.args, dict)]
            return next((it for pick in reversed(picks) for it in arrows if it.to.name == pick), None)
    return None
