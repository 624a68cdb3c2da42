"""What every model behind HTTP shares: settings, the request, retries, errors and cost. A protocol adds its shapes."""

import os
from abc import abstractmethod
from collections.abc import Awaitable, Callable
from decimal import Decimal
from typing import Any, ClassVar, TypeVar

from uzda.contract.model import ModelChoice
from uzda.data import encode
from uzda.models.base import Emit, Message, Model, Prompt, ToolSpec
from uzda.models.draft import Draft
from uzda.models.http import Endpoint, Reader
from uzda.models.prices import Prices, priced
from uzda.models.profiles import PROFILES
from uzda.models.schemas import translate
from uzda.models.traffic import traffic
from uzda.models.transcript import Transcript, Wire
from uzda.models.trouble import Trouble
from uzda.types import ContextOverflow, Json, ModelError, Reply, Usage, UsageError

T = TypeVar("T")
MUST_CALL = "Reply only by calling a tool."


class Hosted(Model, Wire):
    provider: ClassVar[str]
    """The provider of a model that is made in Python, from its bare name."""
    transcript: ClassVar[type[Transcript]] = Transcript
    optional: ClassVar[dict[str, Json]] = {}
    """Fields that not every server knows. One that names such a field in a refusal is not sent it again."""

    def __init__(
        self, name: str | ModelChoice, *, base_url: str | None = None, api_key: str | None = None, **settings: Any
    ) -> None:
        self.choice = choice = (
            ModelChoice(name=f"{self.provider}:{name}", **settings) if isinstance(name, str) else name
        )
        self.title, self.local = choice.name, choice.local
        provider, _, self.name = choice.name.partition(":")
        self.profile = profile = PROFILES[provider]
        self.ca_bundle = choice.ca_bundle or os.environ.get(profile.ca_env)
        url = (base_url or choice.url or os.environ.get(profile.url_env) or profile.url).strip()
        base, mark, query = self.base_url(url).partition("?")
        setting = "`url`" if choice.url else profile.url_env
        self.endpoint = Endpoint(base.rstrip("/") + profile.path + mark + query, setting, self.ca_bundle, choice.stall)
        self.headers = {"Content-Type": "application/json"} | profile.headers
        self._sign_in(api_key, wanted=url == profile.url and url.startswith("https:"))
        if profile.full_name and "://" not in self.name:
            self.name = _full_name(profile.full_name, self.name)
        where = self.endpoint.url
        self.author = f"{choice.name}@{where.host}"
        """Reasoning goes back only to the model that wrote it."""
        self.caches = profile.caches is not None and self.name.startswith(profile.caches)
        self._traffic = traffic(str(where), self.name)
        self._prices = Prices(choice.price, self.name, profile.seller, f"{where.scheme}://{where.host}{where.path}")
        self._refused: set[str] = set()

    def _sign_in(self, given: str | None, *, wanted: bool) -> None:
        choice, keys = self.choice, self.profile.keys
        usual = next((it for it in keys if os.environ.get(it, "").strip()), next(iter(keys)))
        header = keys.get(choice.key_env or ("" if given else usual)) or next(iter(keys.values()))
        # A provider's own key must not leak to another server that a contract names.
        self.key_env = choice.key_env or ("`key_env`" if choice.url else usual)
        key = (given or os.environ.get(self.key_env, "")).strip()
        if not (key.isascii() and key.isprintable()):
            raise UsageError(f"{self.key_env} holds characters that no key has.")
        if key and self.endpoint.url.user:
            raise UsageError(f"{self.endpoint.setting} has a user name, and {self.key_env} is set too. Keep one.")
        self.secrets = {key}
        self._lacks_key = not key and (wanted or choice.key_env)
        if key:
            name, _, value = header.partition(": ")
            self.headers[name] = value.format(key)
        if not choice.url:
            self.headers |= {name: os.environ[it] for name, it in self.profile.env_headers.items() if os.getenv(it)}

    # What a protocol supplies, besides the methods of `Wire`

    @abstractmethod
    def fields(self, system: str, tools: list[ToolSpec], given: dict[str, Json]) -> dict[str, Json]:
        """The request without the conversation. Its last field is the list for that. None leaves a field out."""

    @abstractmethod
    def draft(self, emit: Emit) -> Draft: ...

    def forcing(self, tools: list[ToolSpec]) -> dict[str, Json]:
        """The fields that make the model call a tool, if there are any."""
        return {"tool_choice": "required"} if self.profile.forces else {}

    def options(self, transcript: Transcript) -> dict[str, Json]:
        return self.choice.options

    def base_url(self, url: str) -> str:
        return url

    def echo(self, message: Message) -> Json:
        return message.echo.get(self.author)

    async def post(self, body: bytes, reader: Reader) -> None:
        await self.endpoint.post(body, self.headers, reader)

    # The model

    @property
    def down(self) -> bool:
        return self._traffic.down

    def window(self) -> int | None:
        return self.choice.window

    def takes(self, media_type: str) -> bool:
        return media_type in self.profile.files

    def price(self, usage: Usage) -> Decimal | None:
        return self._prices.cost(usage)

    async def send(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Makes `attempt` until it works, within the provider's rate, or raises a `ModelError`."""
        if self._lacks_key:
            raise ModelError(f"{self.key_env} is not set. Set it, or point {self.endpoint.setting} at another server.")
        try:
            return await self._traffic.send(attempt, self.choice.rate)
        except Trouble as trouble:
            raise self._give_up(trouble) from None

    async def reply(self, prompt: Prompt, emit: Emit) -> Reply:
        reply = await self.send(lambda: self._try(prompt, emit))
        if reply.usage.cost is None:
            await self._prices.load()
        return priced(reply, self.price)

    async def _try(self, prompt: Prompt, emit: Emit) -> Reply:
        dropped = ""
        draft, (body, optional) = self.draft(emit), self._request(prompt)
        try:
            await self.post(body, draft)
            return draft.reply(self.author, len(body))
        except Trouble as trouble:
            if any(part.pieces for part in draft.parts if part.kind == "text"):
                emit(None)
            refused = [field for field in optional if field in trouble.whole]
            if trouble.stale_reasoning and prompt.cache[self].forget < len(prompt.messages):
                prompt.cache[self] = self.transcript(self, forget=len(prompt.messages))
            elif refused and trouble.status in (400, 404, 422) and not trouble.overflow:
                self._refused.add(dropped := refused[0])
            else:
                raise
        try:
            return await self._try(prompt, emit)
        except Trouble:
            self._refused.discard(dropped)  # so that was not the matter
            raise

    def _request(self, prompt: Prompt) -> tuple[bytes, list[str]]:
        """The body, and the fields in it that it could do without."""
        if (transcript := prompt.cache.get(self)) is None:
            transcript = prompt.cache[self] = self.transcript(self)
        transcript.extend(prompt.messages)
        options = self.options(transcript)
        made_from = prompt.tools, prompt.must_call, frozenset(self._refused), options
        if transcript.opening[0] != made_from:
            transcript.opening = made_from, *self._opening(prompt, options)
        breakpoints = (*prompt.settled[-2:], len(prompt.messages)) if self.caches else ()
        return transcript.request(breakpoints), transcript.opening[2]

    def _opening(self, prompt: Prompt, options: dict[str, Json]) -> tuple[bytes, list[str]]:
        tools = [
            ToolSpec(it.name, it.description, translate(it.parameters, self.profile.dialect)) for it in prompt.tools
        ]
        must_call = prompt.must_call and bool(tools)
        forcing = self.forcing(tools) if must_call else {}
        optional = {name: it for name, it in (self.optional | forcing).items() if name not in self._refused}
        system = f"{prompt.system}\n\n{MUST_CALL}" if must_call and not forcing.keys() & optional else prompt.system
        fields = {"model": self.name, "stream": True} | self.fields(system, tools, optional | options)
        return encode({name: it for name, it in fields.items() if it is not None})[:-2], list(optional)

    def _give_up(self, trouble: Trouble) -> ModelError:
        text, url = str(trouble), self.endpoint.url
        for secret in filter(None, [*self.secrets, url.password, url.raw_query_string]):
            text = text.replace(secret, "***")
        status = f"HTTP {trouble.status}, " if (trouble.status or 0) > 200 else ""
        check = trouble.check or (self.key_env if trouble.status in (401, 403) else "")
        where, hint = url.with_user(None).with_query(None), f" Check {check}." if check else ""
        error = ContextOverflow if trouble.overflow else ModelError
        return error(f"The model at {where} failed: {status}{text[:400].rstrip('.')}.{hint}")


def _full_name(template: str, name: str) -> str:
    try:
        return template.format_map({**os.environ, "name": name if "/" in name else f"{name}/latest"})
    except KeyError as error:
        raise UsageError(f"{error.args[0]} is not set. Set it, or name the model by its whole URI.") from None
