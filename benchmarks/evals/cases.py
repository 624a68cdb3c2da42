"""Scripted cases in Uzda, pydantic-evals (over a Pydantic AI agent) and Inspect, each as a process of its own.

    python benchmarks/evals/cases.py [--cases 1000]

In each case a scripted model calls one tool and answers, and both the call and the answer are checked. The time is
from the start of the process to its end, with the reading of the cases from a file. It is the best of three.
"""

import argparse
import inspect
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml


async def status(order: str) -> str:
    """Where an order is."""
    return f"{order} is on its way."


def write(folder, count):
    orders = [f"A-{i}" for i in range(count)]
    tool = {"python": "desk.py"}
    contract = {"role": "Clerk.", "goal": "Help.", "tools": [tool], "authority": {"status": "analyse"}}
    ours = [
        {
            "say": it,
            "script": [{"status": {"order": it}}, f"{it} is on its way."],
            "expect": {"calls": {"status": {"order": it}}, "output": {"contains": it}},
        }
        for it in orders
    ]
    (folder / "desk.py").write_text(f"from uzda import tool\n@tool(effect='read')\n{inspect.getsource(status)}")
    (folder / "agent.yaml").write_text(yaml.safe_dump(contract))
    (folder / "cases.yaml").write_text(yaml.safe_dump({"cases": ours}))
    (folder / "pydantic.json").write_text(json.dumps({"cases": [{"name": it, "inputs": it} for it in orders]}))
    (folder / "inspect.json").write_text(json.dumps([{"input": it, "target": it} for it in orders]))


def in_pydantic():
    from pydantic_ai import Agent
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel
    from pydantic_evals import Dataset
    from pydantic_evals.evaluators import Evaluator

    async def script(messages, info):
        said = messages[-1].parts[-1].content
        return ModelResponse([ToolCallPart("status", {"order": said}) if len(messages) == 1 else TextPart(said)])

    class Right(Evaluator):
        async def evaluate(self, ctx):
            called = ctx.output.all_messages()[1].parts[0].args
            return called == {"order": ctx.inputs} and ctx.inputs in ctx.output.output

    agent, dataset = Agent(FunctionModel(script), tools=[status]), Dataset[str, object, None].from_file("pydantic.json")
    dataset.add_evaluator(Right())
    report = dataset.evaluate_sync(agent.run, max_concurrency=16, progress=False)
    assert not report.failures and report.averages().assertions == 1


def in_inspect():
    from inspect_ai import Task, eval
    from inspect_ai.dataset import json_dataset
    from inspect_ai.model import ModelOutput, ModelUsage, get_model
    from inspect_ai.scorer import Score, accuracy, scorer
    from inspect_ai.solver import generate, use_tools
    from inspect_ai.tool import ToolDef

    def script(messages, *_):
        said = messages[-1].text
        first = len(messages) == 1
        reply = (
            ModelOutput.for_tool_call("m", "status", {"order": said}) if first else ModelOutput.from_content("m", said)
        )
        reply.usage = ModelUsage()  # or the mock counts tokens
        return reply

    @scorer(metrics=[accuracy()])
    def right():
        async def score(state, target):
            called = state.messages[1].tool_calls[0].arguments
            return Score(value=called == {"order": target.text} and target.text in state.output.completion)

        return score

    tools = use_tools(ToolDef(status, parameters={"order": "Its number."}))
    task = Task(json_dataset("inspect.json"), solver=[tools, generate()], scorer=right())
    (log,) = eval(task, get_model("mockllm/m", custom_outputs=script), display="none", max_connections=16)
    assert log.results.scores[0].metrics["accuracy"].value == 1


def timed(command, folder):
    began = time.perf_counter()
    subprocess.run([sys.executable, *command], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--peer")
    options = parser.parse_args()
    if options.peer:
        sys.exit({"pydantic-evals": in_pydantic, "Inspect": in_inspect}[options.peer]())
    commands = {"Uzda": ["-m", "uzda", "eval", "."]}
    commands |= {it: [Path(__file__).resolve(), "--peer", it] for it in ("pydantic-evals", "Inspect")}
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), options.cases)
        times = {name: min(timed(it, folder) for _ in range(3)) for name, it in commands.items()}
    for name, took in times.items():
        print(f"{name:16}{took:7.2f} s {took / times['Uzda']:6.1f}x")
