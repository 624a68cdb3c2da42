"""What the model is sent: the system prompt, and results cut to size."""

from uzda.data import as_text, encode
from uzda.journal.ledger import Ledger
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


def page(text: str, handle: str, offset: int = 0) -> str:
    end = offset + PAGE
    if end >= len(text):
        return text[offset:]
    more = f'read_result(handle="{handle}", offset={end})'
    return f"{text[offset:end]}\n[Cut at {end} of {len(text)} characters. Go on with {more}.]"


def read_result(ledger: Ledger, args: Args) -> str:
    handle, offset = str(args.get("handle")), args.get("offset", 0)
    settled = ledger.calls[handle].settled if handle in ledger.calls else None
    if not settled or not isinstance(offset, int) or offset < 0:
        return "Error: give a handle and an offset as a cut result shows them."
    return page(settled.note or as_text(settled.result), handle, offset) or "There is nothing more."


def estimate_tokens(prompt: Prompt) -> int:
    """Three bytes to a token, which is on the high side for English, Russian and JSON."""
    counted, size = prompt.cache.get("size", (0, len(prompt.system.encode())))
    size += sum(len(message.text.encode()) + len(encode(message.calls)) + 10 for message in prompt.messages[counted:])
    prompt.cache["size"] = len(prompt.messages), size
    return int(size + len(encode(prompt.tools))) // 3
