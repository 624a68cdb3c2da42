"""The value of `- web:`."""

import re
from ipaddress import ip_network
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from uzda.contract.part import Count, Part, Seconds, Strings, Words

HOST_NAME = re.compile(r"([\w-]+\.)*[^\W\d][\w-]*")


class Settings(Part):
    search: Words | None = Field(None, description="The address of a SearXNG server.", repr=False)
    private: Strings = Field([], description="Hosts, addresses and networks that may be read though not public.")
    timeout: Seconds = Field(30, description="For one call.")
    max_bytes: Count = Field(5_000_000, description="The largest reply that is read.")

    @field_validator("search")
    @classmethod
    def _address(cls, url: str | None) -> str | None:
        if url and not (re.match("https?://", url) and urlsplit(url).hostname):
            raise ValueError("Expected an address such as https://searx.example.")
        return url

    @field_validator("private")
    @classmethod
    def _hosts_or_networks(cls, entries: list[str]) -> list[str]:
        for entry in entries:
            if not HOST_NAME.fullmatch(entry):
                try:
                    ip_network(entry)
                except ValueError:
                    raise ValueError("Expected hosts or networks, as in [wiki.corp, 10.1.0.0/16], no ports.") from None
        return entries
