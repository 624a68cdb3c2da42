"""Searches, all at once: the library's papers and pages, and arXiv and the web if the contract grants them."""

import re
from functools import partial
from urllib.parse import urlencode

from evidence import Source

from uzda import StepError, Steps

ARXIV = "https://export.arxiv.org/api/query"
HITS = 3


async def search(steps: Steps, questions: list[str]) -> tuple[list[list[Source]], list[str]]:
    """The sources for each question, and a line for each thing online that could not be read."""
    granted = {it.name for it in steps.tools}
    places = [partial(library, "library/papers"), partial(library, "library/pages")]
    if "search_web" in granted:
        places.append(partial(web))
    searches = [([question], partial(place, question)) for question in questions for place in places]
    if "read_feed" in granted:  # one request for all, as arXiv asks for three seconds between them
        searches.append((questions, partial(arxiv, questions)))

    ends = await steps.parallel(*(run for _, run in searches))
    found = [(asked, it) for (asked, _), end in zip(searches, ends, strict=True) for it in end]
    sources = [
        [*dict.fromkeys(it for asked, it in found if question in asked and isinstance(it, Source))]
        for question in questions
    ]
    return sources, [*dict.fromkeys(it for _, it in found if isinstance(it, str))]


async def library(folder: str, question: str, steps: Steps) -> list[Source | str]:
    passages = await steps.call("search_knowledge", query=question, path=folder)
    return [Source(it["source"].strip("[]"), it["text"]) for it in passages]


async def web(question: str, steps: Steps) -> list[Source | str]:
    try:
        hits = await steps.call("search_web", query=question)
    except StepError as error:
        return [f"The web was not searched. {error}"]
    return await steps.map(page, [it["url"] for it in hits[:HITS]])


async def arxiv(questions: list[str], steps: Steps) -> list[Source | str]:
    words = dict.fromkeys(re.findall(r"\w{4,}", " ".join(questions).lower()))
    query = {"search_query": " OR ".join(f"all:{it}" for it in words), "sortBy": "relevance", "max_results": HITS}
    try:
        feed = await steps.call("read_feed", url=f"{ARXIV}?{urlencode(query)}")
    except StepError as error:
        return [f"arXiv was not searched. {error}"]
    # A feed's summaries are cut short, and an abstract has its result at the end.
    return await steps.map(page, [it["url"] for it in feed["entries"]])


async def page(steps: Steps, url: str) -> Source | str:
    try:
        return Source(url, (await steps.call("read_page", url=url))["text"])
    except StepError as error:
        return f"{url} was not read. {error}"
