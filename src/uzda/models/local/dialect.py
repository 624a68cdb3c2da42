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
TO_PEOPLE = {"ask_user", "hand_over"}


def is_form(prompt: Prompt) -> bool:
    """When all it can do is finish, there is nothing to choose, so the model writes only the result."""
    return prompt.must_call and [tool.name for tool in prompt.tools] == ["finish"]


def turns(prompt: Prompt) -> list[tuple[str, str]]:
    """The conversation as (role, text). Many templates know no tool role, and insist that the others alternate."""
    system = "\n\n".join(filter(None, [prompt.system, _instructions(prompt)]))
    result = [("system", system)] if system else []
    names = {call.id: call.name for message in prompt.messages for call in message.calls}
    unused = {tool.name for tool in prompt.tools} - TO_PEOPLE
    for own, run in groupby(prompt.messages, key=lambda message: message.role == "assistant"):
        group = list(run)
        lines = [_text(message, names, is_form(prompt)) for message in group]
        unused -= {call.name for message in group for call in message.calls}
        if group[-1].role == "tool" and not prompt.must_call:
            lines.append(_after_result(unused))
        result.append(("assistant" if own else "user", "\n".join(lines)))
    return result


def grammar(prompt: Prompt) -> str:
    """What the model may write: the body of an llguidance rule, then the rules it uses. Empty means anything."""
    if not prompt.tools:
        return ""
    schemas = [_json_rule(tool.parameters) for tool in prompt.tools]
    if is_form(prompt):
        return schemas[0]
    rules = [f'"{OPEN}" call "}}{CLOSE}"' + ("" if prompt.must_call else " | TEXT")]
    rules.append(r"TEXT: /[^<\s](?s:.*)/ & ~/(?s:.*)<tool_call>(?s:.*)/")
    heads = [_json(f'{{"name": "{tool.name}", "arguments": ') for tool in prompt.tools]
    rules.append("call: " + " | ".join(f"{head} args{index}" for index, head in enumerate(heads)))
    rules += [f"args{index}: {schema}" for index, schema in enumerate(schemas)]
    return "\n".join(rules)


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


def _after_result(unused: set[str]) -> str:
    """Without a nudge, a small model copies its last call for ever. Told to call "another tool" when it has none
    left, it puts the user's question back to them with `ask_user`. The grammar still allows every call.
    """
    if not unused:
        return "Tell me the answer in a plain sentence."
    return "Tell me the answer in a sentence, or call another tool if you must."


def _text(message: Message, names: dict[str, str], form: bool) -> str:
    if message.role == "tool":
        return f"{names.get(message.call_id, 'The tool')} returned: {message.text}"
    if not message.calls:
        return message.text
    if form:
        return message.text + _json(message.calls[0].args)
    calls = ", ".join(_json({"name": call.name, "arguments": call.args}) for call in message.calls)
    return f"{message.text}{OPEN}{calls}{CLOSE}"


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
