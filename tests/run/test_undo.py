import threading

import pytest
from support import agent

from uzda import Call, ToolError, UsageError, tool
from uzda.testing import call


class Hotel:
    def __init__(self):
        self.rooms, self.undone, self.trouble = {}, [], []

        @tool(effect="write", trusted=True, timeout=0.1)
        def book(room: int, call: Call):
            self.rooms[call.key] = room
            return {"ref": f"R{room}"}

        @book.verify
        def booked(call: Call):
            return call.key in self.rooms

        @book.undo
        def free(result, call: Call):
            when, error = self.trouble.pop(0) if self.trouble else (None, None)
            if when == "before":
                raise error
            del self.rooms[call.key]
            self.undone.append(result["ref"])
            if when == "after":
                raise error

        self.tools = [book, tool(name="mail", effect="write", trusted=True)(lambda: None)]

    async def booked(self, *more):
        script = [call("book", room=room) for room in (1, 2, 3)]
        self.clerk = agent(*script, *more, "Ok", tools=self.tools, authority={"*": "act"})
        return (await self.clerk.run("Hi")).run


async def test_effects_are_taken_back_newest_first_and_only_once():
    hotel = Hotel()
    run = await hotel.booked(call("mail"))
    await hotel.clerk.undo(run)
    result = await hotel.clerk.undo(run)
    assert (hotel.undone, result.status) == (["R3", "R2", "R1"], "cancelled")
    assert result.error == "Effects taken back: 3. mail stands: it has no `undo`."
    with pytest.raises(UsageError, match="cancelled"):
        await hotel.clerk.run("More", run=run)


async def test_a_waiting_run_is_called_off_too():
    hotel = Hotel()
    run = await hotel.booked(call("hand_over", why="Stuck."))
    await hotel.clerk.undo(run)
    assert (hotel.rooms, await hotel.clerk.inbox()) == ({}, [])


async def test_a_failed_undo_stops_the_work_and_another_go_finishes_it():
    hotel = Hotel()
    run = await hotel.booked()
    hotel.trouble = [(None, None), ("before", ToolError("Desk closed."))]
    assert "Desk closed" in (await hotel.clerk.undo(run)).error and hotel.undone == ["R3"]
    await hotel.clerk.undo(run)
    assert hotel.undone == ["R3", "R2", "R1"]


async def test_an_undo_in_doubt_is_settled_by_verify_or_else_by_a_person():
    hotel = Hotel()
    run = await hotel.booked()
    hotel.trouble = [("after", OSError()), ("before", OSError())]
    (request,) = (await hotel.clerk.undo(run)).requests
    assert (request.kind, request.tool, hotel.undone) == ("doubt", "undo book", ["R3"])
    await hotel.clerk.approve(request.id)
    assert hotel.undone == ["R3", "R2", "R1"]


async def test_an_undo_left_unresolved_holds_the_older_ones_and_is_asked_about_again():
    hotel = Hotel()
    run = await hotel.booked()
    hotel.trouble = [("before", OSError())]
    result = await hotel.clerk.reject((await hotel.clerk.undo(run)).requests[0].id)
    assert (len(result.standing), hotel.undone) == (3, [])
    result = await hotel.clerk.approve((await hotel.clerk.undo(run)).requests[0].id)
    assert (result.standing, hotel.undone) == ([], ["R3", "R2", "R1"])


async def test_nothing_is_undone_while_an_attempt_can_still_land():
    release, tries, undone = threading.Event(), [], []

    @tool(effect="write", idempotent=True, timeout=0.1)
    def book():
        tries.append(1)
        release.wait(20 * (len(tries) == 1))

    book.undo(lambda: undone.append(1))
    clerk = agent(call("book"), "Ok", tools=[book], authority={"book": "act"})
    result = await clerk.undo((await clerk.run("Hi")).run)
    release.set()
    assert "still running" in result.standing[0]["why"] and undone == []
