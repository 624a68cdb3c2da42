"""The tools, resources and prompts of an MCP server, over stdio or streamable HTTP."""

from typing import Any

from uzda.toolkits import Site
from uzda.toolkits.mcp.settings import Settings
from uzda.tools.tool import Tool


def tools(settings: Settings, site: Site) -> list[Tool[Any, Any]]:
    site.need("mcp", "mcp")
    from uzda.toolkits.mcp.offer import load

    return load(settings, site)
