"""`gigachat:NAME`: Chat Completions in its older form, with one function to a reply, behind OAuth."""

import os
import time
import uuid
from functools import cache, cached_property
from urllib.parse import urlencode

import msgspec

from uzda.data import BAD_JSON, as_text, decode
from uzda.models.base import ToolSpec
from uzda.models.draft import Said
from uzda.models.http import Endpoint, Reader
from uzda.models.openai import OpenAI, sort_parts
from uzda.models.traffic import Lock
from uzda.models.trouble import Trouble
from uzda.types import Json, ModelError, ToolCall

AUTH_URL = "https://ngw.devices.sberbank.ru:9443/api/v2/oauth"
MARGIN = 60


class _Grant(msgspec.Struct):
    access_token: str = ""
    expires_at: int = 0
    tok: str = ""
    exp: int = 0


class _Login:
    """The access token for one key. The process shares it, as the server limits how often one may be asked for."""

    prefix, over = b"", False

    def __init__(self, key: str, scope: str) -> None:
        self.key, self.scope = key, scope
        self.token, self.expires = "", 0.0
        self._renewing = Lock()

    def take(self, data: bytes) -> None:
        grant = msgspec.json.decode(data, type=_Grant)
        self.token, self.expires = grant.access_token or grant.tok, (grant.expires_at or grant.exp) / 1000

    async def fresh(self, endpoint: Endpoint, refused: str = "") -> str:
        async with self._renewing:
            if self.token == refused or time.time() > self.expires - MARGIN:
                form = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
                headers = form | {"Authorization": self.key, "RqUID": str(uuid.uuid4())}
                await endpoint.post(urlencode({"scope": self.scope}).encode(), headers, self)
            if not (self.token and self.token.isprintable()):
                raise Trouble("it gave no access token", 200, check=endpoint.setting)
            return self.token


@cache
def _login(url: object, key: str, scope: str) -> _Login:
    return _Login(key, scope)


class GigaChat(OpenAI):
    provider = "gigachat"
    optional = {}

    @cached_property
    def _oauth(self) -> Endpoint:
        if not (url := os.environ.get("GIGACHAT_AUTH_URL")) and self.choice.url:  # its key is not the maker's to see
            raise ModelError("With a `url` of your own, set GIGACHAT_AUTH_URL, or `key_env: GIGACHAT_ACCESS_TOKEN`.")
        return Endpoint(url or AUTH_URL, "GIGACHAT_AUTH_URL", self.ca_bundle, self.choice.stall)

    async def post(self, body: bytes, reader: Reader) -> None:
        if not (key := self.headers.get("Authorization", "")).startswith("Basic "):
            return await super().post(body, reader)
        login = _login(self._oauth.url, key, os.environ.get("GIGACHAT_SCOPE") or "GIGACHAT_API_PERS")
        token = ""
        for last in (False, True):  # a token may be withdrawn before its time
            token = await login.fresh(self._oauth, refused=token)
            self.secrets.add(token)
            try:
                return await self.endpoint.post(body, self.headers | {"Authorization": f"Bearer {token}"}, reader)
            except Trouble as trouble:
                if last or trouble.status != 401:
                    raise

    def forcing(self, tools: list[ToolSpec]) -> dict[str, Json]:
        return {"function_call": {"name": tools[0].name}} if len(tools) == 1 else {}

    def fields(self, system: str, tools: list[ToolSpec], given: dict[str, Json]) -> dict[str, Json]:
        return super().fields(system, [], ({"functions": tools, "function_call": "auto"} if tools else {}) | given)

    def assistant(self, parts: list[Said]) -> list[Json]:
        text, calls, state = sort_parts(parts)
        return [_turn(text, calls[0][0] if calls else None) | state]

    def result(self, call: ToolCall, text: str, first: bool) -> list[Json]:
        """Calls that another model made together are told one after the other."""
        result = {"role": "function", "name": call.name, "content": _as_object(text)}
        return [result] if first else [_turn("", call), result]


def _turn(text: str, call: ToolCall | None) -> dict[str, Json]:
    function = {"function_call": {"name": call.name, "arguments": call.args}} if call else {}
    return {"role": "assistant", "content": text, **function}


def _as_object(text: str) -> str:
    """A result has to be a JSON object."""
    try:
        value = decode(text)
    except BAD_JSON:
        value = text
    return text if isinstance(value, dict) else as_text({"result": value})
