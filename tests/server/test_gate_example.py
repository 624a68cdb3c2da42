"""examples/gate, on pydantic-ai's own scripted model."""

import asyncio
import runpy
from pathlib import Path

import pytest
from support import eventually, uzda

pytest.importorskip("pydantic_ai.mcp")
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

EXAMPLE = Path(__file__).parents[2] / "examples/gate/clerk.py"


async def test_a_pydantic_ai_agent_gets_the_rules_the_approvals_and_the_journal(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_DB", str(tmp_path / "shop.db"))
    refunds, told = [("B-41", 79), ("A-17", 24.9), ("A-18", 189)], []

    def script(messages, info):
        assert [it.name for it in info.function_tools] == ["get_order", "refund"]
        told.extend(it.content for it in messages[-1].parts if it.part_kind == "tool-return")
        if not refunds:
            return ModelResponse([TextPart("Done.")])
        order, amount = refunds.pop(0)
        return ModelResponse([ToolCallPart("refund", {"order_id": order, "amount": amount})])

    def manage():
        [request] = eventually(lambda: len(told) == 2 and uzda("inbox", "--json").json)
        return uzda("approve", request["id"], "--as", "m-7", "--role", "manager", "--json").json

    clerk = runpy.run_path(str(EXAMPLE))["clerk"](FunctionModel(script), "c-1")
    result, approved = await asyncio.gather(clerk.run("Refund all."), asyncio.to_thread(manage))
    assert result.output == "Done."
    assert told == [
        "Refused: Not this customer's order.",
        "I have refunded $24.90 for order A-17.",
        "I have refunded $189.00 for order A-18.",
    ]
    journal = uzda("show", approved["run"], "--json").json["events"]
    assert [it["outcome"] for it in journal if it["kind"] == "settled"] == ["refused", "done", "done"]
