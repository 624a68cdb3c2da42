"""What is worth offering a model that can hold its decoding to a schema."""

from uzda.models.base import Prompt
from uzda.run.run import Run
from uzda.types import Json


async def narrow(run: Run, prompt: Prompt) -> dict[str, Json]:
    return {tool.name: tool.parameters for tool in prompt.tools}
