"""Takes a run's effects back, newest first. Each undo is an effect too, with an intent and doubts of its own."""

import copy
from itertools import count

from uzda.journal.events import Ended, Intended, Judged, Settled
from uzda.journal.ledger import UNDO
from uzda.run.effects import Deed
from uzda.run.run import Run


class _Undoing(Deed):
    @property
    def origin(self) -> str:
        return self.step.split("/", 2)[2]

    async def _confirmed(self) -> bool:
        return True

    async def verify(self) -> bool | None:
        """An effect that is gone shows that the undo worked. One that is still there may have been offset."""
        return True if await super().verify() is False else None


async def undo(run: Run) -> Ended:
    """A failed undo stops the work, as older effects may depend on the newer. Another go starts from there."""
    ledger, undone, left = run.ledger, [], []
    own = ledger.events[ledger.started.fork.events if ledger.started.fork else 0 :]
    steps = [it.step for it in own if isinstance(it, Intended) and not it.step.startswith(UNDO)]
    stuck = False
    for step in dict.fromkeys(reversed(steps)):
        call = ledger.calls[step]
        agent = call.judged.agent if call.judged else ""
        scope = run.enter(agent) if agent in run.terms.team else run
        deed = Deed.of(scope, step, call.tool, run.terms.of(agent).tools.get(call.tool))
        happened = call.settled is not None and call.settled.outcome == "done"
        if (deed.tool and deed.tool.reads) or not (happened or step in ledger.in_doubt):
            continue
        if stuck:
            why = "a newer effect could not be taken back"
        elif not (deed.tool and deed.tool.undoer):
            why = "it has no `undo`"
        elif (len(call.intents) > 1 or not happened) and not await deed.quiet():
            why, stuck = "an attempt at it is still running", True
        elif not (happened or f"{UNDO}1/{step}" in ledger.calls or await deed.verify()):
            why = "it is not known whether it took effect"
        else:
            settled = await _take_back(scope, deed)
            why = "" if settled.outcome == "done" else settled.note.rstrip(".") or "its `undo` failed"
            stuck = settled.outcome != "done"
        entry = {"tool": call.tool, "args": call.args}
        if why:
            left.append(entry | {"why": why})
        else:
            undone.append(entry)
    summary = f"Effects taken back: {len(undone)}." + "".join(f" {it['tool']} stands: {it['why']}." for it in left)
    return Ended("cancelled", {"undone": undone, "left": left}, summary)


async def _take_back(run: Run, done: Deed) -> Settled:
    assert done.tool and done.tool.undoer and done.state.args is not None
    tool = copy.copy(done.tool)
    tool.hook = done.tool.undoer
    tool.facts = tool.facts.model_copy(update={"idempotent": tool.undo_is_idempotent})
    unsure = False
    for number in count(1):
        step = f"{UNDO}{number}/{done.step}"
        if not (past := run.ledger.calls[step].settled) or past.outcome == "done":
            break
        unsure = unsure or past.outcome == "unresolved"
    deed = _Undoing(run, step, f"undo {done.name}", tool, run.ledger.calls[step], marks=None)
    if unsure and not deed.state.judged:
        run.journal.record(Judged(deed.name, done.state.args, "act", "undo", step=step))
        run.request(
            step, "doubt", None, "It is not known whether an earlier undo took effect.", deed.name, done.state.args
        )
    while not deed.state.settled:
        if not await deed.cleared():
            continue
        run.journal.record(Judged(deed.name, done.state.args, "act", "undo", step=step))
        try:
            values, _ = tool.arguments.validate(done.state.given or {})
        except ValueError:
            deed.settle("refused", note="its arguments no longer fit the tool")
            continue
        await run.journal.commit(Intended(step=step))
        await deed.attempt(values | {"result": done.state.settled.result if done.state.settled else None})
    return deed.state.settled
