"""The links that have been published, in SQLite. Delete digest.db to start afresh."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from uzda import Call, tool

LINK = re.compile(r"https?://\S+")


def identity(url: str) -> str:
    """One spelling for a page, whichever feed or campaign led to it, and whatever punctuation follows it."""
    page, _, query = re.sub(r"^https?://(www\.)?", "", url).rstrip(".,;:!)]>»\"'").partition("?")
    kept = "&".join(it for it in query.split("&") if not it.startswith("utm_"))
    return f"{page.rstrip('/')}?{kept}".removesuffix("?")


@contextmanager
def archive(path: Path | None) -> Iterator[sqlite3.Connection]:
    """An eval gives each case an archive of its own, as `call.deps`."""
    with closing(sqlite3.connect(path or Path(__file__).with_name("digest.db"))) as db, db:
        db.execute("CREATE TABLE IF NOT EXISTS covered (link TEXT PRIMARY KEY)")
        yield db


@tool(effect="read")
def covered(text: str, call: Call) -> list[str]:
    """Those links in a text that an earlier digest had."""
    urls = LINK.findall(text)
    with archive(call.deps) as db:
        return [it for it in urls if db.execute("SELECT 1 FROM covered WHERE link = ?", [identity(it)]).fetchone()]


@tool(effect="write", trusted=True, idempotent=True)
def record(post: str, call: Call) -> None:
    """Note the links of a post that has gone out."""
    with archive(call.deps) as db:
        db.executemany("INSERT OR IGNORE INTO covered VALUES (?)", [[identity(it)] for it in LINK.findall(post)])
