"""Sends an operation's request, and tells "nothing happened" from "nobody knows"."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

import aiohttp
from yarl import URL

from uzda.contract.schema import Facts
from uzda.data import BAD_JSON, as_text, decode
from uzda.masking import Mask
from uzda.sessions import pooled, read_up_to
from uzda.toolkits import just_under, mended
from uzda.toolkits.http import MAX_ERROR, Unanswered
from uzda.toolkits.openapi.operation import Operation
from uzda.toolkits.openapi.request import Request, build, urlencoded
from uzda.toolkits.openapi.settings import Settings
from uzda.types import Args, Json, ToolError

MAX_REDIRECTS = 5
_PUBLIC = ("accept", "accept-language", "content-type", "user-agent")


class Client:
    def __init__(self, settings: Settings, filled: Mapping[str, str]) -> None:
        public = {name.lower() for name in (*_PUBLIC, *settings.public)}
        sent = [it for it in (*settings.headers.items(), *settings.query.items()) if it[0].lower() not in public]
        texts = [settings.url, *(value for _, value in sent)]
        variables = {name: value for name, value in filled.items() if any(value.strip() in it for it in texts)}
        self.settings, self.mask, self.base = settings, Mask(variables, sent, shortest=4), URL(settings.url)

    async def call(self, operation: Operation, args: Args, key: str, facts: Facts) -> Json:
        """Errors are in our own words and have no cause, as those of aiohttp quote the query and the headers."""
        request, reads = build(operation, args), facts.effect == "read"
        try:
            async with asyncio.timeout(just_under(facts.timeout)):
                return await self._send(operation, request, key, reads)
        except aiohttp.ClientSSLError:
            raise ToolError("The server's certificate was not accepted.") from None
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            raise ToolError("The server cannot be reached.") from None
        except TimeoutError:
            problem = f"The server did not finish within {facts.timeout:g} seconds."
        except Unanswered as error:
            problem = str(error)
        except (aiohttp.ClientError, ValueError) as error:
            problem = f"The connection broke, or the reply was malformed ({type(error).__name__})."
        raise ToolError(problem) if reads else Unanswered(problem)

    async def _send(self, operation: Operation, request: Request, key: str, reads: bool) -> Json:
        # A write gets a new connection: one that the server has just closed would leave it in doubt for nothing.
        session = await (pooled() if reads else pooled(force_close=True))
        ours = {"Accept": "application/json, */*;q=0.5", "Accept-Encoding": "gzip, deflate"} | request.headers
        ours |= {} if reads else {"Idempotency-Key": key}
        headers = {name.title(): value for name, value in (ours | self.settings.headers).items()}
        url, query = self.base.with_path(self.base.raw_path.rstrip("/") + request.path, encoded=True), request.query
        for _ in range(MAX_REDIRECTS + 1):
            signed = URL(f"{url}?{urlencoded([*query, *self.settings.query.items()])}".rstrip("?"), encoded=True)
            async with session.request(
                operation.method,
                signed,
                headers=headers,
                data=request.body,
                allow_redirects=False,
                middlewares=() if reads else (_only_once,),
            ) as response:
                moved = (301, 302, 303, 307, 308) if reads and operation.safe else (307, 308)
                if response.status not in moved or "Location" not in response.headers:
                    return await self._result(response, reads)
                target = url.join(URL(response.headers["Location"]))
            if (target.scheme, target.host, target.port) != (url.scheme, url.host, url.port):
                raise Unanswered("The server redirects to another origin, which is not followed.")
            url = self.base.with_path(target.raw_path, encoded=True)
            query = [it for it in target.query.items() if it[0] not in self.settings.query]
        raise Unanswered(f"The server redirects more than {MAX_REDIRECTS} times.")

    async def _result(self, response: aiohttp.ClientResponse, reads: bool) -> Json:
        status, data = response.status, None
        if status >= 300 and status != 303 and not (reads and status == 304):
            with suppress(aiohttp.ClientError, ToolError):  # the status says enough
                data = await self._data(response)
            said = f"The server answered with status {status}. {as_text(data or '')[:MAX_ERROR]}".strip()
            raise ToolError(said) if 400 <= status < 500 else Unanswered(said)
        brief: Json = {"status": status}
        if location := response.headers.get("Location"):
            brief["location"] = self.mask(location)
        try:
            data = await self._data(response)
        except ToolError as error:
            if reads:
                raise
            return brief | {"note": str(error)}  # the write has happened all the same
        return brief if data == "" or status == 303 else data

    async def _data(self, response: aiohttp.ClientResponse) -> Json:
        if (body := await read_up_to(self.settings.max_bytes, response)) is None:
            raise ToolError(f"The reply is over the limit of {self.settings.max_bytes:,} bytes.")
        try:
            text = body.decode(response.charset or "utf-8-sig")
        except (LookupError, ValueError):
            text = "\0"
        if "\0" in text:
            raise ToolError("The reply is binary, or not in the encoding that it names.")
        if "json" in response.content_type or text.lstrip().startswith(("{", "[")):
            with suppress(*BAD_JSON):
                return self.mask(decode(mended(text.encode())))
        return self.mask(text)


async def _only_once(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """Left to itself, aiohttp sends a PUT or a DELETE again when the connection breaks."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError):
        raise Unanswered("The connection broke.") from None
