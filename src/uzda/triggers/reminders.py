"""Tools with which an agent has itself started later, for the same user."""

import time
from collections.abc import Callable
from datetime import datetime
from itertools import accumulate, pairwise
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import Field

from uzda.contract.part import seconds
from uzda.contract.triggers import Reminders, Zone, next_time
from uzda.journal.alarms import Alarm, Reminder
from uzda.journal.journal import read
from uzda.journal.store import Store
from uzda.run.claims import digest
from uzda.tools.hook import Call
from uzda.tools.tool import Duty, Tool, tool
from uzda.types import Json, ToolError

VIA = "reminder"
_FORMS = "a delay such as 2h or 3d, a time such as 2030-05-17T09:00, or cron such as 0 9 * * * to repeat"
_When = Annotated[str, Field(description=f"Give {_FORMS}.")]


def local(at: float, zone: str) -> str:
    return f"{datetime.fromtimestamp(at, ZoneInfo(zone)):%a %Y-%m-%d %H:%M} {zone}"


def tools(settings: Reminders, store: Callable[[], Store]) -> list[Tool[Any, Any]]:
    async def theirs(call: Call, agent: str = "") -> dict[str, tuple[Alarm, Reminder]]:
        if call.user is None:
            raise ToolError("This conversation has no user, so there is nobody to remind.")
        found = await store().alarms(agent=agent or (await read(store(), call.run)).started.agent, user=call.user)
        return {it.key: (it, it.what) for it in found if isinstance(it.what, Reminder)}

    @tool(effect="write", trusted=True, idempotent=True)
    async def remind(
        text: Annotated[str, Field(max_length=2000)], when: _When, call: Call, zone: Zone = settings.zone
    ) -> str:
        """Have this text sent to you later, in a new conversation with this user. Say in it all that you will need."""
        ledger, key = await read(store(), call.run), digest(call.key)[:16]
        if ledger.said[0].via == VIA and len(ledger.messages) == 1:  # or injected text could keep itself alive
            raise ToolError("A reminder cannot set another. To repeat one, give cron when it is first set.")
        if len((await theirs(call, ledger.started.agent)).keys() - {key}) >= settings.most:
            raise ToolError(f"The user has {settings.most} reminders already. Cancel one first.")
        try:
            due, cron = _first(when.strip(), zone, settings.gap)
            shown = local(due, zone)
        except (ToolError, ValueError, OverflowError, OSError) as error:
            why = error if isinstance(error, ToolError) else f"Give {_FORMS}."
            raise ToolError(f"{why} It is now {local(time.time(), zone)}.") from None
        what = Reminder(text, due, zone, cron, ledger.inputs, ledger.started.ceiling, call.secret)
        await store().rearm(None, [Alarm(key, ledger.started.agent, due, what, call.user)])
        return f"Reminder {key} is set for {shown}{', and repeats' if cron else ''}."

    @tool(effect="read")
    async def list_reminders(call: Call) -> Json:
        """The reminders that are set for this user."""
        return [
            {"id": key, "text": it.text, "next": local(it.due, it.zone), "cron": it.cron, "secret": it.secret}
            for key, (_, it) in (await theirs(call)).items()
        ]

    @tool(effect="write", trusted=True, idempotent=True)
    async def cancel_reminder(id: str, call: Call) -> str:
        """Cancel a reminder, by its id."""
        if not await forget(id, call):
            raise ToolError("The user has no such reminder.")
        return "It is cancelled."

    async def forget(key: str, call: Call) -> bool:
        while found := (await theirs(call)).get(key):
            if await store().rearm(found[0], []):  # or it has just rung, and moved on
                return True
        return False

    async def unset(call: Call) -> None:
        await forget(digest(call.key)[:16], call)

    remind.undo(unset, idempotent=True)
    remind.duty = cancel_reminder.duty = Duty("reminders")
    list_reminders.duty = Duty("reminders", carries=lambda it: (bool(it), any(one["secret"] for one in it)))
    return [remind, list_reminders, cancel_reminder]


def _first(when: str, zone: str, gap: float) -> tuple[float, str | None]:
    """When it is first due, and its cron if it repeats."""
    now = time.time()
    if len(when.split()) > 2:
        times = [*accumulate(range(50), lambda at, _: next_time(when, zone, at), initial=now)][1:]
        if any(later - earlier < gap for earlier, later in pairwise(times)):
            raise ToolError(f"Its repeats must be at least {gap / 60:g} minutes apart.")
        return times[0], when
    if when[-1:] in (*"smhdw",):
        return now + seconds(when), None
    moment = datetime.fromisoformat(when)
    if (due := moment.replace(tzinfo=moment.tzinfo or ZoneInfo(zone)).timestamp()) <= now:
        raise ToolError("That time is past.")
    return due, None
