"""The protocol's methods, for the SDK's dispatcher to call."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Collection, Iterator
from contextlib import aclosing, contextmanager, suppress
from typing import Any, NoReturn

import msgspec
from a2a import types as a2a
from a2a.server.events import Event
from a2a.server.jsonrpc_models import JSONParseError
from a2a.server.request_handlers import RequestHandler, build_error_response
from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher
from a2a.utils import errors
from a2a.utils import task as paging
from a2a.utils.constants import DEFAULT_LIST_TASKS_PAGE_SIZE, INTERRUPTED_TASK_STATES, TERMINAL_TASK_STATES
from a2a.utils.proto_utils import validate_proto_required_fields
from fastapi import HTTPException, Request, Response
from starlette.requests import ClientDisconnect

from uzda.agent import Agent
from uzda.data import BAD_JSON
from uzda.server.protocols.a2a_contexts import Contexts
from uzda.server.protocols.a2a_tasks import Turn
from uzda.server.views import refusal
from uzda.server.visit import Visit, respond
from uzda.types import Json

MAX_WAIT = 600
_STILL = TERMINAL_TASK_STATES | INTERRUPTED_TASK_STATES

# They log a caller's every mistake, with a traceback and the message. Faults of ours are logged below.
for _name in ("server.routes.jsonrpc_dispatcher", "compat.v0_3.jsonrpc_adapter", "utils.version_validator"):
    logging.getLogger(f"a2a.{_name}").disabled = True


@contextmanager
def _checked(params: Any, history: Any = None) -> Iterator[None]:
    """Left to itself, the SDK would tell the caller the text of any exception."""
    validate_proto_required_fields(params)
    paging.validate_history_length(history)
    try:
        yield
    except (errors.A2AError, HTTPException):
        raise
    except Exception as error:
        status, text = refusal(error)
        raise (errors.InternalError if status >= 500 else errors.InvalidParamsError)(text) from None


class Handler(RequestHandler):
    def __init__(self, visit: Visit, agent: Agent) -> None:
        self.contexts = Contexts(visit, agent)

    async def answer(self, request: Request) -> Response:
        try:  # the SDK's parser takes infinities and lone surrogates, which it then cannot write
            msgspec.json.decode(await request.body())
        except (*BAD_JSON, ClientDisconnect):
            return respond(build_error_response(None, JSONParseError()))
        return await JsonRpcDispatcher(self, enable_v0_3_compat=True).handle_requests(request)

    async def on_message_send(self, params: a2a.SendMessageRequest, context: object) -> a2a.Task:
        with _checked(params, params.configuration):
            turn = await self._send(params)
            async with aclosing(self.contexts.watch(turn, _STILL)) as changes:
                task = await anext(changes)
                with suppress(TimeoutError):
                    async with asyncio.timeout(MAX_WAIT):
                        while not params.configuration.return_immediately and (newer := await anext(changes, None)):
                            task = newer
            return paging.apply_history_length(task, params.configuration)

    async def on_message_send_stream(self, params: a2a.SendMessageRequest, context: object) -> AsyncGenerator[Event]:
        with _checked(params, params.configuration):
            async for event in self._stream(await self._send(params), _STILL, params.configuration):
                yield event

    async def on_subscribe_to_task(self, params: a2a.SubscribeToTaskRequest, context: object) -> AsyncGenerator[Event]:
        with _checked(params):
            if (turn := await self.contexts.turn(params.id)).task().status.state in TERMINAL_TASK_STATES:
                raise errors.UnsupportedOperationError("This task is over. Get it instead.")
            async for event in self._stream(turn, TERMINAL_TASK_STATES):
                yield event

    async def _send(self, params: a2a.SendMessageRequest) -> Turn:
        if params.configuration.HasField("task_push_notification_config"):
            raise errors.PushNotificationNotSupportedError
        return await self.contexts.send(params.message)

    async def _stream(self, turn: Turn, until: Collection[int], history: Any = None) -> AsyncGenerator[Event]:
        async with aclosing(self.contexts.watch(turn, until)) as changes:
            yield paging.apply_history_length(await anext(changes), history)
            async for task in changes:
                ids: Json = {"task_id": task.id, "context_id": task.context_id}
                for artifact in task.artifacts:
                    yield a2a.TaskArtifactUpdateEvent(artifact=artifact, last_chunk=True, **ids)
                yield a2a.TaskStatusUpdateEvent(status=task.status, **ids)

    async def on_get_task(self, params: a2a.GetTaskRequest, context: object) -> a2a.Task:
        with _checked(params, params):
            return paging.apply_history_length((await self.contexts.turn(params.id)).task(), params)

    async def on_cancel_task(self, params: a2a.CancelTaskRequest, context: object) -> a2a.Task:
        with _checked(params):
            return await self.contexts.cancel(params.id)

    async def on_list_tasks(self, params: a2a.ListTasksRequest, context: object) -> a2a.ListTasksResponse:
        with _checked(params, params):
            size = params.page_size if params.HasField("page_size") else DEFAULT_LIST_TASKS_PAGE_SIZE
            paging.validate_page_size(size)
            if not (after := paging.decode_list_tasks_cursor(params.page_token)) and params.page_token:
                raise errors.InvalidParamsError("`pageToken` is not the `nextPageToken` of a page.")
            turns = await (self.contexts.turns(params.context_id) if params.context_id else self.contexts.recent())
            since = params.status_timestamp_after.ToNanoseconds()
            tasks = [
                it
                for it in map(Turn.task, turns)
                if params.status in (0, it.status.state) and it.status.timestamp.ToNanoseconds() >= since
            ]
            tasks.sort(key=lambda it: _place(it).sort_key(), reverse=True)
            rest = [it for it in tasks if not after or _place(it).sort_key() < after.sort_key()]
            return a2a.ListTasksResponse(
                tasks=[paging.apply_history_length(it, params) for it in rest[:size]],
                next_page_token=paging.encode_list_tasks_cursor(_place(rest[size - 1])) if rest[size:] else "",
                page_size=size,
                total_size=len(tasks),
            )

    async def on_get_extended_agent_card(self, params: object, context: object) -> NoReturn:
        raise errors.UnsupportedOperationError("There is only the one card.")

    async def _no_push(self, params: object, context: object) -> NoReturn:
        raise errors.PushNotificationNotSupportedError

    on_create_task_push_notification_config = on_get_task_push_notification_config = _no_push
    on_list_task_push_notification_configs = on_delete_task_push_notification_config = _no_push


def _place(task: a2a.Task) -> paging.ListTasksCursor:
    return paging.ListTasksCursor(task.status.timestamp.ToNanoseconds(), task.id)
