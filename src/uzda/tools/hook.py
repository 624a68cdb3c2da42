"""A user's function as the runtime calls it: with named values, and a `Call` if it asks for one."""

import asyncio
import inspect
import threading
from collections.abc import Callable, Coroutine, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, get_type_hints

from pydantic import TypeAdapter

from uzda.contract.schema import Facts
from uzda.tools.schemas import unless_null
from uzda.types import Args, ContractError, Json, suggest


@dataclass(frozen=True, slots=True)
class Call:
    """What a tool gets in a parameter of this type. The model neither sees nor sets it."""

    key: str
    """The same for every attempt at this call and for its undo: pass it on as an idempotency key."""
    run: str
    user: str | None
    inputs: Json
    deps: Any = field(repr=False)
    roles: tuple[str, ...] = ()
    team: str | None = None
    exposed: bool = False
    """Whether the run has read untrusted text."""
    secret: bool = False
    """Whether it holds a secret."""


@dataclass(frozen=True, slots=True)
class Tools:
    """What a tool gets in a parameter of this type: the agent's other tools, behind the gate."""

    _call: Callable[[str, Args], Coroutine[Any, Any, Json]]
    _loop: asyncio.AbstractEventLoop
    _thread: int = field(default_factory=threading.get_ident)

    async def call(self, name: str, /, **args: Any) -> Json:
        """The tool's result. A call that fails, or is refused or rejected, raises `ToolError`."""
        return await self._call(name, args)

    def call_sync(self, name: str, /, **args: Any) -> Json:
        if threading.get_ident() == self._thread:  # it would wait for ever for the loop that it blocks
            raise RuntimeError("In an async tool, write `await tools.call(…)`.")
        return asyncio.run_coroutine_threadsafe(self._call(name, args), self._loop).result()


class Hook:
    """With `offered`, the function may ask only for those values."""

    def __init__(self, function: Callable[..., Any], offered: Iterable[str] | None = None) -> None:
        self.function = function
        self.plain = inspect.unwrap(function.func if isinstance(function, partial) else function)
        """The function as it was written, which has the name and the docstring."""
        try:
            parameters = dict(inspect.signature(function).parameters)
        except (TypeError, ValueError) as error:
            raise self.error(f"Its signature cannot be read: {error}.") from None
        self.needs_self = next(iter(parameters), None) == "self"
        for name in ["self", *(function.keywords if isinstance(function, partial) else ())]:
            parameters.pop(name, None)  # what the author has bound is not the model's to see or set
        parameters = {name: self._typed(it) for name, it in parameters.items()}
        self.calls = [
            name
            for name, it in parameters.items()
            if it.annotation in (Call, Call | None) or (name == "call" and it.annotation is it.empty)
        ]
        self.delegates = [name for name, it in parameters.items() if it.annotation is Tools and offered is None]
        self.facts = [name for name, it in parameters.items() if it.annotation is Facts and offered is None]
        """The parameters that get the tool's final facts, which the contract may have changed."""
        ours = (*self.calls, *self.delegates, *self.facts)
        self.parameters = {name: it for name, it in parameters.items() if name not in ours}
        for name, it in self.parameters.items():
            if it.kind not in (it.POSITIONAL_OR_KEYWORD, it.KEYWORD_ONLY):
                raise self.error(f"It is called with named arguments only, so it cannot take `{it}`.")
            if offered is not None and name not in offered and it.default is it.empty:
                raise self.error(f"Nothing can be passed as '{name}'. {suggest(name, [*offered, 'call'])}")

    def _typed(self, parameter: inspect.Parameter) -> inspect.Parameter:
        """Resolves a postponed annotation. That of the result is left alone, as nothing needs it."""
        if not isinstance(parameter.annotation, str):
            return parameter
        code = self.plain if inspect.isroutine(self.plain) else type(self.plain).__call__
        try:
            return parameter.replace(annotation=eval(parameter.annotation, getattr(code, "__globals__", {})))
        except (NameError, SyntaxError) as error:
            hint = "Define or import it at the top of the module, and not under TYPE_CHECKING."
            raise self.error(f"The type of '{parameter.name}' cannot be read: {error}. {hint}") from None

    @property
    def returns(self) -> Json:
        """The JSON Schema of its result, as far as its annotation tells."""
        try:
            return unless_null(TypeAdapter(get_type_hints(self.plain)["return"]).json_schema(mode="serialization"))
        except Exception:
            return {}

    def error(self, message: str) -> ContractError:
        code = getattr(self.plain, "__code__", None)
        where = f"{code.co_filename}:{code.co_firstlineno}: " if code else ""
        return ContractError(f"{where}{getattr(self.plain, '__name__', self.plain)}: {message}")

    def on(self, instance: object) -> "Hook":
        """This method, bound to `instance`."""
        return Hook(self.function.__get__(instance)) if self.needs_self else self

    def bind(self, values: dict[str, Any], call: Call) -> dict[str, Any]:
        asked = (*self.parameters, *self.delegates, *self.facts)
        return {name: values[name] for name in asked if name in values} | dict.fromkeys(self.calls, call)
