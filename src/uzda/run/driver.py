"""Carries an owned run on to its next stop, and records how it stopped."""

import asyncio
from collections.abc import Awaitable, Callable

from uzda.journal.events import Ended, Resumed, Said
from uzda.run.run import Run, trace
from uzda.run.stops import Broken, Halt
from uzda.run.undo import undo
from uzda.types import Json, StoreError, UzdaError

INTERRUPTED = "Interrupted"


async def drive(run: Run, program: Callable[[Run], Awaitable[Json]], mask: Callable[[str], str]) -> None:
    """`mask` takes out of an error what must not reach the journal."""
    journal = run.journal
    if not isinstance(run.ledger.events[-1], Said) or run.ledger.events[-1].seq:  # no fresh message
        journal.record(Resumed())
    listener = asyncio.create_task(run.listen())
    try:
        ended = await _work(run, program)
        if run.ledger.cancelled and run.ledger.cancelled.undo and run.turn:  # asked for in the middle of the work
            ended = await _work(run, program)
        if ended.status == "failed" and ended.why:
            ended.why, ended.detail = mask(ended.why), ended.detail and mask(ended.detail)
        ended.agent = run.speaker
        journal.record(ended)
        await journal.commit()
    except StoreError as error:  # it cannot be journalled, but the caller should still learn of the run
        if not run.ledger.started.seq:
            raise
        run.ledger.apply(Ended("failed", why=str(error)))
    except (asyncio.CancelledError, KeyboardInterrupt):
        if run.ledger.status == "running":
            calls = [run.ledger.calls[step] for step in run.ledger.in_doubt]
            during = "".join(f" during {it.tool}, which may have taken effect" for it in calls if not it.settled)
            journal.record(Ended("failed", why=f"{INTERRUPTED}{during}."))
        await journal.commit()
        raise
    finally:
        listener.cancel()


async def _work(run: Run, program: Callable[[Run], Awaitable[Json]]) -> Ended:
    try:
        if run.ledger.cancelled and run.ledger.cancelled.undo:
            run.turn = 0
            return await undo(run)
        run.turn = 1
        run.heed()
        try:
            output = await program(run)
        except Broken as broken:
            raise broken.error from None
        return Ended("done", output)
    except Halt as halt:
        return Ended(halt.status, why=halt.why, until=halt.until)
    except StoreError:
        raise
    except UzdaError as error:
        return Ended("failed", why=str(error))
    except Exception as error:  # from a user's own model class, say
        return Ended("failed", why=f"{type(error).__name__}: {error}", detail=trace(error))
