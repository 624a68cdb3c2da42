"""Callers whom a company's OpenID Connect provider vouches for."""

import asyncio
import logging
import time
from math import inf
from urllib.parse import urlsplit

import aiohttp
import jwt

from uzda.data import BAD_JSON, decode
from uzda.server.tokens import Caller
from uzda.sessions import pooled, read_up_to
from uzda.types import Json, UsageError, check_caller

LOOPBACK = ("localhost", "127.0.0.1", "::1")
_ALGORITHMS = [*(f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)), "EdDSA"]
_KEEP, _PAUSE = 600, 10  # seconds: how long keys are trusted, and the least between two fetches


class Provider:
    def __init__(self, issuer: str, audience: str, roles_claim: str) -> None:
        self.issuer, self.audience, self.roles_claim = issuer, audience, roles_claim
        self._keys: dict[str | None, jwt.PyJWK] = {}
        self._tried = self._fetched = -inf
        self._fetching = asyncio.Lock()

    async def fetch(self) -> None:
        self._tried = time.monotonic()
        try:
            about = await _get(f"{self.issuer.rstrip('/')}/.well-known/openid-configuration")
            if about["issuer"] != self.issuer:
                raise ValueError(f"it calls itself {about['issuer']}")
            keys = jwt.PyJWKSet.from_dict(await _get(about["jwks_uri"])).keys
        except (aiohttp.ClientError, OSError, jwt.PyJWTError, LookupError, TypeError, ValueError, *BAD_JSON) as error:
            raise UsageError(f"Cannot get the keys of {self.issuer}: {error or 'no answer'}.") from None
        self._keys, self._fetched = {it.key_id: it for it in keys if it.public_key_use != "enc"}, time.monotonic()

    async def _key(self, id: str | None) -> jwt.PyJWK:
        if id not in self._keys or time.monotonic() > self._fetched + _KEEP:
            async with self._fetching:
                try:
                    if time.monotonic() > self._tried + _PAUSE:
                        await self.fetch()
                except UsageError as error:  # the keys that it had still serve
                    logging.getLogger("uzda").warning("%s", error)
        return self._keys[id]

    async def holder(self, token: str) -> Caller | None:
        try:
            key = await self._key(jwt.get_unverified_header(token).get("kid"))
            claims = jwt.decode(
                token,
                key,
                _ALGORITHMS,
                {"require": ["exp", "sub"]},
                audience=self.audience,
                issuer=self.issuer,
                leeway=30,
            )
            roles: Json = claims
            for part in [self.roles_claim] if self.roles_claim in claims else self.roles_claim.split("."):
                roles = roles.get(part) if isinstance(roles, dict) else None
            return Caller(claims["sub"], check_caller(claims["sub"], roles if isinstance(roles, list | str) else ()))
        except (jwt.PyJWTError, KeyError, UsageError):
            return None


async def _get(url: str) -> Json:
    if (parts := urlsplit(url)).scheme != "https" and parts.hostname not in LOOPBACK:
        raise ValueError(f"{url} is not https")
    async with (await pooled()).get(url, allow_redirects=False, timeout=aiohttp.ClientTimeout(10)) as response:
        if response.status != 200:
            raise ValueError(f"{url} answers {response.status}")
        return decode(await read_up_to(1_000_000, response) or b"")
