"""A floor from its start to its end, for a server and a worker alike."""

import asyncio
import resource
import signal
from contextlib import suppress

from uzda.binding.cast import Cast
from uzda.server.channels import clock
from uzda.server.floor import Floor, log
from uzda.types import UzdaError


async def prepare(floor: Floor) -> None:
    """Whatever is wrong with the set-up is said to the one who starts it, and not to its first caller."""
    for agent in floor.agents.values():
        await Cast(agent.binding).check()
        await agent.binding.prepare(None, (), None)
    await clock.prepare(floor)
    with suppress(ValueError, OSError):  # each caller and each request to a model takes a socket
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    for it in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(it, floor.close)


async def shift(floor: Floor) -> None:
    tending = asyncio.create_task(floor.tend())
    tending.add_done_callback(lambda _: floor.close())  # better to be restarted than to seem well
    await floor.closing.wait()
    await floor.drain()
    tending.cancel()
    await asyncio.wait([tending], timeout=2)
    if tending.done() and not tending.cancelled() and tending.exception():
        log.error("The work broke off.", exc_info=tending.exception())
        raise UzdaError("It cannot go on, for the fault above.")
