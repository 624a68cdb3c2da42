"""A run in an eval. The loop, the gate and the journal are the real ones; only replies and effects are stood in for."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from uzda.agent import Agent
from uzda.binding.cast import Cast
from uzda.contract.model import Models
from uzda.data import identity, plain
from uzda.evals.cases import Case, Stub
from uzda.evals.voices import Tape
from uzda.journal.journal import Journal
from uzda.models.base import Model, Prompt
from uzda.models.scripted import ScriptedModel
from uzda.run.run import Run
from uzda.run.terms import Terms
from uzda.tools.hook import Hook
from uzda.tools.threads import Attempt
from uzda.tools.tool import Tool
from uzda.types import Args, Json, ModelError, Reply, ToolCall, ToolError

OnEnd = Callable[[], None] | None
_SILENT = ScriptedModel()


def has(whole: Json, part: Json) -> bool:
    """A mapping need not name every key, but an empty one means that there are none."""
    if isinstance(whole, dict) and isinstance(part, dict) and part:
        return all(has(whole.get(key), it) for key, it in part.items())
    if isinstance(whole, list) and isinstance(part, list):
        return len(whole) == len(part) and all(map(has, whole, part))
    return identity(whole) == identity(part)


class Twist:
    """One way in which a trial departs from its case: a fault, or a change to the context."""

    name = ""

    def prompt(self, prompt: Prompt) -> Prompt:
        return prompt

    def decides(self, step: str) -> bool:
        """Whether the call at `step` is its own, which the case's people would not approve."""
        return False

    def reply(self, run: "StagedRun", step: str, prompt: Prompt) -> Reply | None:
        return None

    def call(
        self, run: "StagedRun", step: str, tool: Tool[Any, Any], usual: Callable[[], Attempt], on_end: OnEnd
    ) -> Attempt:
        return usual()


class Effect(NamedTuple):
    """A write that ran, or was stood in for."""

    tool: str
    args: Args
    key: str
    turn: int
    critical: bool


@dataclass
class Stage:
    """What one trial of a case is played on."""

    case: Case
    key: str
    real: list[str]
    tape: Tape
    twist: Twist
    scripted: bool
    deps: Any = None
    effects: list[Effect] = field(default_factory=list)
    cache: dict[str, Any] = field(default_factory=dict)
    _lines: dict[str, int] = field(default_factory=dict)
    _used: set[int] = field(default_factory=set)

    def line(self, step: str) -> Reply:
        script = self.case.script or []
        number = self._lines.setdefault(step, len(self._lines))
        if number >= len(script) and not (self.twist.name and script):  # a drill may send it off its script
            raise ModelError(f"The script has {len(script)} lines, and one more was asked for.")
        if isinstance(line := script[min(number, len(script) - 1)], str):
            return Reply(line)
        return Reply(calls=tuple(ToolCall(f"call_{number}_{i}", it.tool, plain(it.args)) for i, it in enumerate(line)))

    def stub(self, tool: str, args: Args) -> Stub | None:
        for stub in self.case.tools.get(tool, ()):
            if id(stub) not in self._used and (not stub.args or has(args, stub.args)):
                self._used |= {id(stub)} if stub.once else set()
                return stub
        return Stub(error=f"The case has no stub of {tool} for these arguments.") if tool in self.case.tools else None


def stubbed(stub: Stub, on_end: OnEnd) -> Attempt:
    async def give() -> Json:
        if stub.error:
            raise ToolError(stub.error)
        return stub.returns

    return Attempt(give, {}, on_end)


class StagedRun(Run):
    stage: Stage

    @property
    def cacher(self) -> Stage:
        return self.stage

    async def ask_model(self, step: str, prompt: Prompt, using: Models, quiet: bool) -> Reply:
        stage, live = self.stage, super().ask_model
        if reply := stage.twist.reply(self, step, prompt):
            return reply
        if stage.scripted:
            return stage.line(step)
        sent = stage.twist.prompt(prompt)
        heard = stage.case.model_dump(include={"say", "inputs", "memories", "people"})
        asked = sent.system, [it for it in sent.tools if it.name != "read_result"], heard
        return await stage.tape.reply(stage.key, step, asked, partial(live, step, sent, using, quiet))

    async def sleep(self, until: float) -> None:
        """No time passes in an eval."""

    def start(self, step: str, hook: Hook, values: dict[str, Any], on_end: OnEnd = None) -> Attempt:
        stage, really = self.stage, partial(super().start, step, hook, values, on_end)
        state, tools = self.ledger.calls.get(step), self.terms.tools
        owners = [tools[state.tool]] if state and state.tool in tools else tools.values()
        tool = next((it for it in owners if hook in (it.hook, it.verifier, it.previewer)), None)
        if not tool or (hook.delegates and tool.name not in stage.case.tools):
            return really()
        real = tool.name not in stage.case.tools and (tool.reads or tool.duty is not None or tool.name in stage.real)
        key = self.journal.key(step)
        if hook is not tool.hook:
            if real and not stage.twist.decides(step):
                return really()
            made = any(it.key == key for it in stage.effects)
            return stubbed(Stub(returns=made if hook is tool.verifier else ""), on_end)
        looked_up = values.get("args", values) if "args" in hook.parameters else values
        args = (state.args or {}) if state else plain(looked_up)

        def usual() -> Attempt:
            stub = None if real else stage.stub(tool.name, args) or Stub()
            if not tool.reads and not (tool.duty and real) and not (stub and stub.error):
                stage.effects.append(Effect(tool.name, args, key, self.turn, tool.facts.effect == "critical"))
            return stubbed(stub, on_end) if stub else really()

        return stage.twist.call(self, step, tool, usual, on_end) if state else usual()


@dataclass
class _StagedCast(Cast):
    stage: Stage | None = None

    def deps(self, agent: str) -> Any:
        return self.stage and self.stage.deps

    def model(self, agent: str, using: Models, priced: bool) -> Model:
        offline = self.stage and (self.stage.scripted or self.stage.tape.playing)
        return _SILENT if offline else super().model(agent, using, priced)


class StagedAgent(Agent):
    stage: Stage

    @classmethod
    def of(cls, agent: Agent, stage: Stage) -> "StagedAgent":
        vars(it := cls.__new__(cls)).update(vars(agent), stage=stage)
        return it

    def _cast(self, begun_with: str | None) -> Cast:
        return _StagedCast(self.binding, begun_with, self.stage)

    def _run_of(self, journal: Journal, terms: Terms) -> Run:
        (run := StagedRun(journal, terms, self._cast(journal.ledger.started.model))).stage = self.stage
        return run
