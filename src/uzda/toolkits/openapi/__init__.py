"""The operations of an OpenAPI spec as tools, with credentials that the model never sees."""

import logging
from collections import Counter
from fnmatch import fnmatchcase
from typing import Any
from zlib import crc32

from uzda.contract.schema import Facts
from uzda.toolkits import Site
from uzda.toolkits.openapi.operation import Operation, listed
from uzda.toolkits.openapi.settings import Settings
from uzda.toolkits.openapi.spec import MALFORMED, Spec
from uzda.tools.hook import Call
from uzda.tools.tool import Tool
from uzda.types import Args, Json, suggest

log = logging.getLogger("uzda")


def tools(settings: Settings, site: Site) -> list[Tool[Any, Any]]:
    from uzda.toolkits.openapi.client import Client

    try:
        client = Client(settings, site.filled)
    except ValueError:
        raise site.error("`url` is not a valid address.") from None
    try:
        spec = Spec(site.folder / settings.spec)
        found = list(listed(spec))
    except (OSError, *MALFORMED) as error:
        raise site.error(f"Cannot read {settings.spec}: {_why(error)}") from None
    ids = [id for id, *_ in found]
    for pattern in settings.operations:
        if not any(fnmatchcase(id, pattern) for id in ids):
            raise site.error(f"{settings.spec} has no operation '{pattern}'. {suggest(pattern, ids)}")

    def offer(id: str, operation: Operation) -> Tool[Any, Any]:
        async def send(args: Args, call: Call, facts: Facts) -> Json:
            return await client.call(operation, args, call.key, facts)

        facts: Json = {"timeout": settings.timeout} | ({"effect": "read"} if operation.safe else {})
        return Tool.of_schema(settings.name, id, operation.description, operation.schema, send, **facts)

    made = []
    for id, method, path, item in found:
        if any(fnmatchcase(id, pattern) for pattern in settings.operations):
            try:
                made.append((offer(id, Operation(spec, method, path, item, settings)), method + path))
            except MALFORMED as error:
                problem = f"{settings.spec}: {id} cannot be a tool. {_why(error)}"
                if id in settings.operations:
                    raise site.error(problem) from None
                log.warning(problem)
    if not made:
        raise site.error(f"None of the chosen operations of {settings.spec} can be a tool.")
    uses = Counter(tool.name for tool, _ in made)
    for tool, route in made:
        if uses[tool.name] > 1:  # by route and not by order, so that a rule never passes to another operation
            tool.name = f"{tool.name[:55]}_{crc32(route.encode()):08x}"
    return [tool for tool, _ in made]


def _why(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"{error.strerror}."
    return str(error) if isinstance(error, ValueError) else f"It is malformed ({type(error).__name__}: {error})."
