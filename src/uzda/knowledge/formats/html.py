"""Reads HTML by way of Markdown."""

import re
from collections import Counter

from html_to_markdown import ConversionOptions, PreprocessingOptions, convert

from uzda.knowledge.formats.chunks import chunked
from uzda.knowledge.formats.document import Document, decoded, titled
from uzda.knowledge.formats.markdown import blocks

MAX_GROWTH = 10_000_000  # in cells of tables, or in characters that are added to links
_TABLE = re.compile(r"<(/?)(table|thead|tbody|tfoot|tr|td|th)(?![\w-])", re.IGNORECASE)
_SPAN = re.compile(r"""colspan\s*=[\s"'+0]*(\d{1,9})""", re.IGNORECASE)
_METADATA = re.compile(r"\A---\n\w.*?\n---(?:\n|\Z)", re.DOTALL)


def read(data: bytes) -> Document:
    keep_all = PreprocessingOptions(enabled=False)  # what looks like a site's menu may be a document's contents
    options = ConversionOptions(skip_images=True, compact_tables=True, preprocessing=keep_all)
    made = convert(tamed(decoded(data)), options)
    found = blocks(_METADATA.sub("", made.content or "").strip(), 0)
    chunks = chunked((it._replace(number=number) for number, it in enumerate(found, 1)), "paragraph")
    warnings = [f"Part of the page may be left out: {it.message}" for it in made.warnings[:1]]
    return Document(chunks, titled(made.metadata.document.title if made.metadata else None), warnings)


def tamed(html: str) -> str:
    """The converter pads each row to the widest, which spans or cells can make huge. Such tables become plain lines."""
    tags = Counter(name.lower() for closing, name in _TABLE.findall(html) if not closing)
    widest = tags["td"] + tags["th"] + sum(map(int, _SPAN.findall(html)))  # at most, however the tags nest
    if tags["tr"] * widest <= MAX_GROWTH:
        return html
    plain = {"<tr": "<br", "<td": " | <wbr", "<th": " | <wbr", "<table": "<div", "</table": "</div"}
    return _TABLE.sub(lambda it: plain.get(it[0].lower(), "<wbr"), html)
