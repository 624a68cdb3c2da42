"""Puts tools into plain chat turns and a grammar, in the `<tool_call>` convention that small models are trained on."""

import re
import secrets
from itertools import groupby

import msgspec

from uzda.data import as_text, encode
from uzda.models.base import Message, Prompt, ToolSpec, parse_call
from uzda.types import Json, ToolCall

OPEN, CLOSE = "<tool_call>[", "]</tool_call>"
CALL = re.compile(r'<tool_call>\[\{"name": "([^"]*)",(?: "arguments": (.*?)(?:\}\]</tool_call>)?)?', re.DOTALL)
# Free whitespace would let a small model write blanks until its tokens run out. `lenient` skips the keywords that a
# grammar cannot hold; the runtime validates every call against the whole schema anyway.
LAYOUT = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": ", "lenient": True}
TEXT = r'TEXT: /[^<\s"](?s:.*)/ & ~/(?s:.*)<tool_call>(?s:.*)/'
WORDS = f"TEXT\n{TEXT}"
BOUNDS = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum")


def shown(prompt: Prompt) -> list[ToolSpec]:
    """Every tool listed is one more to pick by mistake.

    So `read_result` waits until a result points to it. And where the model can ask in words it has no `ask_user`,
    with which it puts the user's own question back to them.
    """
    hidden = set() if prompt.must_call else {"ask_user"}
    if not any("read_result(" in message.text for message in prompt.messages):
        hidden.add("read_result")
    return [tool for tool in prompt.tools if tool.name not in hidden]


def is_form(prompt: Prompt) -> bool:
    """When all it can do is finish, there is nothing to choose, so the model writes only the result."""
    return prompt.must_call and [tool.name for tool in shown(prompt)] == ["finish"]


def turns(prompt: Prompt, ending: str = "") -> list[tuple[str, str]]:
    """The conversation as (role, text). Many templates know no tool role, and insist that the others alternate.

    `ending` follows the last message, where it leaves the cached prefix alone.
    """
    system = "\n\n".join(filter(None, [prompt.system, _instructions(prompt)]))
    result = [("system", system)] if system else []
    names = {call.id: call.name for message in prompt.messages for call in message.calls}
    as_form = is_form(prompt)
    messages = [*prompt.messages, Message("user", ending)] if ending else prompt.messages
    for own, group in groupby(messages, key=lambda message: message.role == "assistant"):
        result.append(("assistant" if own else "user", "\n\n".join(_text(it, names, as_form) for it in group)))
    return result


def form(prompt: Prompt) -> str:
    """Like every grammar here: the body of an llguidance rule, then the rules it uses."""
    return _json_rule(shown(prompt)[0].parameters)


def calls(offers: dict[str, Json], *, or_words: bool = False) -> str:
    """The grammar of one call. For a tool without a schema it ends at the name, which tells what the model wanted."""
    options, rules = [], [TEXT] if or_words else []
    for number, (name, schema) in enumerate(offers.items()):
        if schema is None:
            options.append(_json(f'{{"name": "{name}",'))
        else:
            options.append(_json(f'{{"name": "{name}", "arguments": ') + f' args{number} "}}{CLOSE}"')
            rules.append(f"args{number}: {_json_rule(schema if name == 'finish' else _unforced(schema))}")
    return "\n".join([f'"{OPEN}" ({" | ".join(options)})' + (" | TEXT" if or_words else ""), *rules])


def _unforced(schema: Json) -> Json:
    """Held to a maximum of 100, a model that means 500 writes 50. So of a number's bounds only the sign is kept."""
    fields = dict(schema.get("properties", {}))
    for name, field in fields.items():
        if isinstance(field, dict) and field.keys() & BOUNDS:
            sign = {"minimum": 0} if any(field.get(key, -1) >= 0 for key in BOUNDS[:2]) else {}
            fields[name] = {key: value for key, value in field.items() if key not in BOUNDS} | sign
    kept = {key: value for key, value in schema.items() if key not in ("not", "readOnly")}
    return kept | {"properties": fields} if fields else kept


def read_call(text: str, *, cut: bool) -> ToolCall | None:
    match = CALL.fullmatch(text)
    return match and new_call(match[1], match[2], cut=cut)


def new_call(name: str, arguments: str | None, *, cut: bool) -> ToolCall:
    return parse_call(f"call_{secrets.token_hex(6)}", name, arguments, cut=cut)


def _instructions(prompt: Prompt) -> str:
    tools = shown(prompt)
    if not tools:
        return ""
    if is_form(prompt):
        return f"Reply with JSON in this schema: {as_text(tools[0].parameters)}"
    specs = [{"name": t.name, "description": t.description, "parameters": t.parameters} for t in tools]
    ending = "Always reply with a call." if prompt.must_call else "If no tool is needed, answer in plain words."
    return (
        f"You have access to the following tools:\n<tools>{as_text(specs)}</tools>\n\nTo call a tool, reply:\n"
        f'{OPEN}{{"name": "tool_name", "arguments": {{"argument": "value"}}}}{CLOSE}\n{ending}'
    )


def _text(message: Message, names: dict[str, str], as_form: bool) -> str:
    if message.role == "tool":
        return f"{names.get(message.call_id, 'The tool')} returned: {message.text}"
    if not message.calls:
        return message.text
    if as_form:
        return message.text + _json(message.calls[0].args)
    made = ", ".join(_json({"name": call.name, "arguments": call.args}) for call in message.calls)
    return f"{message.text}{OPEN}{made}{CLOSE}"


def _json(value: Json) -> str:
    """Spaced as the grammar makes the model write it, so that its own words stay in the cached prefix."""
    return msgspec.json.format(encode(value), indent=0).decode()


def _json_rule(schema: Json) -> str:
    closed = {"additionalProperties": False} if "properties" in schema else {}  # or the model invents arguments
    return f"%json {as_text(closed | _decodable(schema) | {'x-guidance': LAYOUT})}"


def _decodable(schema: Json) -> Json:
    """`schema` without the patterns that look around or back: one of them would fail the whole grammar."""
    if isinstance(schema, list):
        return [_decodable(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: _decodable(value)
        for key, value in schema.items()
        if not (key == "pattern" and isinstance(value, str) and re.search(r"\(\?<?[=!]|\\[1-9bB]", value))
    }
