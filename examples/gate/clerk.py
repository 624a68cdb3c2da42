"""A pydantic-ai agent whose tools come through `uzda gate`, so the contract of examples/refunds holds for it.

pip install "uzda[mcp]" "pydantic-ai-slim[mcp,openai]"
python examples/gate/clerk.py openai:MODEL "Please refund order A-18."

A refund over $50 waits for a manager. Approve it in another terminal: `uzda inbox`, then `uzda approve REQUEST`.
"""

import os
import sys
from pathlib import Path

from fastmcp.client.transports import StdioTransport
from pydantic_ai import Agent
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.models import Model

CONTRACT = Path(__file__).parents[1] / "refunds"


def clerk(model: Model | str, customer: str) -> Agent:
    """The customer is named on the command line, where the model cannot change it."""
    command = ["-m", "uzda", "gate", str(CONTRACT), "--user", customer]
    # An MCP client passes on almost no variables by itself, and the gate needs UZDA_STORE and those of its tools.
    gate = StdioTransport(sys.executable, command, env=dict(os.environ), keep_alive=False)
    tools = MCPToolset(gate, tool_error_behavior="failed")  # a refusal is an answer, and no reason to try again
    return Agent(model, instructions="You are the support agent of a small web shop.", toolsets=[tools])


if __name__ == "__main__":
    print(clerk(sys.argv[1], "c-1").run_sync(sys.argv[2]).output)
