"""Splits a SKILL.md into its name, description and body. No other field means anything here."""

import re
from contextlib import suppress

import yaml

MAX_HEAD = 20_000
_PARTS = re.compile(r"\s*^---[^\S\n]*\n(.*?)^---[^\S\n]*$(.*)", re.DOTALL | re.MULTILINE)
_ENTRY = re.compile(r"^([\w-]+):(.*(?:\n++[ \t].*)*)", re.MULTILINE)


class Fault(Exception):
    def __init__(self, message: str, line: int = 1) -> None:
        super().__init__(message)
        self.line = line


def parse(text: str) -> tuple[str, str, str]:
    if not (parts := _PARTS.match(text)):
        raise Fault("It must start with `name:` and `description:` between two lines of `---`.")
    if len(parts[1]) > MAX_HEAD:
        raise Fault(f"The front matter is over {MAX_HEAD:,} characters.")
    head = "\n" * text.count("\n", 0, parts.start(1)) + parts[1]  # so that YAML counts the file's lines
    root = _compose(head.replace("\u00a0", " "))  # as pasted from a web page
    fields: dict[str, str] = {}
    for key, value in root.value if isinstance(root, yaml.MappingNode) else ():
        if key.value in ("name", "description"):
            line = key.start_mark.line + 1
            if key.value in fields:
                raise Fault(f"`{key.value}` is repeated.", line)
            if not isinstance(value, yaml.ScalarNode):
                raise Fault(f"`{key.value}` must be text. Put it in quotes.", line)
            fields[key.value] = " ".join(value.value.split())
            if key.value == "name" and not re.fullmatch(r"[\w .:-]{0,64}", fields["name"]):
                raise Fault("A name is up to 64 letters, digits and hyphens.", line)
    if not fields.get("description"):
        raise Fault("`description` is missing. Say what the skill does and when to use it.")
    return fields.get("name", ""), fields["description"], parts[2].strip()


def _compose(head: str) -> yaml.Node | None:
    """Nodes are not built into values, so a tag runs nothing and an alias is not expanded."""
    try:
        try:
            return yaml.compose(head, yaml.BaseLoader)
        except yaml.YAMLError:  # `description: Use when: …` is not YAML, but it is common and its meaning is plain
            return yaml.compose(_ENTRY.sub(_quoted, head), yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark if "end of stream" in str(error.problem) else error.problem_mark
        message = f"This is not valid YAML: {error.problem}. Indent with spaces, and put the whole text in quotes."
        raise Fault(message, mark.line + 1 if mark else 1) from None
    except yaml.reader.ReaderError as error:
        raise Fault("There is a control character here.", head.count("\n", 0, error.position) + 1) from None
    except RecursionError:
        raise Fault("The front matter is nested too deeply.") from None


def _quoted(entry: re.Match[str]) -> str:
    """Mends one top-level entry, if it is not YAML, and keeps its number of lines."""
    key, value = entry.groups()
    with suppress(yaml.YAMLError):
        yaml.compose(entry[0], yaml.BaseLoader)
        return entry[0]
    if re.search(r"^[ \t]+(name|description):", value, re.MULTILINE) and key in ("name", "description"):
        return entry[0]  # a stray indent, not more of the text
    if key not in ("name", "description"):
        return "\n" * value.count("\n")
    text = re.sub(r"[ \t]#.*", "", value).replace("'", "''")
    return entry[0] if value.lstrip().startswith(tuple("\"'|>")) else f"{key}: '{text}'"
