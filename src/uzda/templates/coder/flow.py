"""From an issue to a pull request. The model picks a file, writes and reviews; the contract says what is enough."""

import re
from typing import Any

from pydantic import BaseModel, Field

from uzda import StepError, Steps

TRIES = 2


class Review(BaseModel):
    opinion: str = Field(max_length=300)
    confidence: int = Field(ge=0, le=100)


async def fix(steps: Steps) -> str:
    text = steps.text
    while len(numbers := re.findall(r"\d+", text)) != 1:
        text = await steps.ask("Which issue? Give one number.")
    issue = await steps.call("read_issue", number=int(numbers[0]))

    advice = ""
    while True:
        try:
            push = await solve(steps, issue, advice)
            break
        except StepError as error:
            advice = await steps.hand_over(f"Issue {issue['number']}: {error}\nAnswer with advice, and I will retry.")

    pushed = await steps.call("push_branch", **push)
    opened = await steps.call("open_pull_request", branch=push["branch"])
    return f"{pushed} {opened}"


async def solve(steps: Steps, issue: dict[str, Any], advice: str) -> dict[str, Any]:
    """Gives the arguments of a `push_branch` that the contract would put to a maintainer."""
    told = {"issue": f"{issue['title']}\n{issue['body']}"} | ({"advice": advice} if advice else {})
    found = await steps.call("locate", text=" ".join(told.values()))
    choice = await steps.think(
        "Which file has the bug?", data=told | found["files"], output={"path": [*found["files"]]}, alone=True
    )
    base, path, number = found["base"], choice["path"], issue["number"]
    source = await steps.call("show", commit=base, path=path)

    for _ in range(TRIES):
        patched = await write(
            steps, "The code has the bug that the issue describes. Correct it.", {"code": source} | told
        )
        test = await write(
            steps,
            f"Write a unittest.TestCase with one test, of the example in the issue. Import what it tests from {path}.",
            {"an existing test": found["example"]} | told,
        )
        commit = await steps.call(
            "commit",
            base=base,
            files={path: patched, f"tests/test_issue_{number}.py": test},
            message=f"Fix: {issue['title']}\n\nCloses #{number}.",
        )
        checked = await steps.call("check", commit=commit)
        push = {"commit": commit, "branch": f"fix/{number}-{commit[:7]}"}
        # Only a change that would pass with full confidence is worth a review.
        if not (fault := await objection(steps, push | {"confidence": 100})):
            break
        told["why the last try failed"] = fault
    else:
        raise StepError(f"Commit {commit[:7]} is not good enough. {fault}")

    review = await steps.think(
        "Does this change fix the issue? Give your opinion, and your confidence in the change from 0 to 100.",
        data={"issue": told["issue"], "change": checked["diff"]},
        output=Review,
        using="reviewer",
        alone=True,
    )
    push["confidence"] = review.confidence
    if fault := await objection(steps, push):
        raise StepError(f"Commit {commit[:7]} passes its tests. {fault} {review.opinion}")
    return push


async def write(steps: Steps, task: str, data: dict[str, str]) -> str:
    reply: str = await steps.think(f"{task} Reply with all of the new code, in one block.", data=data, alone=True)
    block = re.search(r"^(```+)\w*\n(.*?)^\1$", reply, re.DOTALL | re.MULTILINE)
    return (block[2] if block else reply).strip() + "\n"


async def objection(steps: Steps, push: dict[str, Any]) -> str:
    verdict = await steps.foresee("push_branch", push)
    return str(verdict["why"]) if verdict["level"] == "deny" else ""
