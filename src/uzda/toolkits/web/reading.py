"""Turns what was fetched into what a model reads: a page's text, a feed's entries, a search's results."""

import re
import time
from io import BytesIO

import charset_normalizer
import feedparser
import webencodings
from html_to_markdown import ConversionOptions, ConversionResult, PreprocessingOptions, convert

from uzda.data import BAD_JSON, decode
from uzda.knowledge.formats.html import MAX_GROWTH, tamed
from uzda.toolkits import cut, mended
from uzda.toolkits.web.fetch import Page
from uzda.types import Json, ToolError

MAX_ENTRIES = 50
MAX_RESULTS = 10
MAX_SUMMARY = 500
_CHARACTER = re.compile(r"&(?:amp;)?#(?:x0*([0-9a-f]{4,20})|0*([0-9]{5,20}));", re.IGNORECASE)
_DECLARED = re.compile(rb"""<(?:meta\s[^>]*?charset|\?xml\s[^>]*?encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)
_FRONT_MATTER = re.compile(r"\A---\n\w.*?\n---\n", re.DOTALL)


def article(page: Page) -> Json:
    text = _text(page)
    if "html" not in page.kind and (page.kind or not text.lstrip().startswith("<")):
        return {"url": page.url, "title": "", "text": cut(text)}
    made = _markdown(text, page.url)
    if not (text := _FRONT_MATTER.sub("", made.content or "").strip()):
        raise ToolError("No text was found on the page. It may need JavaScript.")
    title = (made.metadata and made.metadata.document.title) or ""
    return {"url": page.url, "title": title[:MAX_SUMMARY], "text": cut(text)}


def feed(page: Page) -> Json:
    if "<!ENTITY" in (text := _text(page)):  # a short feed could swell to gigabytes
        raise ToolError("The feed declares XML entities, which are not read.")
    text = _CHARACTER.sub(_character, text)
    headers = {"content-type": "application/xml; charset=utf-8", "content-location": page.url}
    # As a stream, since feedparser would try bytes as the name of a file.
    found = feedparser.parse(
        BytesIO(text.encode()), response_headers=headers, sanitize_html=False, resolve_relative_uris=False
    )
    if not found.get("version"):
        raise ToolError("This is not an RSS or Atom feed.")
    entries = [_entry(it, page.url) for it in found.entries[:MAX_ENTRIES]]
    return {"title": found.feed.get("title", ""), "total": len(found.entries), "entries": entries}


def results(page: Page) -> Json:
    try:
        return [
            {"title": it.get("title", ""), "url": it["url"], "summary": (it.get("content") or "")[:MAX_SUMMARY]}
            for it in decode(mended(page.body))["results"][:MAX_RESULTS]
        ]
    except (*BAD_JSON, LookupError, TypeError, AttributeError):
        raise ToolError("The search server did not answer in SearXNG's JSON format.") from None


def _entry(entry: Json, base: str) -> Json:
    date = entry.get("published_parsed") or entry.get("updated_parsed")
    summary = _FRONT_MATTER.sub("", _markdown(entry.get("summary", ""), base).content or "")
    return {
        "title": entry.get("title", ""),
        "url": entry.get("link", ""),
        "date": date and time.strftime("%Y-%m-%dT%H:%M:%SZ", date),
        "summary": summary.strip()[:MAX_SUMMARY],
    }


def _character(reference: re.Match[str]) -> str:
    """feedparser fails on a reference to a surrogate, or to a number beyond Unicode."""
    code = int(reference[1], 16) if reference[1] else int(reference[2])
    return "\ufffd" if 0xD800 <= code <= 0xDFFF or code > 0x10FFFF else reference[0]


def _markdown(html: str, base: str) -> ConversionResult:
    keep_forms = PreprocessingOptions(remove_forms=False)  # some sites wrap the whole page in one
    whole = base if html.lower().count("href") * len(base) <= MAX_GROWTH else None
    options = ConversionOptions(base_url=whole, skip_images=True, compact_tables=True, preprocessing=keep_forms)
    return convert(tamed(html), options)


def _text(page: Page) -> str:
    """Decodes in a browser's order: the byte order mark, the header, the page's own word, a guess."""
    declared = _DECLARED.search(page.body[:4096])
    labels = page.charset, declared and declared[1].decode().lower().replace("utf-16", "utf-8")
    encoding = next((it for label in labels if label and (it := webencodings.lookup(label))), None)
    text: str = webencodings.decode(page.body, encoding)[0] if encoding else _guess(page.body)
    if "\0" in text[:4096]:
        raise ToolError("This is a binary file, not text.")
    return text


def _guess(body: bytes) -> str:
    try:
        return body.decode("utf-8-sig")
    except UnicodeDecodeError:
        if (best := charset_normalizer.from_bytes(body).best()) is None:
            raise ToolError("This is a binary file, or text in an unknown encoding.") from None
        return str(best)
