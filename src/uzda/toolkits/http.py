"""What the toolkits that call a service over HTTP have in common."""

import re
from typing import Annotated

from pydantic import AfterValidator

from uzda.contract.part import matching

MAX_ERROR = 1000


class Unanswered(Exception):
    """The request may have reached the server, and there is no clear answer."""


def _sendable(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not re.fullmatch(r"[\w-]+", name, re.ASCII) or not value.strip().isprintable():
            raise ValueError(f"The header '{name}' has a character that HTTP does not allow.")
    return {name: value.strip() for name, value in headers.items()}


Prefix = Annotated[
    str,
    matching(r"[A-Za-z][A-Za-z0-9_]{0,29}", "Expected up to 30 Latin letters, digits and _, starting with a letter."),
]
Base = Annotated[
    str,
    matching(
        r"https?://[^\s/?#@]+(/[^\s?#]*)?",
        "Expected an address such as https://crm.example/v1, with no credentials or query.",
    ),
]
Headers = Annotated[dict[str, str], AfterValidator(_sendable)]
