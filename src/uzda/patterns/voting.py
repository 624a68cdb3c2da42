"""Deciding by several opinions: a vote, and a debate before a judge."""

from collections import Counter
from string import ascii_uppercase
from typing import Any

from uzda.contract.patterns import Debate, Vote
from uzda.data import as_text, identity, plain
from uzda.patterns.built_in import advised
from uzda.patterns.steps import Steps
from uzda.types import ContractError, Json, StepError


async def vote(steps: Steps, task: str, *, output: Any = None, **settings: Any) -> Any:
    """The answer with the most weight. A tie, or too little agreement, goes to a person."""
    how = Vote.of(settings)

    async def ballot(steps: Steps, number: int) -> Any:
        who = how.voters[number][0]
        again = [it for it, _ in how.voters[:number]].count(who)
        return await steps.think(task, output=output, using=who, sample=again, name="ballot")

    ballots = await steps.map(ballot, range(len(how.voters)), keep_errors=True)
    weights: Counter[str] = Counter()
    answers: dict[str, Any] = {}
    for answer, (_, weight) in zip(ballots, how.voters, strict=True):
        if not isinstance(answer, StepError):  # it still counts against the others' share
            answers.setdefault(key := _gist(plain(answer), how.field), answer)
            weights[key] += weight  # type: ignore[assignment]
    if not (ranked := weights.most_common()):
        raise StepError(f"No voter gave an answer. {ballots[0]}")
    share = ranked[0][1] / sum(weight for _, weight in how.voters)
    await steps.note(f"Votes: {', '.join(str(weight) for _, weight in ranked)}. Confidence: {share:.0%}.")
    tied = len(ranked) > 1 and ranked[0][1] == ranked[1][1]
    if share >= how.confidence and not tied:
        return answers[ranked[0][0]]
    why = "The vote is tied." if tied else f"Only {share:.0%} of the votes agree."
    return await refer(steps, f"{why} The task: {task[:1000]}", [answers[key] for key, _ in ranked], output)


def _gist(answer: Json, field: str | None = None) -> str:
    """Letter case, spacing and a full stop make no other answer."""
    if field and not (isinstance(answer, dict) and field in answer):
        raise ContractError(f"The vote is on '{field}', which is no field of its `output`.")
    if isinstance(answer := answer[field] if field else answer, dict):
        return identity({key: _gist(it) for key, it in answer.items()})
    return identity(" ".join(answer.casefold().split()).rstrip(".!") if isinstance(answer, str) else answer)


async def refer(steps: Steps, why: str, options: list[Any], output: Any) -> Any:
    """Lets an operator take one of `options`, or give another answer."""
    taken = {as_text(plain(it)).strip(" .)").upper().translate(_LOOK_ALIKES) for it in options}
    lettered = dict(zip((it for it in ascii_uppercase if it not in taken), options, strict=False))
    listed = "".join(f"\n{letter}: {as_text(plain(it))}" for letter, it in lettered.items())
    ways = f"Approve to take {(first := next(iter(lettered)))}, or answer with another letter or in your own words."
    words = (await steps.hand_over(f"{why}{listed}\n{ways}", name="refer")).strip()
    if (letter := words.upper().translate(_LOOK_ALIKES).rstrip(".)") or first) in lettered:
        return lettered[letter]
    if output is None or output is str:
        return words
    return await steps.think(f"{advised(words)}\nGive their answer.", output=output, data=lettered, name="word")


_LOOK_ALIKES = str.maketrans("АВСЕ", "ABCE")


async def debate(steps: Steps, task: str, *, output: Any = None, **settings: Any) -> Any:
    """Each side speaks once a round, having heard the rounds before. Then the judge answers."""
    how, said = Debate.of(settings), dict[str, str]()

    async def speak(steps: Steps, side: str) -> Any:
        prompt = f"The question: {task}\nYour side: {side}\nArgue for it briefly, and answer the other sides' points."
        return await steps.think(prompt, data=said, using=how.sides[side], name="argue")

    for number in range(1, how.rounds + 1):
        speeches = await steps.map(speak, how.sides)
        said |= {f"Round {number}, {side}": speech for side, speech in zip(how.sides, speeches, strict=True)}
    prompt = f"You are the judge. Weigh the arguments by their evidence, and answer the question: {task}"
    return await steps.think(prompt, output=output, data=said, using=how.judge, name="judge")
