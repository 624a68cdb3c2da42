"""What a server offers, as tools."""

import asyncio
from collections.abc import Awaitable, Callable
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from mcp import Client

from uzda.contract.schema import Facts
from uzda.toolkits import Site
from uzda.toolkits.mcp import background, pins
from uzda.toolkits.mcp.content import sendable, text_of, value_of
from uzda.toolkits.mcp.link import Link, Reported, pages
from uzda.toolkits.mcp.server import NoAnswer, Server
from uzda.toolkits.mcp.settings import Settings
from uzda.tools.tool import Tool
from uzda.types import Json, ToolError, suggest

Action = Callable[[Json, Client], Awaitable[Json]]


def _offer(server: Server, action: Action, name: str, about: str, schema: Json, **stated: Any) -> Tool[Any, Any]:
    async def send(args: Json, facts: Facts) -> Json:
        try:
            pinned = name if name in server.pins else None
            return await server.ask(partial(action, sendable(args)), facts.timeout, pinned)
        except (Reported, NoAnswer) as error:
            # Servers report any exception as an error, also one that came after the effect.
            if facts.effect == "read" or (atomic and isinstance(error, Reported)):
                raise ToolError(str(error)) from None
            raise

    settings = server.settings
    made = Tool.of_schema(settings.name, name, about, schema, send, timeout=settings.timeout, **stated)
    atomic = any(fnmatchcase(it, key) for key in settings.atomic for it in (name, made.name))
    return made


def load(settings: Settings, site: Site) -> list[Tool[Any, Any]]:
    server = Server(settings, site)
    try:
        link, readers = background.submit(_survey(server, site)).result()
        pins.check(link.pins, settings, site)
        server.pins = link.pins
        made: list[Tool[Any, Any]] = []
        for name, description, schema in link.tools:
            try:
                made.append(_offer(server, partial(_call_tool, name), name, description, schema))
            except ValueError as error:
                raise site.error(f"The tool {name!r} of the MCP server '{settings.name}': {error}") from None
        names = [name for it in made for name in (it.own_name, it.name)]
        for key in settings.atomic:
            if not any(fnmatchcase(name, key) for name in names):
                raise site.error(f"`atomic` names '{key}', and there is no such tool. {suggest(key, names)}")
        return made + [it for it in readers if it.name not in names]
    except BaseException:
        background.submit(server.close()).result()
        raise


async def _survey(server: Server, site: Site) -> tuple[Link, list[Tool[Any, Any]]]:
    link = await server.link()
    try:
        if link.error:
            raise link.error
        async with asyncio.timeout(server.settings.startup):
            return link, await _readers(server, link.client)
    except Exception as error:
        stderr = server.mask(link.child.stderr.decode(errors="replace")).strip() if link.child else ""
        said = f" Its stderr ends with {stderr[-500:]!r}" if stderr else ""
        raise site.error(f"The MCP server '{server.settings.name}' failed. {link.explain(error)}{said}") from None


async def _readers(server: Server, client: Client) -> list[Tool[Any, Any]]:
    """Many servers claim resources and prompts and have none, so the lists decide."""

    def reader(action: Action, name: str, description: str, /, **properties: Json) -> Tool[Any, Any]:
        schema = {"properties": properties, "required": list(properties)[:1]}
        return _offer(server, action, name, description.format(server.settings.name), schema, effect="read")

    claims, text, found = client.server_capabilities, {"type": "string"}, []
    if claims.resources and await _list_resources({}, client):
        found += [
            reader(_list_resources, "list_resources", "List the resources of {}, and templates of their URIs."),
            reader(_read_resource, "read_resource", "Read a resource of {}.", uri=text),
        ]
    if claims.prompts and await _list_prompts({}, client):
        texts = {"type": "object", "additionalProperties": text}
        found += [
            reader(_list_prompts, "list_prompts", "List the prompts of {}, with their arguments."),
            reader(_get_prompt, "get_prompt", "Get the text of a prompt of {}.", name=text, arguments=texts),
        ]
    return found


async def _call_tool(name: str, args: Json, client: Client) -> Json:
    result = await client.call_tool(name, args)
    if result.is_error:
        raise Reported("\n".join(map(text_of, result.content)))
    return value_of(result)


async def _list_resources(args: Json, client: Client) -> Json:
    found = await pages(client.list_resources, "resources")
    found += await pages(client.list_resource_templates, "resource_templates")
    shown = {"uri", "uri_template", "name", "description", "mime_type"}
    return [it.model_dump(mode="json", include=shown, exclude_none=True) for it in found]


async def _read_resource(args: Json, client: Client) -> Json:
    return "\n".join(map(text_of, (await client.read_resource(args["uri"])).contents))


async def _list_prompts(args: Json, client: Client) -> Json:
    found = await pages(client.list_prompts, "prompts")
    return [it.model_dump(include={"name", "description", "arguments"}, exclude_none=True) for it in found]


async def _get_prompt(args: Json, client: Client) -> Json:
    prompt = await client.get_prompt(args["name"], args.get("arguments"))
    return "\n".join(f"{it.role}: {text_of(it.content)}" for it in prompt.messages)
