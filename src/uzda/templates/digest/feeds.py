"""Which feeds there are, and the reading of those that are files. The `web` toolkit reads the others."""

import re
import time
from html import unescape
from io import BytesIO
from pathlib import Path
from typing import Any

import feedparser  # type: ignore[import-untyped, unused-ignore]

from uzda import ToolError, read_text, tool

HERE = Path(__file__).parent


@tool(effect="read", trusted=True)
def list_feeds() -> list[str]:
    """The addresses and files in feeds.txt."""
    lines = map(str.strip, read_text(HERE / "feeds.txt").splitlines())
    return [line for line in lines if line and not line.startswith("#")]


@tool(effect="read")
def read_saved_feed(file: str) -> dict[str, Any]:
    """The entries of an RSS or Atom file, as `read_feed` gives them."""
    try:
        feed = feedparser.parse(BytesIO((HERE / file).read_bytes()))
    except OSError as error:
        raise ToolError(f"{error.strerror}.") from None
    if not feed.get("version"):
        raise ToolError("This is not an RSS or Atom feed.")
    return {"entries": [_entry(it) for it in feed.entries]}


def _entry(entry: Any) -> dict[str, str | None]:
    date = entry.get("published_parsed") or entry.get("updated_parsed")
    return {
        "title": entry.get("title", ""),
        "url": entry.get("link", ""),
        "date": date and time.strftime("%Y-%m-%dT%H:%M:%SZ", date),
        "summary": unescape(re.sub("<[^>]*>", " ", entry.get("summary", "")))[:500],
    }
