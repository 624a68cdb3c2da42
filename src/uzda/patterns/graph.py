"""The graph of skills: the contract lays the path, and the model works only where a node asks it to."""

from collections import Counter
from collections.abc import Collection, Mapping
from itertools import count

from uzda.contract.conditions import Expr
from uzda.contract.schema import Node
from uzda.contract.shapes import Shape
from uzda.data import as_text, clean, plain
from uzda.journal.events import Checked
from uzda.models.base import Message
from uzda.patterns.built_in import advised
from uzda.patterns.checks import check_answer, enforce_handover
from uzda.patterns.loop import Task, loop
from uzda.patterns.room import new_history
from uzda.run import gate
from uzda.run.context import Context
from uzda.run.run import Failure, Halt, Run
from uzda.tools.hook import Hook
from uzda.types import Json, ToolError

PYTHON_NAMES = ("state", "inputs", "user", "text", "deps")
PYTHON_TIMEOUT = 60


async def walk(run: Run, at: str, graph: Mapping[str, Node], functions: Mapping[str, Hook]) -> Json:
    state = run.names["state"] = {}
    visits: Counter[str] = Counter()
    name = next(iter(graph))
    for number in count(1):
        node, step = graph[name], f"{at}/{number}.{name}"
        visits[name] += 1
        if visits[name] > run.terms.limits.visits:
            raise Halt("stopped", f"The limit on visits was reached at the node '{name}'.")
        if (advice := await enforce_handover(run, step)) is not None:
            run.dialogue.append(Message("user", advised(advice)))
        try:
            state[name] = await _visit(run, step, node, functions)
        except Failure as failure:
            state[name] = {"error": str(failure)}
            if not node.on_error:
                return await _hand_over(run, step, f"The node '{name}' did not succeed. {failure}")
            name = node.on_error
            continue
        if node.ask:  # the user has spoken, and limits hold per message
            visits.clear()
        try:
            if not node.next and not node.choose:
                return state[name] if node.model or node.agent else await _conclude(run, step, state[name])
            name = await _following(run, step, node)
        except Failure as failure:  # not for `on_error`, which would take the node's work for undone
            return await _hand_over(run, step, f"The node '{name}' did its work, and then: {failure}")


async def _visit(run: Run, step: str, node: Node, functions: Mapping[str, Hook]) -> Json:
    if instruction := node.model or node.agent:
        final = not node.next and not node.choose
        tools = None if node.model else run.terms.offered if node.tools is None else node.tools
        output = node.output or (run.terms.contract.output if final else None)
        return await _instruct(
            run, step, instruction, Task(tools, output, final, bool(node.on_error), node.using), node.sees
        )
    if node.tool:
        args = await _work_out(run, f"{step}/args", "args", node.args) if node.args else {}
        settled = await gate.call(run, f"{step}/call", node.tool, args)
        if settled.outcome not in ("done", "decided"):
            raise Failure(settled.note)
        return settled.result
    if node.python:
        return await _compute(run, step, functions.get(node.python))
    if node.handover:
        return run.hand_over(f"{step}/person", await _work_out(run, f"{step}/why", "why", node.handover))
    if node.ask:
        if (answer := run.ask_user(f"{step}/user", await _work_out(run, f"{step}/ask", "ask", node.ask))) is None:
            raise Failure("The user did not answer.")
        return answer.text
    assert node.say
    text = await _work_out(run, f"{step}/say", "say", node.say)
    if node.next or node.choose:
        run.dialogue.append(Message("assistant", text))
    return text


async def _instruct(run: Run, step: str, instruction: str, task: Task, sees: Collection[str] | None = None) -> Json:
    """The model sees the dialogue, then the results so far, then what to do. The first part is a stable prefix."""
    history = new_history(run, task.using)
    for message in run.dialogue if run.turn == len(run.ledger.said) else ():  # an earlier turn sends nothing
        (history.hear if message.role == "user" else history.add)(message)
    shown = {name: result for name, result in run.names["state"].items() if sees is None or name in sees}
    facts = "".join(f"{name}: {history.fit(name, as_text(result))}\n" for name, result in shown.items())
    brief = f"Results of the steps so far:\n{facts}\n{instruction}" if facts else instruction
    history.hear(Message("user", brief))
    return await loop(run, step, history, task)


async def _work_out(run: Run, step: str, about: Json, source: Expr | dict[str, Expr]) -> Json:
    def work(context: Context) -> Checked:
        try:
            if isinstance(source, dict):
                return Checked(about, {name: context.quote(expr) for name, expr in source.items()})
            return Checked(about, context.quote(source))
        except Exception as error:
            return Checked(about, error="One of its expressions could not be worked out.", detail=str(error))
        finally:
            if about == "why":  # it goes to a person, not into the run
                context.marks = None

    return _value(await run.check(step, work))


def _value(checked: Checked) -> Json:
    if checked.error is not None:
        raise Failure(checked.error)
    return checked.value


async def _compute(run: Run, step: str, function: Hook | None) -> Json:
    ledger, checked = run.ledger, Checked("python", error="Its function is gone.")
    if step not in ledger.steps and function:
        run.proceed()
        await run.journal.commit()
        given = plain(run.names["state"]), plain(ledger.inputs or {}), ledger.started.user, ledger.messages[-1].text
        values = dict(zip(PYTHON_NAMES, (*given, run.deps), strict=True))
        try:
            checked = Checked("python", await run.invoke(step, function, values, PYTHON_TIMEOUT, "function"))
        except (ToolError, Failure) as error:
            checked = Checked("python", error=clean(str(error)), detail=getattr(error, "detail", None))
    return _value(await run.note(step, checked))


async def _following(run: Run, step: str, node: Node) -> str:
    if node.choose:
        options = "".join(f"\n- {name}{when and ': '}{when}" for name, when in node.choose.items())
        task = Task(None, Shape({"next": list(node.choose)}), final=False, using=node.using)
        return str(
            (await _instruct(run, f"{step}/choose", f"Choose what to do next.{options}", task, node.sees))["next"]
        )
    if not node.next[0].when:
        return node.next[0].to

    def choose(context: Context) -> Checked:
        for edge in node.next:
            try:
                if not edge.when or context.holds(edge.when):
                    return Checked("next", edge.to, detail=edge.when.text if edge.when else None)
            except Exception as error:
                return Checked("next", error="A rule under `next` could not be checked.", detail=str(error))
        return Checked("next", error="No rule under `next` matches.")

    return str(_value(await run.check(f"{step}/next", choose)))


async def _conclude(run: Run, step: str, answer: Json) -> Json:
    """The last node's result as the answer, unless a hand-over rule brings in a person with another."""
    if advice := await enforce_handover(run, f"{step}/end"):
        return await _from_person(run, f"{step}/end", advice)
    if f"{step}/person" in run.ledger.steps:
        return await _from_person(run, step, answer)
    answer, error = await check_answer(run, f"{step}/answer", answer, _shapes(run), final=True)
    if error is not None:
        raise Failure(f"Its result is not an acceptable answer. {error}")
    return answer


async def _hand_over(run: Run, step: str, why: str) -> Json:
    """A person's words end the turn. The path is not followed further, as it assumes that all went well."""
    return await _from_person(run, f"{step}/failed", run.hand_over(f"{step}/failed", why))


async def _from_person(run: Run, step: str, words: str) -> Json:
    """A person's words as the answer. If they do not fit `output` or `done_when`, the model words one that does."""
    answer, error = await check_answer(run, f"{step}/answer", words, _shapes(run), final=True)
    if error is None:
        return answer
    instruction = f"{advised(words)}\nGive the answer to the user."
    return await _instruct(run, f"{step}/word", instruction, Task(None, run.terms.contract.output))


def _shapes(run: Run) -> list[Shape]:
    return [run.terms.contract.output] if run.terms.contract.output else []
