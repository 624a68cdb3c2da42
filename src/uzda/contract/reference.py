"""The contract's JSON Schema as a page of Markdown, a table for each section."""

from collections.abc import Iterator

from uzda.data import encode
from uzda.types import Json

_HEAD = """# Contract reference

Every field of `agent.yaml`, as `uzda schema --markdown` prints it. [The contract](contract.md) explains them.
A length of time is seconds, or text such as `90s`, `30m`, `72h` or `1d`."""
_WORDS = {"string": "text", "object": "mapping", "array": "list"}


def page(schema: Json) -> str:
    sections: list[tuple[str, Json]] = [("Contract", schema)]

    def kinds(it: Json, field: str) -> Iterator[str]:
        name = it.get("$ref", "").rpartition("/")[2]
        if "properties" in (it := schema["$defs"][name] if name else it):
            if (title := name.replace(".", " ") or f"Toolkit {field}") not in dict(sections):
                sections.append((title, it))
            yield f"[{title}](#{title.lower().replace(' ', '-')})"
        elif "anyOf" in it:
            yield from (kind for one in it["anyOf"] for kind in kinds(one, field))
        elif "enum" in it or "const" in it:
            yield from (f"`{value}`" for value in it.get("enum") or [it["const"]])
        elif isinstance(inner := it.get("items") or it.get("additionalProperties"), dict) and inner:
            each = [*dict.fromkeys(kinds(inner, field))]
            yield f"{_WORDS[it['type']]} of {each[0] if len(each) == 1 else '(' + ', '.join(each) + ')'}"
        else:
            named = it.get("type", "any")
            yield from (_WORDS.get(one, one) for one in ([named] if isinstance(named, str) else named) if one != "null")

    lines = [_HEAD]
    for title, section in sections:
        lines += [f"\n## {title}\n", *([f"{about}\n"] if (about := section.get("description")) else [])]
        lines += ["| Field | Takes | Default | Meaning |", "|---|---|---|---|"]
        for name, it in section["properties"].items():
            default = (
                "" if it.get("default") in (None, "", [], {}) else f"`{encode(it['default']).decode().strip(chr(34))}`"
            )
            default = "required" if name in section.get("required", ()) else default
            takes = ", ".join(dict.fromkeys(kinds(it, name)))
            lines.append(f"| `{name}` | {takes} | {default} | {it.get('description', '')} |")
    return "\n".join(lines)
