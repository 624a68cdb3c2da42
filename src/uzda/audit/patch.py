"""Puts a rule into a contract file, leaving all else as its author wrote it."""

import difflib
import json
import os
import re
from pathlib import Path
from typing import Any

import yaml

from uzda.types import Json


def with_rule(data: Json, tool: str, number: int, rule: dict[str, str]) -> Json:
    rules = data["authority"][tool]
    rules = [{"level": rules}] if isinstance(rules, str) else rules
    return data | {"authority": data["authority"] | {tool: [*rules[:number], rule, *rules[number:]]}}


def as_yaml(rule: dict[str, str]) -> str:
    fields = (f"{key}: {it if it == 'act' else json.dumps(it, ensure_ascii=False)}" for key, it in rule.items())
    return f"{{{', '.join(fields)}}}"


def insert(text: str, tool: str, number: int, rule: dict[str, str]) -> str | None:
    """None if that cannot be done without changing something else, as where rules are shared by an anchor."""
    node: Any = yaml.compose(text, Loader=yaml.BaseLoader)
    for key in ("authority", tool):
        node = next(value for name, value in node.value if name.value == key)
    if isinstance(node, yaml.ScalarNode):
        start, end, written = node.start_mark.index, node.end_mark.index, f"[{as_yaml(rule)}, {{level: propose}}]"
    else:
        start = end = node.value[number].start_mark.index
        newline = "\r\n" if "\r\n" in text else "\n"
        written = as_yaml(rule) + (", " if node.flow_style else f"{newline}{' ' * node.start_mark.column}- ")
    patched = text[:start] + written + text[end:]
    try:
        before, after = (yaml.load(it, Loader=yaml.BaseLoader) for it in (text, patched))
    except yaml.YAMLError:
        return None
    return patched if after == with_rule(before, tool, number, rule) else None


def diff(path: Path, old: str, new: str) -> str:
    name = os.path.relpath(path)
    before, after = (re.findall(r".*\n|.+", it) for it in (old, new))  # `splitlines` also breaks at U+2028
    lines = difflib.unified_diff(before, after, name, name)
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)
