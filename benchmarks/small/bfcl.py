"""The embedded model on single calls from the Berkeley Function Calling Leaderboard, against the plain loop.

    pip download --no-deps bfcl-eval==2026.3.23
    python benchmarks/small/bfcl.py --data bfcl_eval-2026.3.23-py3-none-any.whl [--set dev] [--only uzda]

The questions and answers are the work of the Gorilla project at UC Berkeley (Apache 2.0), and are read from its
wheel. A seeded sample takes 20 test and 4 dev cases from each of `simple_python` and `multiple`. An agent gets one
reply, with every tool at the level `decide`, and must record exactly one call that is among the possible answers.
The checker is ours, so the score is not comparable with the leaderboard's. Tune on `dev` only.
"""

import argparse
import asyncio
import random
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from inspect import Parameter, Signature
from zipfile import ZipFile

from plain import models

from uzda import Agent, tool
from uzda.data import as_text, decode
from uzda.types import Json

SETS = {"test": slice(0, 20), "dev": slice(20, 24)}
TYPES = {"dict": "object", "float": "number", "tuple": "array"}


def sample(wheel: str, part: str) -> Iterator[tuple[Json, Json]]:
    with ZipFile(wheel) as files:
        for category in ("simple_python", "multiple"):
            cases, answers = (
                [decode(line) for line in files.read(f"bfcl_eval/data/{folder}BFCL_v4_{category}.json").splitlines()]
                for folder in ("", "possible_answer/")
            )
            truths = {answer["id"]: answer["ground_truth"][0] for answer in answers}
            yield from ((case, truths[case["id"]]) for case in random.Random(0).sample(cases, 24)[SETS[part]])


def json_schema(schema: Json) -> Json:
    """The data names its types as Python does."""
    result = {key: value for key, value in schema.items() if key != "optional" and (key, value) != ("type", "any")}
    if "type" in result:
        result["type"] = TYPES.get(result["type"], result["type"])
    if "items" in result:
        result["items"] = json_schema(result["items"])
    if "properties" in result:
        result["properties"] = {name: json_schema(it) for name, it in result["properties"].items()}
    return result


def as_tool(spec: Json):
    def function(**args):
        raise AssertionError("A call at the level `decide` never runs.")

    schema = json_schema(spec["parameters"])
    defaults = {name: Parameter.empty if name in schema.get("required", ()) else None for name in schema["properties"]}
    function.__signature__ = Signature([Parameter(k, Parameter.KEYWORD_ONLY, default=v) for k, v in defaults.items()])
    function.__doc__ = spec["description"]
    made = tool(function, name=spec["name"].replace(".", "_"))
    made.arguments.schema = schema
    return made


def fits(args: Json, allowed: Json) -> bool:
    """`allowed` lists the right values of each argument. An empty text among them means that it may be left out."""
    given = {name: value for name, value in args.items() if value is not None}
    return given.keys() <= allowed.keys() and all(
        any(same(given.get(name, ""), option) for option in options) for name, options in allowed.items()
    )


def same(value: Json, option: Json) -> bool:
    if isinstance(value, dict) and isinstance(option, dict):
        return fits(value, option)
    if isinstance(value, list) and isinstance(option, list):
        return len(value) == len(option) and all(map(same, value, option))
    if isinstance(value, str) and isinstance(option, str):  # the leaderboard, too, ignores case and punctuation
        return re.sub(r"[ ,./_*^-]", "", value.lower()) == re.sub(r"[ ,./_*^-]", "", option.lower())
    return value == option and isinstance(value, bool) == isinstance(option, bool)


async def main(cases: list[tuple[Json, Json]], only: str | None, store: str) -> None:
    right = Counter[str]()
    for case, truth in cases:
        ((wanted, allowed),) = truth.items()
        for name, model in models(only).items():
            agent = Agent(
                role="An assistant.",
                goal="Do what the user asks.",
                tools=[as_tool(spec) for spec in case["function"]],
                authority={"*": "decide"},
                limits={"steps": 1},
                model=model,
                store=store,
            )
            result = await agent.run(case["question"][0][-1]["content"])
            calls = [(it.tool, it.args) for it in result.decisions]
            ok = len(calls) == 1 and calls[0][0] == wanted.replace(".", "_") and fits(calls[0][1], allowed)
            right[name] += ok
            print(
                f"{'ok  ' if ok else 'MISS'} {name:5} {case['id']:18}", as_text(calls or repr(result))[:200], flush=True
            )
    for name, count in right.items():
        print(f"{name}: {count} of {len(cases)} calls right.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", required=True, help="the wheel of bfcl-eval")
    parser.add_argument("--set", choices=list(SETS), default="test")
    parser.add_argument("--only", choices=["plain", "uzda"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(list(sample(options.data, options.set)), options.only, scratch))
