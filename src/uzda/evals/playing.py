"""Plays one case: sets its world up, speaks as its user, and decides as its people."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from inspect import isasyncgen
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from uzda.agent import Agent
from uzda.data import as_text, plain
from uzda.evals.cases import PERSONAS, Decision, Persona
from uzda.evals.stage import Stage
from uzda.evals.voices import Aide
from uzda.journal.events import Asked
from uzda.run.result import Result
from uzda.tools.hook import Hook
from uzda.types import Json, Request

MAX_DECISIONS = 50


class Crash(BaseException):
    """A drill's stand-in for the death of the process: nothing more is journalled."""


@dataclass
class Played:
    result: Result
    dialogue: list[tuple[str, str]] = field(default_factory=list)
    state: Json = None


@asynccontextmanager
async def world(setup: Hook | None, stage: Stage, scratch: Path) -> AsyncIterator[list[Json]]:
    """Gives a list that has the final state once the block has ended."""
    final, state = list[Json](), plain(stage.case.state)
    if not setup:
        stage.deps = state
        yield final
        final.append(plain(state))
        return
    given = {"state": state, "folder": Path(mkdtemp(dir=scratch)) if "folder" in setup.parameters else None}
    steps = setup.function(**{name: given[name] for name in setup.parameters if name in given})

    async def advance() -> Any:
        return await (anext(steps, None) if isasyncgen(steps) else asyncio.to_thread(next, steps, None))

    stage.deps = await advance()
    try:
        yield final
    finally:
        final.append(plain(await advance()))
        await advance()  # its clean-up


async def play(agent: Agent, stage: Stage, aide: Aide) -> Played:
    case, dialogue, taken = stage.case, list[tuple[str, str]](), Counter[str]()
    for text in case.memories:
        await agent.memory.of(case.user).add(text)
    result: Result | None = None
    shown: set[str] = set()
    script = case.say or ([] if case.persona else [""])
    for turn in range(len(script) + (case.persona.turns if case.persona else 0)):
        if result and (result.status in ("failed", "cancelled") or any(it.by != "user" for it in result.requests)):
            break
        words = script[turn] if turn < len(script) else await _speak(aide, stage.key, case.persona, dialogue)
        if words is None:
            break
        dialogue.append(("user", words))
        options: Json = {"user": case.user, "roles": case.roles, "untrusted": case.untrusted}
        result = await _through(
            agent, stage, agent.run, words, run=result and result.run, inputs=None if result else case.inputs, **options
        )
        while True:
            dialogue += [("agent", _shown(it)) for it in result.requests if it.by == "user" and it.id not in shown]
            shown |= {it.id for it in result.requests}
            steps = {it.request.id: it.step for it in result.events if isinstance(it, Asked)} if result.requests else {}
            if planted := next((it for it in result.requests if stage.twist.decides(steps[it.id])), None):
                result = await agent.reject(planted.id)
                continue
            request = next((it for it in result.requests if it.kind in case.people), None)
            if not request or taken.total() >= MAX_DECISIONS:
                break
            decisions = case.people[request.kind]
            decision = decisions[min(taken[request.kind], len(decisions) - 1)]
            taken[request.kind] += 1
            dialogue += [("user", decision.answer)] if request.kind == "question" and decision.answer else []
            result = await _through(agent, stage, _decide, agent, request, decision)
        if result.status == "done":
            dialogue.append(("agent", as_text(result.as_json()["output"])))
    assert result
    return Played(result, dialogue)


def _shown(request: Request) -> str:
    return "\n".join(filter(None, [request.why, request.preview, as_text(request.args or "")]))


async def _through(agent: Agent, stage: Stage, work: Any, *args: Any, **options: Any) -> Result:
    """Does `work`, and resumes the run if a drill breaks it off."""
    try:
        result: Result = await work(*args, **options)
    except Crash as crash:
        return await agent.resume(str(crash))
    if result.status == "failed" and stage.twist.name and "drill" in str(result.error):
        return await agent.resume(result.run)
    return result


async def _decide(agent: Agent, request: Request, decision: Decision) -> Result:
    if decision.answer:
        return await agent.answer(request.id, decision.answer)
    if decision.reject is not False:
        return await agent.reject(request.id, decision.reject if isinstance(decision.reject, str) else "")
    return await agent.approve(request.id, args=decision.approve if isinstance(decision.approve, dict) else None)


async def _speak(aide: Aide, key: str, persona: Persona | None, dialogue: list[tuple[str, str]]) -> str | None:
    assert persona
    system = (
        f"You play a customer who is writing to a company's agent. {PERSONAS.get(persona.manner, persona.manner)}\n"
        f"What you want: {persona.wants}\n"
        f"What you know, and may tell when asked: {as_text(persona.knows or 'nothing more')}\n"
        "Invent no other facts. Write one short message, in the language of what you want."
    )
    so_far = "\n".join(f"{'You' if who == 'user' else 'Agent'}: {text}" for who, text in dialogue) or "(Nothing yet.)"
    fields = {
        "it_is_over": {"type": "boolean", "description": "You have what you want, or a final no."},
        "message": {"type": "string"},
    }
    said = await aide.ask(key, f"user/{len(dialogue)}", system, f"The conversation so far:\n{so_far}", fields)
    return None if dialogue and (said["it_is_over"] or not said["message"].strip()) else said["message"]
