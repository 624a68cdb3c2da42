"""One call to a remote agent, which tells "nothing happened" from "nobody knows"."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from uuid import NAMESPACE_OID, uuid5

import httpx
from a2a import types as a2a
from a2a.client import Client, ClientConfig, create_client
from a2a.client.errors import A2AClientError
from a2a.utils import errors

from uzda.contract.schema import Facts
from uzda.masking import Mask
from uzda.toolkits import cut, just_under
from uzda.toolkits.a2a.parts import data_in, part_of
from uzda.toolkits.a2a.settings import Settings
from uzda.toolkits.a2a.wire import Wire
from uzda.toolkits.http import MAX_ERROR, Unanswered
from uzda.types import Args, Json, ToolError

_AT_WORK = (a2a.TaskState.TASK_STATE_SUBMITTED, a2a.TaskState.TASK_STATE_WORKING)
_UNCLEAR = (errors.InternalError, errors.InvalidAgentResponseError, A2AClientError)
"""The protocol's other errors turn a request down."""


async def consult(settings: Settings, filled: Mapping[str, str], args: Args, key: str, facts: Facts) -> Json:
    """Sends `message`, or else looks at `task`. Errors have no cause, as a library's may quote a credential."""
    mask, sent = Mask(filled, settings.headers.items(), shortest=4), False
    deadline = asyncio.get_running_loop().time() + just_under(facts.timeout)
    http = httpx.AsyncClient(transport=Wire(settings, mask), trust_env=False)
    config = ClientConfig(streaming=False, httpx_client=http, supported_protocol_bindings=["JSONRPC", "HTTP+JSON"])
    try:
        async with asyncio.timeout_at(deadline):
            client = await create_client(settings.url, config)
            sent = True
            reply = await (_send(client, args, settings.data, key) if "message" in args else _get(client, args["task"]))
        # It has the message, so whatever goes wrong from here on, the last that was heard of the task is the result.
        with suppress(Exception):
            async with asyncio.timeout_at(deadline):
                pause = 0.05
                while isinstance(reply, a2a.Task) and reply.status.state in _AT_WORK:
                    await asyncio.sleep(pause := min(pause * 2, 2))
                    reply = await _get(client, reply.id)
        return cut(mask(_result(reply)))
    except ToolError:
        raise
    except TimeoutError:
        problem = f"The agent did not answer within {facts.timeout:g} seconds."
    except Unanswered as error:
        problem = str(error)
    except errors.A2AError as error:
        problem = f"{type(error).__name__}: {mask(str(error))[:MAX_ERROR]}"
        sent = sent and isinstance(error, _UNCLEAR)
    except Exception as error:  # the SDK lets through whatever its parsers raise
        problem = f"The connection broke, or the {'reply' if sent else 'card'} is of no use ({type(error).__name__})."
    raise Unanswered(problem) if sent and facts.effect != "read" else ToolError(problem)


async def _send(client: Client, args: Args, data: Json, key: str) -> a2a.Task | a2a.Message:
    message = a2a.Message(
        message_id=str(uuid5(NAMESPACE_OID, key)),
        role=a2a.Role.ROLE_USER,
        parts=[part_of(args["message"]), *([part_of(data)] if data else [])],
        task_id=args.get("task"),
        context_id=args.get("context"),
    )
    request = a2a.SendMessageRequest(message=message, configuration=a2a.SendMessageConfiguration(history_length=0))
    [reply] = [it async for it in client.send_message(request)]
    return reply.task if reply.HasField("task") else reply.message


async def _get(client: Client, task: str) -> a2a.Task:
    return await client.get_task(a2a.GetTaskRequest(id=task, history_length=0))


def _result(reply: a2a.Task | a2a.Message) -> Json:
    if isinstance(reply, a2a.Message):
        state, task, parts = "completed", reply.task_id, [*reply.parts]
    elif not reply.status.state:  # the SDK's parser makes an empty task of much that is none
        raise Unanswered("The reply is neither a task nor a message.")
    else:
        state = a2a.TaskState.Name(reply.status.state).removeprefix("TASK_STATE_").lower().replace("_", "-")
        task, parts = reply.id, [part for it in (*reply.artifacts, reply.status.message) for part in it.parts]
    text = "\n".join(_text(it) for it in parts if not it.HasField("data"))
    data = [data_in(it) for it in parts if it.HasField("data")]
    return {"state": state, "task": task, "context": reply.context_id, "text": text, "data": data}


def _text(part: a2a.Part) -> str:
    name = part.filename or part.media_type or "file"
    if part.HasField("raw"):
        return f"[{name}, {len(part.raw)} bytes, not shown]"
    return f"[{name} at {part.url}, not fetched]" if part.HasField("url") else part.text
