"""The graph of skills: the contract lays the path, and the model works only where a node asks it to."""

from collections import Counter
from collections.abc import Collection, Mapping
from functools import partial
from itertools import count

from uzda.contract.nodes import Node
from uzda.contract.shapes import Shape
from uzda.data import plain
from uzda.journal.events import Checked
from uzda.models.base import Message
from uzda.patterns import work
from uzda.patterns.built_in import advised
from uzda.patterns.checks import check_answer, enforce_handover
from uzda.patterns.loop import Task
from uzda.patterns.work import value_of, work_out
from uzda.run.context import Context
from uzda.run.people import ask_user, hand_over, recapped
from uzda.run.reports import listed
from uzda.run.run import Run
from uzda.run.stops import Failure, OverLimit, together
from uzda.types import Json

PYTHON_NAMES = ("state", "inputs", "user", "text", "deps", "item")
MAX_ITEMS = 100_000
_OUTSIDE = "outside the map"


async def walk(run: Run, at: str, graph: Mapping[str, Node], *, inner: bool = False) -> Json:
    """An `inner` graph is one node of another: it reads the outer results, gives no answer, and fails as a whole."""
    state = run.names["state"] = dict(run.names["state"]) if inner else {}
    visits: Counter[str] = Counter()
    name = next(iter(graph))
    for number in count(1):
        node, step = graph[name], f"{at}/{number}.{name}"
        visits[name] += 1
        if visits[name] > run.terms.limits.visits:
            raise OverLimit(run.terms, f"The limit on visits was reached at the node '{name}'.")
        if (advice := await enforce_handover(run, step)) is not None:
            run.dialogue.append(Message("user", advised(advice)))
        try:
            state[name] = await _visit(run, step, node, final=node.last and not inner)
        except Failure as failure:
            state[name] = {"error": str(failure), "kind": failure.kind}
            if node.on_error:
                name = node.on_error
                continue
            if inner:
                raise
            effects = listed(run.ledger.made.under(step))
            return await _hand_over(run, step, f"The node '{name}' did not succeed. {failure}{effects}")
        if node.ask:  # the user has spoken, and limits hold per message
            visits.clear()
        try:
            if node.last:
                return state[name] if inner or node.model or node.agent else await _conclude(run, step, state[name])
            name = await _following(run, step, node)
        except Failure as failure:  # not for `on_error`, which would take the node's work for undone
            why = f"The node '{name}' did its work, and then: {failure}"
            return hand_over(run, f"{step}/failed", why) if inner else await _hand_over(run, step, why)


async def _visit(run: Run, step: str, node: Node, *, final: bool = False) -> Json:
    output = node.output or (run.terms.contract.output if final else None)
    if instruction := node.model or node.agent:
        tools = None if node.model else run.terms.offered if node.tools is None else node.tools
        task = Task(tools, output, final, bool(node.on_error) or run.quiet, node.using)
        return await _instruct(run, step, instruction, task, node.sees)
    if node.tool:
        args = await work_out(run, f"{step}/args", "args", node.args) if node.args else {}
        return await work.call(run, f"{step}/call", node.tool, args)
    if node.python:
        function = run.terms.functions.get(node.python)
        return await work.compute(run, step, function, _given(run, function.parameters if function else ()))
    if node.handover:
        return hand_over(run, f"{step}/person", await work_out(run, f"{step}/why", "why", node.handover))
    if node.ask:
        if await ask_user(run, f"{step}/user", await work_out(run, f"{step}/ask", "ask", node.ask)) is None:
            raise Failure("The user did not answer.")
        return run.heard[0]
    if node.say:
        text = await work_out(run, f"{step}/say", "say", node.say)
        if not node.last:
            run.dialogue.append(Message("assistant", text))
        return text
    async with recapped(run, step):
        return await _compound(run.scope(), step, node, output)


async def _compound(run: Run, step: str, node: Node, output: Shape | None) -> Json:
    """A node that is made of other work, in a scope of its own."""
    if node.graph:
        return await walk(run, step, node.graph, inner=True)
    if node.parallel:
        branches = [
            partial(_visit, run.scope(), f"{step}/{i}.{name}", it) for i, (name, it) in enumerate(node.parallel.items())
        ]
        return dict(zip(node.parallel, await together(run, branches), strict=True))
    if node.map and (each := node.each):
        items = await work_out(run, f"{step}/items", "args", node.map)
        if not isinstance(items, list) or len(items) > MAX_ITEMS:
            raise Failure(f"`{node.map.text}` is not a list of at most {MAX_ITEMS:,} items.")
        run.names[_OUTSIDE] = {*run.names["state"]}
        return await together(run, [partial(_each, run, f"{step}/{i}", each, it) for i, it in enumerate(items)])
    from uzda.patterns import nodes

    if node.workflow:
        return await nodes.workflow(run, step, node, _shown(run, node.sees))
    return await nodes.pattern(run, step, node, _shown(run, node.sees), output)


async def _each(run: Run, step: str, node: Node, item: Json) -> Json:
    return await _visit(run.scope(item=item), step, node)


def _given(run: Run, wanted: Collection[str]) -> dict[str, Json]:
    """What a `python` node asks for, as copies."""
    values = run.names | {"inputs": run.inputs, "user": run.ledger.started.user, "text": run.text}
    deps = run.cast.deps(run.agent)
    return {name: deps if name == "deps" else plain(values.get(name)) for name in wanted if name in PYTHON_NAMES}


def _shown(run: Run, sees: Collection[str] | None) -> dict[str, Json]:
    """A branch of a map is shown its item, and by default nothing from outside, which would hold the whole list."""
    state, item = run.names["state"], {"item": run.names["item"]} if "item" in run.names else {}
    wanted = state.keys() - run.names.get(_OUTSIDE, ()) if sees is None else sees
    return {name: it for name, it in state.items() if name in wanted} | item


async def _instruct(run: Run, step: str, instruction: str, task: Task, sees: Collection[str] | None = None) -> Json:
    return await work.instruct(run, step, instruction, task, _shown(run, sees), "Results of the steps so far")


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

    return str(value_of(await run.check(f"{step}/next", choose)))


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
    return await _from_person(run, f"{step}/failed", hand_over(run, f"{step}/failed", why))


async def _from_person(run: Run, step: str, words: str) -> Json:
    """A person's words as the answer. If they do not fit `output` or `done_when`, the model words one that does."""
    answer, error = await check_answer(run, f"{step}/answer", words, _shapes(run), final=True)
    if error is None:
        return answer
    instruction = f"{advised(words)}\nGive the answer to the user."
    return await _instruct(run, f"{step}/word", instruction, Task(None, run.terms.contract.output))


def _shapes(run: Run) -> list[Shape]:
    return [run.terms.contract.output] if run.terms.contract.output else []
