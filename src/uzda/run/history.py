"""What the model is sent: the system prompt, and results cut to size."""

from uzda.data import as_text, encode
from uzda.models.base import Message, Prompt, ToolSpec
from uzda.run.terms import Terms
from uzda.types import Args, Json

PAGE = 16_000
READ_RESULT = ToolSpec(
    "read_result",
    "Read on in a result that was too long to show whole.",
    {
        "type": "object",
        "properties": {"handle": {"type": "string"}, "offset": {"type": "integer"}},
        "required": ["handle", "offset"],
    },
)


def system_prompt(terms: Terms) -> str:
    contract = terms.contract
    parts = [contract.role, f"Goal: {contract.goal}", *(layer.instructions for layer in reversed(terms.layers))]
    return "\n\n".join(part.strip() for part in parts if part.strip())


def user_message(text: str, inputs: Json) -> Message:
    return Message("user", f"{text}\n\nInputs: {as_text(inputs)}".strip() if inputs else text or "Begin.")


def fit(prompt: Prompt, handle: str, text: str) -> str:
    """As much of a result as a model is shown at once. If there is more, it gets the means to read on."""
    if len(text) <= PAGE:
        return text
    if READ_RESULT not in prompt.tools:
        prompt.tools += (READ_RESULT,)
    prompt.cache.setdefault("results", {})[handle] = text
    return read_result(prompt, {"handle": handle})


def read_result(prompt: Prompt, args: Args) -> str:
    handle, offset = str(args.get("handle")), args.get("offset", 0)
    text: str | None = prompt.cache["results"].get(handle)
    if text is None or not isinstance(offset, int) or not 0 <= offset < len(text):
        return "Error: give a handle and an offset as a cut result shows them."
    if (end := offset + PAGE) >= len(text):
        return text[offset:]
    more = f'read_result(handle="{handle}", offset={end})'
    return f"{text[offset:end]}\n[Cut at {end} of {len(text)} characters. Go on with {more}.]"


def estimate_tokens(prompt: Prompt) -> int:
    """Three bytes to a token, which is on the high side for English, Russian and JSON."""
    counted, size = prompt.cache.get("size", (0, len(prompt.system.encode())))
    size += sum(len(message.text.encode()) + len(encode(message.calls)) + 10 for message in prompt.messages[counted:])
    prompt.cache["size"] = len(prompt.messages), size
    return int(size + len(encode(prompt.tools))) // 3
