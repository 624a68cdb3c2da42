"""The gate. Every call of a tool passes here, whoever makes it.

A call moves on from whatever the journal says of it, so the first try, the return from an approval and the
return from a crash are all the same code.
"""

from collections.abc import Collection
from contextlib import nullcontext
from functools import partial

from uzda.data import encode
from uzda.journal.events import Intended, Judged, Settled
from uzda.journal.states import CallState
from uzda.journal.store import Exhausted
from uzda.run.claims import claims_of
from uzda.run.effects import Deed
from uzda.run.judge import NOT_OFFERED, Finding, judge
from uzda.run.nested import MAX_DEPTH, has_begun
from uzda.run.reads import read
from uzda.run.reports import INSTEAD
from uzda.run.run import Run
from uzda.run.screening import screen_result
from uzda.run.stops import HandedOff
from uzda.types import Args, suggest


async def call(
    run: Run, step: str, name: str, args: Args, among: Collection[str] | None = None, depth: int = 0
) -> Settled:
    """Takes one call to its end, or halts the run. `among` narrows the tools that this caller may use."""
    state, tool = run.ledger.calls[step], run.terms.tools.get(name)
    if not state.settled:
        deed = Deed.of(run, step, name, tool)
        async with nullcontext() if tool and tool.reads else run.writing:
            while not state.settled:
                if await deed.cleared():
                    await _try(run, deed, args if state.given is None else state.given, among, depth)
        await run.journal.commit()
    if tool and tool.hands_off and state.settled.outcome == "done":
        raise HandedOff(tool.agent, (state.args or {}).get("why") or "", _only_reads(run, state))
    instead = tool.facts.fallback if tool and state.settled.outcome == "failed" else None
    if instead and (among is None or instead in among):
        return await call(run, step + INSTEAD, instead, state.given or {}, among, depth)
    if run.guarded:
        return await screen_result(run, state.settled, reads=not (state.acted or (tool and tool.calls_tools)))
    return state.settled


async def _try(run: Run, deed: Deed, args: Args, among: Collection[str] | None, depth: int) -> None:
    step, name, state, journal = deed.step, deed.name, deed.state, run.journal
    inward = partial(call, run, among=among, depth=depth + 1)
    if deed.tool and has_begun(run, step):  # its own calls may have changed what its rule saw, and are judged anyway
        return await read(deed, deed.tool.arguments.validate(args)[0], inward)
    proceed = run.heed if state.intents else run.proceed  # a call that has begun is seen through, whatever the limits
    proceed()

    # 1 to 4: validation, authority, flow, limits
    if depth > MAX_DEPTH:
        finding = _not_offered(step, name, args, f"Tools may call tools only {MAX_DEPTH} deep.")
    elif journal.secrets.forms and journal.secrets.found_in(encode(args)):
        finding = _not_offered(step, name, args, "Its arguments hold a secret. A tool takes that from the environment.")
    elif among is not None and name not in among and name in run.terms.grants:
        finding = _not_offered(step, name, args, f"There is no tool '{name}'. {suggest(name, among)}")
    else:
        finding = await run.evaluate(lambda context: judge(context, name, args), step, judging=True)
    judged = finding.judged
    judged.agent = run.agent
    if state.intents and judged.args != state.args:
        judged.level, judged.why = "deny", "The arguments no longer read as they first did."
        judged.args, judged.given = state.args or {}, state.given
    journal.record(judged)
    if judged.level == "deny":
        return await deed.refuse(judged.why, finding.marks)
    if judged.level == "decide":
        return deed.settle("decided", note="Recorded as your decision. It was not executed.")
    claims = claims_of([it.terms for it in run.meters], run.ledger.started, name, judged.args, journal.key(step))

    try:
        # 5: approval
        if missing := [by for by in judged.by if not _approved(state, by)]:
            await journal.store.check(claims)  # nobody is asked about a call that could not run
            repeat = "This repeats an attempt that may have taken effect. " if deed.in_doubt else ""
            run.request(
                step, "approval", missing[0], repeat + judged.why, name, judged.args, await deed.preview(finding.values)
            )
            return None
        # 6: intent
        tool = run.terms.tools[name]
        if not tool.reads:
            await journal.collect()  # a cancellation that has been acknowledged must stop it
        proceed()
        await journal.commit(Intended(step=step) if claims or not tool.reads else None, claims)
    except Exhausted as refusal:
        return await deed.refuse(str(refusal))

    # 7 and 8: execute, verify, record
    if tool.reads:
        return await read(deed, finding.values, inward)
    await deed.attempt(finding.values)


def _only_reads(run: Run, state: CallState) -> bool:
    return run.ceiling == "analyse" or (state.judged is not None and state.judged.level == "analyse")


def _not_offered(step: str, name: str, args: Args, why: str) -> Finding:
    return Finding(Judged(name, args, "deny", NOT_OFFERED, why, step=step), {})


def _approved(state: CallState, by: str | None) -> bool:
    return by in state.approvers or (by is None and any(given != "user" for given in state.approvers))
