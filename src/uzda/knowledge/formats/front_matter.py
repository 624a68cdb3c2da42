"""Takes the YAML front matter off Markdown. It may say who can read the document, so no fault in it is passed over."""

import re
from collections.abc import Iterator
from itertools import count

import yaml

from uzda.contract.yaml_file import scalar
from uzda.data import clean
from uzda.knowledge.formats.document import Unreadable
from uzda.types import Json

MAX_HEAD = 20_000  # in characters, and in values, counting what aliases repeat
_OPENING = re.compile(r"[\s\ufeff\u200b]*+---[^\S\n]*+(?:ya?ml|#[^\n]*)?(?:\n|\Z)")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[^\S\n]*+(?:\n|\Z)", re.MULTILINE)
_TOML = re.compile(r"\s*+\+\+\+\s(?:(?!\n\+\+\+).)*?^access\b", re.DOTALL | re.MULTILINE | re.IGNORECASE)
_OR_RULE = "If the first `---` is only a rule, remove it."


def split(text: str) -> tuple[dict[str, Json], str, int]:
    """The fields, the text after them, and the line where that starts."""
    if _TOML.match(text, 0, MAX_HEAD):
        raise Unreadable("`access` is not read from TOML front matter. Write it as YAML, between two lines of `---`.")
    if not (opening := _OPENING.match(text)):
        return {}, text, 1
    if not (closing := _CLOSING.search(text, opening.end())) or closing.start() > MAX_HEAD:
        raise Unreadable(f"The front matter is not closed by a line of `---` in {MAX_HEAD:,} characters. {_OR_RULE}")
    head = "\n" * opening[0].count("\n") + text[opening.end() : closing.start()]  # so that YAML counts the file's lines
    try:
        root = yaml.compose(head.replace("\u00a0", " "), yaml.BaseLoader)
        if root and not isinstance(root, yaml.MappingNode):
            raise Unreadable(f"The front matter must be lines of `key: value`. {_OR_RULE}")
        return _value(root, count()) if root else {}, text[closing.end() :], text.count("\n", 0, closing.end()) + 1
    except (yaml.YAMLError, RecursionError) as error:
        where = f" near line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        hint = "Indent with spaces, and put text that holds `: `, `#`, `[`, `{` or `*` in quotes."
        raise Unreadable(f"The front matter is not valid YAML{where}. {hint}") from None


def _value(node: yaml.Node, values: Iterator[int]) -> Json:
    if next(values) > MAX_HEAD:
        raise Unreadable(f"The front matter has over {MAX_HEAD:,} values. Shorten it.")
    if isinstance(node, yaml.ScalarNode):
        return clean(node.value).replace("\0", "") if node.style else scalar(node.value)
    if isinstance(node, yaml.SequenceNode):
        return [_value(it, values) for it in node.value]
    fields: dict[str, Json] = {}
    for key, value in node.value:
        where = f"line {key.start_mark.line + 1} of the front matter"
        if not isinstance(key, yaml.ScalarNode) or key.value == "<<":
            raise Unreadable(f"The key on {where} is not a plain name. Write each key out.")
        if (name := clean(key.value).strip().lower()) in fields:
            raise Unreadable(f"The key '{name}' is repeated on {where}. Keep one.")
        fields[name] = _value(value, values)
    return fields
