"""With too many tools to show, the model searches for them, and calls them through one tool that never changes."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from uzda.data import as_text
from uzda.models.base import ToolSpec, parse_call
from uzda.run.terms import Terms
from uzda.types import Json, ToolCall

if TYPE_CHECKING:
    from uzda.knowledge.shelf import Keywords

FOUND = 5
FIND = ToolSpec(
    "find_tools",
    "You have many more tools. Search for them by what they do, in the language of their descriptions.",
    {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]},
)
USE = ToolSpec(
    "use_tool",
    "Call a tool that find_tools has shown you.",
    {
        "type": "object",
        "properties": {"name": {"type": "string"}, "arguments": {"type": "string", "description": "A JSON object."}},
        "required": ["name", "arguments"],
    },
)
_indexes: WeakKeyDictionary[Terms, "Keywords"] = WeakKeyDictionary()


def spec_of(terms: Terms, name: str) -> ToolSpec:
    return ToolSpec(name, terms.tools[name].description, terms.tools[name].arguments.schema)


def find(terms: Terms, among: Collection[str], query: str) -> str:
    names = list(terms.grants)
    if terms not in _indexes:
        from uzda.knowledge.shelf import Keywords

        specs = (spec_of(terms, name) for name in names)
        _indexes[terms] = Keywords((it.name, it.description, " ".join(_words(it.parameters))) for it in specs)
    best = _indexes[terms].search(query, [i for i, name in enumerate(names) if name in among])[:FOUND]
    return "\n".join(as_text(spec_of(terms, names[i])) for i in best) or "No tool matches. Try other words."


def _words(schema: Json) -> Iterator[str]:
    if isinstance(schema, dict):
        yield from map(str, [schema.get("description", ""), *schema.get("properties", ()), *schema.get("enum", ())])
        for inner in (*schema.get("properties", {}).values(), *schema.get("$defs", {}).values(), schema.get("items")):
            yield from _words(inner)


def unwrap(call: ToolCall) -> ToolCall:
    """The call inside a `use_tool`, which then goes the way of any other."""
    if call.name != USE.name or call.error:
        return call
    return unwrap(parse_call(call.id, str(call.args.get("name")), as_text(call.args.get("arguments"))))
