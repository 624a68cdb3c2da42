"""What every request passes before any route sees it. A new route is closed unless it is named here."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import urlsplit

from fastapi import HTTPException
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from uzda.server import tokens
from uzda.server.floor import Floor
from uzda.server.oidc import LOOPBACK, Provider

OPEN = ("/healthz", "/readyz", "/openapi.json")
NO_TOKEN = re.compile(r"/|/static/[\w.-]+|/agents/[^/]+/hooks/[^/]+")
"""The console's files, which hold no data, and webhooks, whose signature is their credential."""
MAX_BODY = 30_000_000  # the most that attachments may be, in Base64
_HEADERS = {
    "cache-control": "no-store",
    "x-content-type-options": "nosniff",
    "content-security-policy": "default-src 'none'; frame-ancestors 'none'",
}


@dataclass
class Door:
    app: ASGIApp
    floor: Floor
    provider: Provider | None
    names: Collection[str]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return None
        size = 0

        async def limited() -> Message:
            nonlocal size
            size += len((message := await receive()).get("body", b""))
            _check_size(size)
            return message

        async def marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                sent = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    sent.setdefault(name, value)
            await send(message)

        try:
            scope["floor"], headers = self.floor, Headers(scope=scope)
            if scope["path"] not in OPEN:
                self._check_site(headers)
                if not NO_TOKEN.fullmatch(scope["path"]):
                    scope["caller"] = await self._admit(headers)
                _check_size(int(headers.get("content-length", 0)))
        except HTTPException as no:
            return await JSONResponse({"detail": no.detail}, no.status_code, no.headers)(scope, receive, marked)
        return await self.app(scope, limited, marked)

    def _check_site(self, headers: Headers) -> None:
        host = headers.get("host", "").lower()
        if _name(f"//{host}") not in (*LOOPBACK, *self.names):
            raise HTTPException(421, "This server does not go by that name. Start it with --name for it.")
        if "origin" in headers and headers["origin"].lower().partition("://")[2] != host:
            raise HTTPException(403, "Pages of other sites may not call this server.")

    async def _admit(self, headers: Headers) -> tokens.Caller:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if not (caller := await self._holder(token.strip()) if scheme.lower() == "bearer" else None):
            raise HTTPException(401, "Send a valid token as `Authorization: Bearer`.", {"WWW-Authenticate": "Bearer"})
        self.floor.count(caller.user)
        return caller

    async def _holder(self, token: str) -> tokens.Caller | None:
        if self.provider and not token.startswith(tokens.PREFIX):
            return await self.provider.holder(token)
        return await tokens.holder(self.floor.store, token)


def _name(url: str) -> str | None:
    try:
        return urlsplit(url).hostname
    except ValueError:
        return None


def _check_size(size: int) -> None:
    if size > MAX_BODY:
        raise HTTPException(413, f"A request may be {MAX_BODY // 10**6} MB at most.")
