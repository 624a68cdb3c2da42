"""OpenAI's Chat Completions, with an agent for a model. The SDK has no server side, so the few shapes are here."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field

from uzda.data import clean
from uzda.run.result import Result
from uzda.server.bodies import Data, ExactRoute
from uzda.server.floor import Job
from uzda.server.protocols.chats import Chat, notice
from uzda.server.protocols.guest import Guest, attachment, data, pulses, stream
from uzda.server.protocols.telling import REFUSALS, answer
from uzda.server.routes import Key
from uzda.server.views import refusal
from uzda.server.visit import Visit, respond
from uzda.types import Json, UsageError


class ChatPart(BaseModel):
    type: str
    text: str = ""
    image_url: dict[str, str | None] = {}
    file: dict[str, str | None] = {}

    def attached(self) -> tuple[str, bytes]:
        head, _, encoded = (self.image_url.get("url") or self.file.get("file_data") or "").partition(";base64,")
        return attachment(self.file.get("filename") or "image", encoded if head.startswith("data:") else None)


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[ChatPart] | None = None

    @property
    def parts(self) -> list[ChatPart]:
        return [ChatPart(type="text", text=self.content)] if isinstance(self.content, str) else self.content or []

    @property
    def text(self) -> str:
        return clean("\n".join(it.text for it in self.parts if it.type == "text"))


class ChatRequest(BaseModel):
    """Other fields are ignored: the contract decides on instructions, tools and sampling."""

    model: str = Field(description="The agent's name.")
    messages: list[ChatMessage] = Field(min_length=1, max_length=10_000)
    stream: bool | None = None
    n: Literal[1] | None = None
    inputs: Data | None = None
    untrusted: bool = False


def _error(status: int, text: str) -> Json:
    kind = "server_error" if status >= 500 or status == 424 else "invalid_request_error"
    return {"error": {"message": clean(text), "type": kind, "param": None, "code": None}}


class _Route(ExactRoute):
    """Errors in OpenAI's shape."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handler(request: Request) -> Response:
            try:
                return await handle(request)
            except (RequestValidationError, *REFUSALS) as error:
                status, text = refusal(error)
                response = respond(_error(status, text), status)
                response.headers.update(getattr(error, "headers", None) or {})
                return response

        return handler


router = APIRouter(prefix="/v1", route_class=_Route)


@router.get("/models")
async def models(request: Request) -> Response:
    return respond({"object": "list", "data": [_model(it) for it in Visit.of(request).floor.agents]})


@router.get("/models/{agent}")
async def model(request: Request, agent: str) -> Response:
    return respond(_model(Visit.of(request).agent(agent).name))


def _model(name: str) -> Json:
    return {"id": name, "object": "model", "created": 0, "owned_by": "uzda"}


@router.post("/chat/completions")
async def complete(
    request: Request,
    body: ChatRequest,
    idempotency_key: Key = None,
    x_stainless_retry_count: Annotated[int | None, Header(ge=0)] = None,
) -> Response:
    """Only the last message reaches the agent. Those before it find the conversation."""
    guest = Guest(request, body.model, inputs=body.inputs, untrusted=body.untrusted)
    said = [it for it in body.messages if it.role in ("user", "assistant")]
    if not said or said[-1].role != "user":
        raise UsageError("The last message must be the user's.")
    files = [it.attached() for it in said[-1].parts if it.type != "text"]
    chat = Chat(guest, [(it.role, it.text) for it in said])
    run, job = await chat.go_on(x_stainless_retry_count, idempotency_key, attach=files)
    head = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": body.model, "run": run}
    if body.stream:
        return stream(_chunks(head, guest, run, job))
    return respond(
        head | {"object": "chat.completion", "choices": [_choice(guest, await guest.end(run, job), "message")]}
    )


def _choice(guest: Guest, result: Result, field: str) -> Json:
    text = answer(result, guest.sayings)
    if result.status in ("failed", "cancelled"):
        raise HTTPException(424, text)  # after a 5xx, clients send the message again by themselves
    message = {"role": "assistant", "content": notice(result) if text is None else text}
    return {"index": 0, field: message, "finish_reason": "length" if result.status == "stopped" else "stop"}


async def _chunks(head: Json, guest: Guest, run: str, job: Job | None) -> AsyncIterator[bytes]:
    """The answer comes in one piece, once it is accepted, as a draft could not be taken back."""
    async for pulse in pulses(ending := asyncio.ensure_future(guest.end(run, job))):
        yield pulse
    try:
        whole = _choice(guest, ending.result(), "delta")
    except REFUSALS as error:
        yield data(_error(*refusal(error)))
        return
    for piece in (whole | {"finish_reason": None}, whole | {"delta": {}}):
        yield data(head | {"object": "chat.completion.chunk", "choices": [piece]})
    yield b"data: [DONE]\n\n"
