"""The web: a page as clean text, feeds, and search through SearXNG."""

import re
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from uzda.contract.schema import Facts
from uzda.toolkits import Site
from uzda.toolkits.web.settings import Settings
from uzda.tools.threads import Attempt
from uzda.tools.tool import Tool, tool
from uzda.types import Json, ToolError

READING = 10
"""Seconds for turning what was fetched into text."""

Address = Annotated[str, Field(max_length=8000)]
# The gate takes a value with a comma or a semicolon for several destinations, which `allow` never matches.
Query = Annotated[
    str, Field(min_length=1, max_length=500), AfterValidator(lambda it: re.sub(r"[,;\s]+", " ", it).strip())
]


def tools(settings: Settings, site: Site) -> list[Tool[Any, Any]]:
    site.need("web", "html_to_markdown", "feedparser", "charset_normalizer", "webencodings")
    from yarl import URL

    from uzda.toolkits.web import reading
    from uzda.toolkits.web.fetch import Fetcher

    fetcher, timeout = Fetcher(settings), settings.timeout

    @tool(effect="read", to={"url": "url"}, timeout=timeout)
    async def read_page(url: Address, facts: Facts) -> Json:
        """Read a web page as Markdown, with its links."""
        return await _in_thread(reading.article, page=await fetcher.get(_with_scheme(url), facts.timeout))

    @tool(effect="read", to={"url": "url"}, timeout=timeout)
    async def read_feed(url: Address, facts: Facts) -> Json:
        """List the entries of an RSS or Atom feed."""
        return await _in_thread(reading.feed, page=await fetcher.get(_with_scheme(url), facts.timeout))

    if not settings.search:
        return [read_page, read_feed]
    try:
        server = URL(settings.search)
    except ValueError:
        raise site.error("`search` is not a valid address.") from None
    server = server.with_path(server.path.rstrip("/").removesuffix("/search") + "/search", keep_query=True)

    # SearXNG hands the query on to other people's engines, so it carries data out just as an address does.
    @tool(effect="read", to={"query": "search"}, timeout=timeout)
    async def search_web(query: Query, facts: Facts) -> Json:
        """Search the web. Gives titles, addresses and short summaries."""
        return reading.results(await fetcher.get(server.update_query(q=query, format="json"), facts.timeout, own=True))

    return [read_page, read_feed, search_web]


def _with_scheme(url: str) -> str:
    return url if re.match(r"\w+://", url) else f"https://{url}"


async def _in_thread(function: Callable[..., Json], **kwargs: Any) -> Json:
    """Unlike `asyncio.to_thread`, a parser that is stuck here does not keep the process from exiting."""
    attempt = Attempt(function, kwargs)
    if not await attempt.wait(READING):
        raise ToolError(f"It could not be turned into text within {READING} seconds.")
    if attempt.error:
        raise attempt.error
    return attempt.value
