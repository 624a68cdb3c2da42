"""What is worth offering a model that can hold its decoding to a schema. This is a help, and never a guard.

It reads only the prompt, so it can tell the model nothing new. A call that a rule would refuse stays on offer: the
refusal tells the model why, whereas a grammar without that call would push it to another one, which might be allowed.
"""

import re
from decimal import Decimal

from uzda.models.base import Prompt
from uzda.run.run import Run
from uzda.types import Json, ToolCall

MAX_VALUES = 200
_IDENTIFIER = re.compile(r"(?:^|_)(?:id|ID)$|[a-z]I[dD]$")
_WORD = re.compile(r"(?<![\w$€£])(?<!\d[.,])\w+(?:[-./:@+]\w+)*")
_CODE = re.compile(r"(?!\d+\.\d+$).*[\d_@-].*|[A-Z]{2,}")
_NAMED = re.compile(r"""(?<!\w)["'`]([^"'`\n\\]{1,80})["'`](?![\w:])|\b(?i:id)(?: is|:)? ([\w-]+)""")
_NUMBER = re.compile(r"(?<![\w-])\d")
_FAILED = ("Refused:", "Error:", "Not run.")


async def narrow(run: Run, prompt: Prompt) -> dict[str, Json]:
    """A read's schema is marked `readOnly`. A schema's `not` lists the calls that would repeat one already made."""
    reads = {name for name, tool in run.terms.tools.items() if tool.reads}
    said, made = _since_user(prompt)
    values = _identifiers(prompt)
    offers = {}
    for tool in prompt.tools:
        if tool.name == "finish":
            offers[tool.name] = tool.parameters
        elif (schema := _with_values(tool.parameters, values)) is not None:
            if repeats := _repeats(tool.name, made, reads):
                schema["not"] = {"anyOf": repeats}
            offers[tool.name] = schema | {"readOnly": True} if tool.name in reads else schema
    if _NUMBER.search(said) or any(call.name in reads and not text.startswith(_FAILED) for call, text in made):
        return offers
    # A number that the user has not given is looked up first, or the model invents it.
    looks = [schema for name, schema in offers.items() if name in reads]
    return {name: it for name, it in offers.items() if name in reads or name == "finish" or not _awaits(it, looks)}


def _since_user(prompt: Prompt) -> tuple[str, list[tuple[ToolCall, str]]]:
    """The user's latest words, and the calls since then with their results."""
    calls = {call.id: call for message in prompt.messages for call in message.calls}
    said, made = "", list[tuple[ToolCall, str]]()
    for message in prompt.messages:
        call = calls.get(message.call_id)
        if message.role == "user" or (call and call.name in ("ask_user", "hand_over")):
            said, made = message.text, []
        elif call and message.role == "tool" and not call.error:
            made.append((call, message.text))
    return said, made


def _identifiers(prompt: Prompt) -> list[str]:
    """Whatever in the conversation could name a thing, the latest first."""
    found: list[str] = []
    for text in [*(it.text for it in reversed(prompt.messages) if it.role != "assistant"), prompt.system]:
        words = _WORD.findall(text)
        found += [word for word in words if _CODE.fullmatch(word)]
        found += ["".join(groups) for groups in _NAMED.findall(text)]
        if len(words) == 1:  # asked for an identifier that looks like any word, the user can still give it
            found += words
    return list(dict.fromkeys(found))


def _with_values(schema: Json, values: list[str]) -> Json:
    """`schema` with its identifiers held to `values`, or None if it needs one and there is none."""
    properties = dict(schema.get("properties", {}))
    for name in filter(_IDENTIFIER.search, schema.get("required", ())):
        field = _field(schema, name)
        if field.keys() - {"description"} != {"type"} or len(values) > MAX_VALUES:
            continue
        if field["type"] == "string":
            properties[name] = field | {"enum": values}
        elif field["type"] == "integer":
            numbers = (int(digits) for value in values for digits in re.findall(r"\b[0-9]{1,18}\b", value))
            properties[name] = field | {"enum": list(dict.fromkeys(numbers))}
        if properties[name].get("enum") == []:
            return None
    return schema | {"properties": properties} if properties else dict(schema)


def _repeats(name: str, made: list[tuple[ToolCall, str]], reads: set[str]) -> list[Json]:
    repeats = []
    for number, (call, result) in enumerate(made):
        since = {it.name for it, text in made[number + 1 :] if not text.startswith(_FAILED)}
        # A rule may have wanted another call first, and a write may have changed what a read gives.
        stale = since if result.startswith(_FAILED) else name in reads and since - reads
        if call.name != name or stale:
            continue
        args = call.args
        if name not in reads and any(map(_IDENTIFIER.search, args)) and "Invalid arguments" not in result:
            # The same write to the same thing with another number is a guess, and may be a second payment.
            args = {k: v for k, v in args.items() if _IDENTIFIER.search(k) or type(v) not in (int, Decimal)}
        repeats.append({"properties": {key: {"const": value} for key, value in args.items()}})
    return repeats


def _awaits(write: Json, reads: list[Json]) -> bool:
    """Whether `write` needs a number, and one of `reads` shows the thing that it would act on."""
    needed = write.get("required", ())
    names = set(filter(_IDENTIFIER.search, needed))
    return any(
        _field(write, name).get("type") in ("number", "integer") for name in needed if name not in names
    ) and any(set() < set(read.get("required", ())) <= names for read in reads)


def _field(schema: Json, name: str) -> dict[str, Json]:
    field = schema.get("properties", {}).get(name)
    return field if isinstance(field, dict) else {}
