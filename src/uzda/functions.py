"""`@llm`: a typed signature and a docstring give one checked model call."""

import asyncio
import inspect
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, get_type_hints, overload

from pydantic import ValidationError

from uzda.agent import Agent
from uzda.data import as_text, decode, explain, plain
from uzda.patterns.steps import Steps
from uzda.patterns.typed import shape_of
from uzda.run.stops import Halt
from uzda.terminal.asking import wait_for
from uzda.tools.arguments import Arguments
from uzda.tools.hook import Hook
from uzda.tools.threads import current
from uzda.types import StepError, UsageError

F = TypeVar("F", bound=Callable[..., Any])


@overload
def llm(function: F, /) -> F: ...
@overload
def llm(*, model: Any = None, store: Any = None, **fields: Any) -> Callable[[F], F]: ...
def llm(function: Any = None, /, **options: Any) -> Any:
    """Its body is never run. Called in a workflow it is a step of that run; anywhere else, a run of its own."""
    if function is None:
        return lambda function: llm(function, **options)
    hook, signature = Hook(function), inspect.signature(function)
    if not (prompt := inspect.getdoc(function)):
        raise hook.error("An LLM function needs a docstring, which tells the model what to do.")
    arguments, output = Arguments(hook.parameters), get_type_hints(function, include_extras=True).get("return", str)
    shape, read = shape_of(output)

    def given(*args: Any, **kwargs: Any) -> Any:
        try:
            return arguments.validate(signature.bind(*args, **kwargs).arguments)[1]
        except (TypeError, ValidationError) as error:
            raise UsageError(f"Wrong arguments for {function.__name__}: {explain(error)}.") from None  # type: ignore[arg-type]

    async def think(steps: Steps, data: Any, model: Any = None) -> Any:
        return await steps.think(prompt, output=shape, data=data, alone=True, using=model)

    async def alone(steps: Steps) -> Any:
        try:
            return await think(steps, decode(steps.text))
        except StepError as error:  # there is nobody to hand over to
            raise Halt("stopped", str(error)) from None

    @cache
    def agent() -> Agent:
        fields = {"name": function.__name__, "role": "You are a function.", "goal": "Give its result."}
        return Agent(workflow=alone, **fields | options)

    async def step(steps: Steps, *args: Any, **kwargs: Any) -> Any:
        model = options.get("model")
        return read(await think(steps, given(*args, **kwargs), model if isinstance(model, str) else None))

    async def call(*args: Any, **kwargs: Any) -> Any:
        if steps := current.get():
            return await step(steps, *args, **kwargs)
        return read(plain((await agent().run(as_text(given(*args, **kwargs)))).output))

    def call_sync(*args: Any, **kwargs: Any) -> Any:
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            return wait_for(call(*args, **kwargs))
        raise UsageError(f"An event loop is running here. Declare {function.__name__} with `async def`, and await it.")

    made: Any = wraps(function)(call if inspect.iscoroutinefunction(function) else call_sync)
    made.as_workflow = step
    return made
