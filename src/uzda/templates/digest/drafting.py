"""From the feeds to a post. Code picks the stories and sets their links; the model words one sentence on each."""

import re
from datetime import UTC, datetime, timedelta
from textwrap import shorten
from typing import Any

from archive import LINK, identity

from uzda import StepError, Steps, ToolError

HEADING = "This week"
MOST, MAX_AGE = 5, timedelta(days=10)
MAX_URL, MAX_TITLE, MAX_SENTENCE = 300, 150, 300  # five such stories fit Telegram's 4,096 characters
SUM_UP = "Sum up the story in one short sentence. Add nothing of your own."
SUM_UP_RUSSIAN = "Перескажи новость одним коротким предложением по-русски. Ничего не добавляй от себя."
CLICKABLE = re.compile(r"://|@\w|\w\.[^\W\d]{2}")  # Telegram makes links of bare hosts and @names too
NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")

Story = dict[str, Any]


async def draft(steps: Steps) -> dict[str, str]:
    feeds = await steps.call("list_feeds")
    read = await steps.map(_read, feeds, keep_errors=True)
    trouble = [
        f"Could not read {feed}: {it}" for feed, it in zip(feeds, read, strict=True) if isinstance(it, StepError)
    ]
    if len(trouble) == len(feeds):  # that is no quiet week, so a person must hear of it
        raise ToolError(" ".join(trouble) or "feeds.txt lists no feed.")
    stories = _fresh([story for it in read if isinstance(it, list) for story in it], await steps.compute(_oldest))
    covered = await steps.call("covered", text=" ".join(it["url"] for it in stories))
    items = [await _item(steps, story) for story in [it for it in stories if it["url"] not in covered][:MOST]]
    return {"post": "\n\n".join([HEADING, *items]) if items else "", "trouble": " ".join(trouble)}


async def _read(steps: Steps, feed: str) -> list[Story]:
    found = await (steps.call("read_feed", url=feed) if LINK.match(feed) else steps.call("read_saved_feed", file=feed))
    return list(found["entries"])


def _oldest() -> str:
    return (datetime.now(UTC) - MAX_AGE).isoformat()


def _fresh(stories: list[Story], oldest: str) -> list[Story]:
    """Each recent story once, the newest first and the undated last."""
    unique: dict[str, Story] = {}
    for it in sorted(stories, key=lambda it: it["date"] or "", reverse=True):
        if LINK.fullmatch(it["url"]) and len(it["url"]) <= MAX_URL and (it["date"] or oldest) >= oldest:
            unique.setdefault(identity(it["url"]), it)
    return list(unique.values())


async def _item(steps: Steps, story: Story) -> str:
    title, summary = shorten(LINK.sub("", story["title"]), MAX_TITLE), " ".join(story["summary"].split())
    prompt = SUM_UP_RUSSIAN if re.search("[а-я]", summary) else SUM_UP  # a small model answers in the prompt's language
    sentence = summary and await steps.think(prompt, data={"story": summary}, alone=True)
    invented = {*NUMBER.findall(sentence)} - {*NUMBER.findall(f"{title} {summary}")}
    if invented or CLICKABLE.search(sentence) or len(sentence) > MAX_SENTENCE:
        sentence = ""
    return "\n".join(filter(None, [title, " ".join(sentence.split()), story["url"]]))
