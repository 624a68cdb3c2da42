"""Puts tools into plain chat turns and a grammar, in the `<tool_call>` convention that small models are trained on."""

import re
import secrets
from itertools import groupby

import msgspec

from uzda.data import as_text, encode
from uzda.models.base import Message, Prompt, parse_call
from uzda.types import Json, ToolCall

OPEN, CLOSE = "<tool_call>[", "]</tool_call>"
CALL = re.compile(r'<tool_call>\[\{"name": "([^"]*)", "arguments": (.*?)(?:\}\]</tool_call>)?', re.DOTALL)
# Free whitespace would let a small model write blanks until its tokens run out. `lenient` skips the keywords that a
# grammar cannot hold; the runtime validates every call against the whole schema anyway.
LAYOUT = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": ", "lenient": True}


def is_form(prompt: Prompt) -> bool:
    """With one tool that must be called there is nothing to choose, so the model writes only its arguments."""
    return prompt.must_call and len(prompt.tools) == 1


def turns(prompt: Prompt) -> list[tuple[str, str]]:
    """The conversation as (role, text). Many templates know no tool role, and insist that the others alternate."""
    system = "\n\n".join(filter(None, [prompt.system, _instructions(prompt)]))
    result = [("system", system)] if system else []
    for own, group in groupby(prompt.messages, key=lambda message: message.role == "assistant"):
        result.append(("assistant" if own else "user", "\n".join(_text(each, is_form(prompt)) for each in group)))
    return result


def grammar(prompt: Prompt) -> str:
    """What the model may write, for llguidance. Empty means anything."""
    if not prompt.tools:
        return ""
    schemas = [f"%json {as_text(_decodable(tool.parameters) | {'x-guidance': LAYOUT})}" for tool in prompt.tools]
    if is_form(prompt):
        return f"%llguidance {{}}\nstart: {schemas[0]}"
    rules = [f'start: "{OPEN}" call "}}{CLOSE}"' + ("" if prompt.must_call else " | TEXT")]
    rules.append(r"TEXT: /[^<\s](?s:.*)/ & ~/(?s:.*)<tool_call>(?s:.*)/")
    heads = [_json(f'{{"name": "{tool.name}", "arguments": ') for tool in prompt.tools]
    rules.append("call: " + " | ".join(f"{head} args{index}" for index, head in enumerate(heads)))
    rules += [f"args{index}: {schema}" for index, schema in enumerate(schemas)]
    return "\n".join(["%llguidance {}", *rules])


def is_call(prompt: Prompt, text: str) -> bool:
    """Whether a reply that starts with `text` is a call. The grammar makes its first character decide."""
    return is_form(prompt) or (bool(prompt.tools) and text.startswith("<"))


def read_call(prompt: Prompt, text: str, *, cut: bool) -> tuple[ToolCall, ...]:
    id = f"call_{secrets.token_hex(6)}"
    if is_form(prompt):
        return (parse_call(id, prompt.tools[0].name, text, cut=cut),)
    match = CALL.fullmatch(text)  # none if it was cut before the name
    return (parse_call(id, match[1], match[2], cut=cut),) if match else ()


def _instructions(prompt: Prompt) -> str:
    if not prompt.tools:
        return ""
    if is_form(prompt):
        return f"Reply with JSON in this schema: {as_text(prompt.tools[0].parameters)}"
    tools = [{"name": t.name, "description": t.description, "parameters": t.parameters} for t in prompt.tools]
    ending = "Always reply with a call." if prompt.must_call else "When you have the result, answer in plain words."
    return (
        f"You have access to the following tools:\n<tools>{as_text(tools)}</tools>\n\nTo call a tool, reply:\n"
        f'{OPEN}{{"name": "tool_name", "arguments": {{"argument": "value"}}}}{CLOSE}\n{ending}'
    )


def _text(message: Message, form: bool) -> str:
    if message.role == "tool":
        return f"<tool_response>{message.text}</tool_response>"
    if not message.calls:
        return message.text
    if form:
        return message.text + _json(message.calls[0].args)
    calls = ", ".join(_json({"name": call.name, "arguments": call.args}) for call in message.calls)
    return f"{message.text}{OPEN}{calls}{CLOSE}"


def _json(value: Json) -> str:
    """Spaced as the grammar makes the model write it, so that its own words stay in the cached prefix."""
    return msgspec.json.format(encode(value), indent=0).decode()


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
