"""A remote A2A agent as two tools: one sends it a message, and one looks at a task that it has begun."""

import asyncio
from importlib import import_module
from typing import Any

from uzda.contract.schema import Facts
from uzda.toolkits import Site
from uzda.toolkits.a2a.settings import Settings
from uzda.tools.hook import Call
from uzda.tools.tool import Tool
from uzda.types import Args, Json


def tools(settings: Settings, site: Site) -> list[Tool[Any, Any]]:
    site.need("a2a", "a2a")
    name, address = settings.name, f"a2a:{settings.name}"

    async def send(args: Args, call: Call, facts: Facts) -> Json:
        await asyncio.to_thread(import_module, f"{__name__}.remote")  # the SDK is slow to load, and other runs go on
        from uzda.toolkits.a2a.remote import consult

        return await consult(settings, site.filled, args, call.key, facts)

    def offer(verb: str, description: str, needed: str, fields: Json, **facts: Any) -> Tool[Any, Any]:
        # Flow judges arguments, so the one place where these calls can go is an argument too.
        fields |= {"agent": {"type": "string", "enum": [address], "default": address}}
        schema = {"properties": fields, "required": [needed]}
        facts |= {"to": {"agent": "agent"}, "timeout": settings.timeout}
        return Tool.of_schema(name, verb, description, schema, send, **facts)

    asked = {
        "message": _text("All that it needs to know. It does not see this conversation.", 100_000),
        "task": _text("Only to answer its question: the `task` of a result that is `input-required`."),
        "context": _text("Only to follow up on an earlier result: the `context` of that result."),
    }
    checked = {"task": _text("The `task` of an earlier result.")}
    return [
        offer("ask", f"Send a message to the agent {name}. {settings.description}".strip(), "message", asked),
        offer("check", f"See how an unfinished task of the agent {name} stands.", "task", checked, effect="read"),
    ]


def _text(description: str, longest: int = 255) -> Json:
    return {"type": "string", "maxLength": longest, "description": description}
