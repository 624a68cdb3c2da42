"""Takes jobs from Procrastinate, through restarts of the database. The store's triggers make them."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from hashlib import md5
from itertools import count
from typing import Any, LiteralString

from procrastinate import App, JobContext, PsycopgConnector, RetryStrategy
from procrastinate.connector import Notify
from procrastinate.exceptions import AppNotOpen, ConnectorException
from psycopg_pool import AsyncConnectionPool

from uzda.journal.postgres import PostgresStore
from uzda.journal.postgres.lease import REAP, SECONDS, TIDY
from uzda.types import StoreError

Handler = Callable[[str, str, int], Awaitable[None]]
"""Takes the agent, the id of a run or an alarm, and the number of the job. If it raises, the job is done again."""
log = logging.getLogger("uzda")
_OPTIONS: dict[str, Any] = {
    "delete_jobs": "always",
    "fetch_job_polling_interval": 0.5,
    "update_heartbeat_interval": 1,
    "shutdown_graceful_timeout": 0,
    "install_signal_handlers": False,
}


def _pool(check: object, **options: Any) -> AsyncConnectionPool[Any]:
    """Without a round trip to check each connection. One that is dead has the worker start afresh."""
    return AsyncConnectionPool(**options)


class _Connector(PsycopgConnector):
    """Closes two gaps in Procrastinate's worker."""

    def __init__(self, conninfo: str) -> None:
        super().__init__(conninfo=conninfo, min_size=1, max_size=3, timeout=SECONDS, pool_factory=_pool)
        self.broken = asyncio.Event()
        self._fetching, self._missed = 0, dict[Notify, dict[str, str]]()
        self._again: set[asyncio.Future[None]] = set()

    async def listen_notify(self, on_notification: Notify, channels: Iterable[str]) -> None:
        """It forgets a job that is announced while it looks for one, until its next poll. So that is said again."""

        async def tell(*, channel: str, payload: str) -> None:
            if self._fetching:
                self._missed[on_notification] = {"channel": channel, "payload": payload}
            await on_notification(channel=channel, payload=payload)

        with suppress(AppNotOpen):  # it has outlived its worker
            await super().listen_notify(tell, channels)

    async def execute_query_one_async(self, query: LiteralString, **arguments: Any) -> dict[str, Any]:
        self._fetching += 1
        try:
            return dict(await super().execute_query_one_async(query, **arguments))
        except ConnectorException:
            self.broken.set()  # now, and not when its worker has finished shutting down
            raise
        finally:
            self._fetching -= 1
            for tell, news in self._missed.items():
                self._again.add(task := asyncio.ensure_future(tell(**news)))
                task.add_done_callback(self._again.discard)
            self._missed = self._missed if self._fetching else {}

    async def execute_query_async(self, query: LiteralString, **arguments: Any) -> None:
        """A job whose end was not noted would stay this worker's for ever, so the worker must start afresh."""
        try:
            await super().execute_query_async(query, **arguments)
        except ConnectorException:
            self.broken.set()
            if "finish_job" not in query and "retry_job" not in query:  # nobody awaits those
                raise


async def work(store: PostgresStore, agents: list[str], tasks: Mapping[str, tuple[Handler, int]]) -> None:
    """Each task has, for each agent, its own queue and that many places, so none can starve another."""
    logging.getLogger("procrastinate").setLevel(logging.CRITICAL)
    logging.getLogger("psycopg").setLevel(logging.ERROR)
    queues = {
        f"{task} {md5(it.encode(), usedforsecurity=False).hexdigest()}": (task, it) for task in tasks for it in agents
    }

    async def do(context: JobContext, id: str) -> None:
        task, agent = queues[context.job.queue]
        await tasks[task][0](agent, id, context.job.id or 0)

    async def spell(connector: _Connector) -> None:
        app = App(connector=connector)
        for task in tasks:
            app.task(name=task, pass_context=True, retry=RetryStrategy(wait=1))(do)
        try:
            async with app.open_async():
                workers = (
                    app.run_worker_async(queues=[it], concurrency=tasks[task][1], **_OPTIONS)
                    for it, (task, _) in queues.items()
                )
                chores = [*map(asyncio.ensure_future, (connector.broken.wait(), _sweep(store, app), *workers))]
                try:
                    await asyncio.wait(chores, return_when=asyncio.FIRST_COMPLETED)
                finally:
                    connector.broken.set()
                    for chore in chores:
                        chore.cancel()
                    await asyncio.gather(*chores, return_exceptions=True)
        except ConnectorException:
            connector.broken.set()

    async with asyncio.TaskGroup() as group:  # the next spell begins while the last still waits on its dead connections
        while True:
            with suppress(StoreError):
                await store.pool.ask(REAP, patience=0)  # sooner than Procrastinate's pool, this notices that it is back
                group.create_task(spell(connector := _Connector(store.pool.conninfo)))
                await connector.broken.wait()
                log.warning("Lost touch with the jobs in %s. Trying again.", store)
            await asyncio.sleep(0.2)


async def _sweep(store: PostgresStore, app: App) -> None:
    """Takes their runs and their jobs from the processes that have fallen silent."""
    for turn in count():
        with suppress(StoreError):
            for query in (REAP, *(() if turn % 120 else TIDY)):
                await store.pool.ask(query, patience=0)
        for job in await app.job_manager.get_stalled_jobs(seconds_since_heartbeat=SECONDS):
            assert job.id
            with suppress(ConnectorException):  # another has come first
                await app.job_manager.retry_job(job)
        await asyncio.sleep(0.5)
