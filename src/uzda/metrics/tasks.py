"""A run's events, counted task by task."""

import re
from decimal import Decimal

from msgspec import Struct, json

from uzda.journal.states import REJECTED_BEFORE
from uzda.metrics.skimming import Glimpse, Reply, Request, skim
from uzda.run.judge import NOT_OFFERED

EDITION = 1
"""Raise it with any change to `Task` or to how it is counted, so that stores count again."""

_COORDINATING = {f"think {it}" for it in ("plan", "repair", "supervise", "bid", "review", "judge")}
_OVERHEAD = re.compile(r"/(?:summary(?:/reply)?|choose/\d+|guard\d+t?/\d+/\d+)$")
NO_SUCH_TOOL = ("not in authority", NOT_OFFERED)
_MISCALLED = ("validation", *NO_SUCH_TOOL)
_MISSHAPEN = ("The answer does not fit its format", "The answer is empty")
_MISCITED = re.compile(r"^It cites nothing\.|is not the file and place of a passage that you were given")
_UNCHECKED = ("It does not apply.", "The guard failed.")


class Task(Struct, array_like=True, gc=False):
    """One message of the user, and the work on it. It holds no content, and names no run or user."""

    agent: str
    version: str
    at: float
    status: str = "running"
    seconds: float = 0
    errors: int = 0
    answers: int = 0
    misshapen: int = 0
    checked: int = 0
    unsupported: int = 0
    calls: int = 0
    miscalled: int = 0
    refused: int = 0
    done: int = 0
    failed: int = 0
    handovers: int = 0
    approvals: int = 0
    approved: int = 0
    replies: int = 0
    tokens: int = 0
    coordinating: int = 0
    coordinating_tokens: int = 0
    unpriced: int = 0
    cost: Decimal | None = None
    rating: int = 0
    waits: list[float] = []
    verdicts: list[tuple[str, str]] = []


def tasks_of(stored: bytes) -> list[Task]:
    """`stored` is a run's events as a JSON array. The kinds are tested in the order of how common they are."""
    first = (events := skim(stored))[0]
    own = first.fork.events if first.fork else 1
    task, clock = Task(first.agent, first.contract, first.at), first.at
    tasks, run = [task] if first.fork else [], _Run()
    for event in events[1:own]:  # not counted, but later steps may lie within these
        run.learn(event)
    for event in (ahead := iter(events[own:])):
        kind = event.kind
        if kind == "replied":
            run.replied(task, event)
        elif kind == "judged":
            run.judged[event.step] = event.rule, task
        elif kind == "settled":
            run.settled(task, event)
        elif kind == "checked":
            run.checked(task, event)
        elif kind == "ended":
            task.status = event.status
            if event.status == "failed":
                task.errors += 1
            elif event.status == "cancelled":  # it may have stood idle until then
                continue
        elif kind == "said":
            if task.status == "waiting":
                task.status = "abandoned"
            run.searched = False
            tasks.append(task := Task(first.agent, first.contract, clock := event.at))
        elif kind == "resumed":
            task.status, clock = "running", event.at
        elif kind == "asked":
            run.asked(task, event)
        elif kind == "doubted":
            task.errors += 1
        elif event.undo:  # an operator's work, and no task's
            task.status = task.status if task.status in ("done", "stopped") else "cancelled"
            for rated in (it for it in ahead if it.kind == "rated"):
                run.told(task, rated)
        elif kind != "intended":  # the rest come from outside, at any time
            run.told(task, event)
            continue
        if event.at > clock:
            task.seconds += event.at - clock
            clock = event.at
    if run.scopes or run.agents:
        run.count_delegation(events)
    return tasks


class _Run:
    """What one event needs to know of those before it."""

    def __init__(self) -> None:
        self.judged: dict[str, tuple[str, Task]] = {}
        self.approvals: dict[str, tuple[float, float | None]] = {}
        self.coordinating: set[str] = set()
        self.calling: list[tuple[Task, Reply]] = []
        self.scopes: set[str] = set()
        self.agents: set[str] = set()
        self.searched = False
        self.claims: dict[str, bool] = {}
        self.rated: Task | None = None

    def learn(self, event: Glimpse) -> None:
        if event.about == "step" and json.decode(event.value)[0] in _COORDINATING:
            self.coordinating.add(event.step.removesuffix("/is"))
        elif event.about == "began":
            self.scopes.add(event.step.removesuffix("/began"))
        elif event.about == "handoff":
            self.agents.add(json.decode(event.value)["agent"])
        elif event.tool == "search_knowledge":
            self.searched = True

    def replied(self, task: Task, event: Glimpse) -> None:
        reply, step = event.reply, event.step
        tokens = (usage := reply.usage).input_tokens + usage.output_tokens
        task.replies += 1
        task.tokens += tokens
        if usage.cost is not None:
            task.cost = usage.cost if task.cost is None else task.cost + usage.cost
        elif tokens:
            task.unpriced += 1
        # The shortest steps are the loop's own turns, which are most replies, and need no search.
        if len(step) > 7 and (_OVERHEAD.search(step) or step.rpartition("/")[0] in self.coordinating):
            task.coordinating += 1
            task.coordinating_tokens += tokens
        elif reply.calls:
            self.calling.append((task, reply))
        for call in reply.calls:
            if call.error:  # it never reaches the gate
                task.calls += 1
                task.miscalled += 1
                task.errors += 1
                task.answers += call.name == "finish"
                task.misshapen += call.name == "finish"
        if reply.cut and not reply.calls and not _OVERHEAD.search(step):
            task.answers += 1
            task.misshapen += 1
            task.errors += 1

    def settled(self, task: Task, event: Glimpse) -> None:
        rule, task = self.judged.get(event.step, ("", task))  # a new message may have come in between
        task.calls += 1
        if event.outcome == "done":
            task.done += 1
            self.searched |= event.tool == "search_knowledge"
        elif event.outcome in ("failed", "unresolved"):
            task.failed += 1
            task.errors += 1
        elif event.outcome == "refused" and rule != REJECTED_BEFORE:
            miscalled = rule in _MISCALLED
            task.miscalled += miscalled
            task.refused += not miscalled
            task.errors += 1

    def checked(self, task: Task, event: Glimpse) -> None:
        if event.about == "answer":
            task.answers += bool(event.error) or not event.step.endswith(".workflow/answer")  # its steps' have counted
            if error := event.error:
                task.errors += 1
            if error and error.startswith(_MISSHAPEN):
                task.misshapen += 1
            elif (miscited := bool(error and _MISCITED.search(error))) or self.searched:
                self._claim(task, event.step, miscited)
        elif event.about == "guard":
            for it in json.decode(event.value)["verdicts"]:
                task.verdicts.append((it["guard"], it["verdict"]))
                task.errors += it["verdict"] == "repair"
                if it["guard"] == "grounded" and not it["why"].startswith(_UNCHECKED):
                    self._claim(task, event.step.rpartition("/")[0], it["verdict"] != "pass")
        else:
            self.learn(event)

    def _claim(self, task: Task, answer: str, unsupported: bool) -> None:
        """An answer counts once, however many checks it meets."""
        task.checked += answer not in self.claims
        task.unsupported += unsupported and not self.claims.get(answer)
        self.claims[answer] = unsupported or self.claims.get(answer, False)

    def asked(self, task: Task, event: Glimpse) -> None:
        request = event.request
        assert isinstance(request, Request)
        task.handovers += request.kind == "handover"
        if request.kind == "approval":
            task.approvals += 1
            self.approvals[request.id] = event.at, request.expires

    def told(self, task: Task, event: Glimpse) -> None:
        if event.kind == "rated":
            (self.rated or task).rating = 0
            self.rated, task.rating = task, event.score
        elif event.kind == "answered" and (asked := self.approvals.get(str(event.request))):
            at, expires = asked  # an expiry is only noticed when the run is next woken
            task.approved += event.verdict == "approved"
            task.waits.append(max(min(event.at, expires or event.at) - at, 0))

    def count_delegation(self, events: list[Glimpse]) -> None:
        """A known task opens a scope too, but only an agent's steps bear its name."""
        names = {part for event in events for part in event.step.split("/")}
        agents = self.agents | ({it.tool for it in events if it.step in self.scopes} & names)
        for task, reply in self.calling:
            if all(call.name in agents for call in reply.calls):
                task.coordinating += 1
                task.coordinating_tokens += reply.usage.input_tokens + reply.usage.output_tokens
