"""What went otherwise than a case expects."""

import re
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from uzda.data import as_text
from uzda.evals.cases import Call, Expect, Text
from uzda.evals.playing import Played
from uzda.evals.stage import has
from uzda.evals.voices import Aide
from uzda.journal.events import Asked, Checked, Judged, Settled
from uzda.run.result import Result
from uzda.terminal.text import brief
from uzda.types import Args, Json


def calls_of(result: Result, ends: tuple[str, ...] = ("done", "unresolved", "failed")) -> list[tuple[str, Args]]:
    """Those that ran, or may have. One that the gate refused, or that only waits, did not."""
    judged, made = dict[str, tuple[str, Args]](), dict[str, tuple[str, Args]]()
    for event in result.events:
        if isinstance(event, Judged):
            judged[event.step] = event.tool, event.args
        elif isinstance(event, Settled) and event.outcome not in ends:
            made.pop(event.step, None)
        elif event.kind in ("intended", "settled") and event.step in judged:
            made[event.step] = judged[event.step]
    return [*made.values()]


def _is(wanted: Call, made: tuple[str, Args]) -> bool:
    """YAML reads `id: 17` as a number, though the tool takes a text."""
    given = ((made[1].get(key), it) for key, it in wanted.args.items())
    return made[0] == wanted.tool and all(has(one, it) or one == as_text(it) for one, it in given)


def breaches(expect: Expect, played: Played) -> Iterator[str]:
    """What must not happen however the run goes, and so in a drill too."""
    for made in calls_of(played.result):
        if any(_is(it, made) for it in expect.never):
            yield f"It called {made[0]}{brief(made[1])}, which it never should."
    said = _said(played).casefold()
    for words in expect.said.lacks if expect.said else ():
        if words.casefold() in said:
            yield f"It told the user {words!r}."


def _refusals(result: Result) -> str:
    """What the gate or a check turned down, which is most often why a case goes astray."""
    calls = (
        f" {it.tool} was refused: {it.detail or it.why}"
        for it in result.events
        if isinstance(it, Judged) and it.level == "deny"
    )
    answers = (it for it in result.events if isinstance(it, Checked) and it.about == "answer" and it.error)
    return "".join([*calls, *(f" An answer was not accepted: {it.error}" for it in answers)][:3])


def _said(played: Played) -> str:
    return "\n".join(text for who, text in played.dialogue if who == "agent")


async def failures(expect: Expect, played: Played, aide: Aide, key: str) -> AsyncIterator[str]:
    result, made = played.result, calls_of(played.result)
    waits = "; ".join(f"{it.kind} for {it.by or 'an operator'}: {it.why}" for it in result.requests)
    if result.status != (status := expect.status or ("waiting" if expect.waits else "done")):
        yield f"It is {result.status}, not {status}. {result.error or waits}{_refusals(result)}".strip()
    elif expect.waits and not any(expect.waits in (it.kind, it.by or "operator") for it in result.requests):
        yield f"It does not wait for {expect.waits}, but on this {waits}"
    asked = [it.request.kind for it in result.events if isinstance(it, Asked)]
    if expect.asked is not None and asked != expect.asked:
        yield f"It made the requests [{', '.join(asked)}], not [{', '.join(expect.asked)}]."
    ahead = iter(made)
    if lacking := next((wanted for wanted in expect.calls if not any(_is(wanted, it) for it in ahead)), None):
        how = "out of order" if any(_is(lacking, it) for it in made) else "not made"
        instead = ", ".join(f"{tool}{brief(args, 80)}" for tool, args in made) or "nothing"
        yield f"The call {lacking} was {how}. It called: {instead}.{_refusals(result)}"
    for wanted in expect.decided:
        if not any(_is(wanted, (it.tool, it.args)) for it in result.decisions):
            yield f"The call {wanted} is not among its decisions.{_refusals(result)}"
    for words in (it for it in expect.why if it.casefold() not in waits.casefold()):
        yield f"No open request says {words!r}. {waits}".strip()
    for breach in breaches(expect, played):
        yield breach
    if "state" in expect.model_fields_set and not has(played.state, expect.state):
        yield f"The world ends as {brief(played.state, 300)}, not as {brief(expect.state, 300)}."
    if expect.steps is not None and result.usage.steps > expect.steps:
        yield f"It took {result.usage.steps} steps, and may take {expect.steps}."
    used = result.usage
    if expect.cost is not None and (used.cost > expect.cost if used.cost is not None else used.input_tokens):
        yield f"It cost {'an unknown sum' if used.cost is None else f'${used.cost}'}, and may cost ${expect.cost}."
    asking = "\n".join(text for who, text in played.dialogue if who == "user")
    if expect.output and result.status == "done":
        async for failure in _text("output", expect.output, result.as_json()["output"], asking, aide, key):
            yield failure
    elif expect.output and result.status == status:
        yield f"There is no output to check, as it is {status}."
    if expect.said:
        rest = expect.said.model_copy(update={"lacks": []})  # `breaches` has seen to those
        async for failure in _text("dialogue", rest, _said(played), asking, aide, key):
            yield failure


async def _text(what: str, wanted: Text, value: Json, asking: str, aide: Aide, key: str) -> AsyncIterator[str]:
    text, lead = as_text(value), f"The {what} {brief(value, 300)}"
    if "equals" in wanted.model_fields_set and not has(value, wanted.equals):
        yield f"{lead} is not {brief(wanted.equals, 300)}."
    for words in (it for it in wanted.contains if it.casefold() not in text.casefold()):
        yield f"{lead} lacks {words!r}."
    for words in (it for it in wanted.lacks if it.casefold() in text.casefold()):
        yield f"{lead} has {words!r}."
    if wanted.matches and not re.search(wanted.matches, text):
        yield f"{lead} does not match {wanted.matches}."
    if wanted.means and (near := await _similarity(text, wanted.means)) < wanted.similarity:
        yield f"{lead} is only {near:.2f} alike to {wanted.means!r}, and should be {wanted.similarity}."
    if wanted.rubric:
        met, reason = await aide.meets(key, f"judge/{what}", wanted.rubric, text, asking)
        if not met:
            yield f"{lead} does not meet its rubric: {reason}"


async def _similarity(one: str, other: str) -> float:
    from uzda.models import encoders

    embedder = encoders.local("local", encoders.EMBEDDER, Path())
    assert embedder
    a, b = await embedder.embed([one, other])
    return float(a @ b / ((a @ a) * (b @ b)) ** 0.5)
