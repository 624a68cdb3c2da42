"""How often the right one of 500 tools is in the top five, and what the prompt then costs.

    python benchmarks/toolkits/registry.py --data FOLDER

FOLDER is `bfcl_eval/data` of the package `bfcl-eval` (Berkeley Function Calling Leaderboard, Apache-2.0). Tools are
drawn at random from its single-call cases, one for each name. The query is the user's request as it stands, which is
harder than a model's own keywords, and only the case's own tool counts as right, though many have a near twin.
"""

import argparse
import asyncio
import json
import random
import tempfile
import time
from pathlib import Path

from uzda import Agent, Tool
from uzda.data import encode
from uzda.testing import ScriptedModel, call

TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}


def as_schema(value):
    if not isinstance(value, dict):
        return value
    return {
        key: TYPES.get(it, it) if key == "type" and isinstance(it, str) else as_schema(it) for key, it in value.items()
    }


async def measure(cases: list[dict], store: str) -> str:
    tools = [
        Tool.of_schema(
            "t", it["name"], it["description"], as_schema(it["parameters"]), lambda args: None, effect="read"
        )
        for it in (case["function"][0] for case in cases)
    ]

    def model(prompt):
        return call("find_tools", query=prompt.messages[0].text) if len(prompt.messages) == 1 else "Ok"

    def hire(most: int):
        script = ScriptedModel(model, repeat=True)
        return Agent(
            role="Helper.", goal="Help.", tools=tools, limits={"tools": most}, model=script, store=store
        ), script

    def size(prompt) -> int:
        return len(encode([prompt.system, prompt.tools, [(it.text, it.calls) for it in prompt.messages]]))

    (agent, script), (plain, shown), hits, sent, start = hire(40), hire(10_000), 0, 0, time.perf_counter()
    for case, tool in zip(cases, tools, strict=True):
        await agent.run(case["question"][0][-1]["content"])
        hits += f'{{"name":"{tool.name}"' in script.prompts[-1].messages[-1].text
        sent += sum(map(size, script.prompts[-2:]))
    each = (time.perf_counter() - start) / len(cases)
    await plain.run("Hi")
    share = sent / len(cases) / size(shown.prompts[0])
    return f"{hits / len(cases):.1%} in the top 5; two requests are {share:.1%} of one with all; {each * 1e3:.1f} ms"


def lines(file: Path) -> list[dict]:
    return [json.loads(line) for line in file.read_text().splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--tools", type=int, default=500)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    options = parser.parse_args()
    cases = []
    for name in ("simple_python", "live_simple", "multiple", "live_multiple"):
        file = next(options.data.glob(f"BFCL_v?_{name}.json"))
        answers = {it["id"]: it["ground_truth"][0] for it in lines(options.data / "possible_answer" / file.name)}
        for case in lines(file):
            case["function"] = [it for it in case["function"] if it["name"] in answers.get(case["id"], ())]
            cases += [case] if case["function"] else []
    for seed in options.seeds:
        random.Random(seed).shuffle(cases)
        named = {it["function"][0]["name"].replace(".", "_")[:62]: it for it in cases}
        chosen = list(named.values())[: options.tools]
        with tempfile.TemporaryDirectory() as store:
            print(f"{len(chosen)} tools, seed {seed}: {asyncio.run(measure(chosen, store))}")


if __name__ == "__main__":
    main()
