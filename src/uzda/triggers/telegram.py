"""Telegram's Bot API, and the tool that publishes through it."""

import asyncio
import os
import re
from collections.abc import Iterator
from typing import Annotated, Any

import aiohttp
from pydantic import AfterValidator, Field

from uzda.contract.triggers import Telegram
from uzda.data import BAD_JSON, decode, encode
from uzda.sessions import pooled, read_up_to
from uzda.tools.tool import Tool, tool
from uzda.types import Json, ToolError, UsageError, UzdaError, suggest

MAX_TEXT, MAX_BYTES = 4096, 20_000_000


class Undelivered(UzdaError):
    """`again` is after how many seconds another try may succeed, or None if none will."""

    def __init__(self, why: str, again: float | None = 0, *, surely: bool = False) -> None:
        super().__init__(why)
        self.again, self.surely = again, surely
        """Whether it is sure not to have arrived."""


class Bot:
    def __init__(self, settings: Telegram) -> None:
        self.settings, self._token = settings, os.environ.get(settings.token_env, "").strip()
        if not re.fullmatch(r"\d+:[\w-]+", self._token):
            raise UsageError(f"Set {settings.token_env} to the token of a Telegram bot.")
        self.id = int(self._token.partition(":")[0])

    async def _fetch(self, method: str, path: str, body: Json = None) -> tuple[int, bytes]:
        url, patience = f"{self.settings.url.rstrip('/')}/{path}", aiohttp.ClientTimeout(45, sock_connect=10)
        sent: Json = {"data": encode(body), "headers": {"Content-Type": "application/json"}} if body else {}
        try:
            async with (await pooled()).request(method, url, timeout=patience, allow_redirects=False, **sent) as reply:
                return reply.status, await read_up_to(MAX_BYTES, reply) or b""
        except (aiohttp.ClientError, TimeoutError) as error:  # its text may have the address, and so the token
            surely = isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError)
            raise Undelivered(f"Telegram did not answer: {type(error).__name__}.", surely=surely) from None

    async def call(self, method: str, **fields: Json) -> Json:
        status, body = await self._fetch("POST", f"bot{self._token}/{method}", fields)
        try:
            if (reply := decode(body))["ok"]:
                return reply["result"]
        except (*BAD_JSON, LookupError, TypeError):
            raise Undelivered(f"Telegram answered {status}, and not as its API does.") from None
        again = None if status in (400, 403) else reply.get("parameters", {}).get("retry_after", 0)
        moved = f" Its id is now {it}." if (it := reply.get("parameters", {}).get("migrate_to_chat_id")) else ""
        raise Undelivered(f"Telegram refused: {reply.get('description')}.{moved}", again, surely=400 <= status < 500)

    async def send(self, chat: str | int, text: str, **more: Json) -> Json:
        """As plain text. A preview would have Telegram fetch any link that a model wrote."""
        fields = {"chat_id": chat, "text": text, "link_preview_options": {"is_disabled": True}, **more}
        for _ in range(3):  # a short pause that Telegram asks for is made here, so that messages keep their order
            try:
                return await self.call("sendMessage", **fields)
            except Undelivered as error:
                if not error.again or error.again > 10:
                    raise
                await asyncio.sleep(error.again)
        return await self.call("sendMessage", **fields)

    async def download(self, file: str) -> bytes:
        path = (await self.call("getFile", file_id=file))["file_path"]
        status, body = await self._fetch("GET", f"file/bot{self._token}/{path}")
        if status != 200:
            raise Undelivered(f"Telegram answered {status} for a file.")
        return body


def pieces(text: str) -> Iterator[str]:
    """Of a size that Telegram takes even if it counts in UTF-16, and cut after a line where there is one."""
    while text := text.strip():
        piece = text[:MAX_TEXT].encode("utf-16-le")[: MAX_TEXT * 2].decode("utf-16-le", "ignore")
        if piece != text and (line := piece.rfind("\n")) > len(piece) // 2:
            piece = piece[:line]
        yield piece
        text = text[len(piece) :]


def tools(settings: Telegram) -> list[Tool[Any, Any]]:
    def listed(chat: str) -> str:
        if chat not in settings.publish:
            raise ValueError(suggest(chat, settings.publish))
        return chat

    @tool(effect="critical", trusted=True, to={"chat": "telegram"})
    async def publish(
        chat: Annotated[str, Field(json_schema_extra={"enum": [*settings.publish]}), AfterValidator(listed)], text: str
    ) -> Json:
        """Post plain text in a Telegram chat."""
        if len([*pieces(text)]) != 1:
            raise ToolError(f"A post has 1 to {MAX_TEXT} characters.")
        try:
            sent = await Bot(settings).send(chat, text)
        except (UsageError, Undelivered) as error:
            if isinstance(error, Undelivered) and not error.surely:
                raise  # it may stand there, so it is in doubt
            raise ToolError(str(error)) from None
        return {"message": sent["message_id"]}

    async def delete(chat: str, result: Json) -> None:
        await Bot(settings).call("deleteMessage", chat_id=chat, message_id=result["message"])

    publish.undo(delete)
    return [publish]
