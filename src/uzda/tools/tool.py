"""The `@tool` decorator: a function, its schema, and what the gate may assume about it."""

import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Generic, ParamSpec, TypedDict, TypeVar, Unpack, overload

from pydantic import PydanticUserError, ValidationError

from uzda.contract.schema import Facts
from uzda.data import explain
from uzda.tools.arguments import Arguments
from uzda.types import ContractError, Effect, Json, suggest

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True, slots=True)
class Call:
    """What a tool gets in a parameter of this type. The model neither sees nor sets it."""

    key: str
    """The same for every attempt at this call and for its undo: pass it on as an idempotency key."""
    run: str
    user: str | None
    inputs: Json
    deps: Any = field(repr=False)


class Hook:
    """A function that is given, by name, whichever of some values it asks for."""

    def __init__(self, function: Callable[..., Any], offered: Iterable[str] | None = None) -> None:
        self.function = function
        try:
            parameters = dict(inspect.signature(function, eval_str=True).parameters)
        except (NameError, TypeError, ValueError) as error:
            raise self.error(f"Its signature cannot be read: {error}.") from None
        self.calls = [
            name
            for name, it in parameters.items()
            if it.annotation in (Call, Call | None) or (name == "call" and it.annotation is it.empty)
        ]
        self.parameters = {name: it for name, it in parameters.items() if name not in self.calls}
        for name, it in self.parameters.items():
            if it.kind not in (it.POSITIONAL_OR_KEYWORD, it.KEYWORD_ONLY):
                raise self.error(f"It is called with named arguments only, so it cannot take `{it}`.")
            if offered is not None and name not in offered and it.default is it.empty:
                raise self.error(f"Nothing can be passed as '{name}'. {suggest(name, [*offered, 'call'])}")

    def error(self, message: str) -> ContractError:
        code = getattr(inspect.unwrap(self.function), "__code__", None)
        where = f"{code.co_filename}:{code.co_firstlineno}: " if code else ""
        return ContractError(f"{where}{getattr(self.function, '__name__', self.function)}: {message}")

    def bind(self, values: dict[str, Any], call: Call) -> dict[str, Any]:
        return {name: values[name] for name in self.parameters if name in values} | dict.fromkeys(self.calls, call)


class Tool(Generic[P, R]):
    """A function with its facts. Calling it directly is an ordinary call, with no gate."""

    def __init__(self, function: Callable[P, R], name: str | None = None, **facts: Any) -> None:
        self.hook = Hook(function)
        self.name: str = name or getattr(function, "__name__", "")
        self.description = inspect.getdoc(function) or ""
        self.verifier: Hook | None = None
        self.undoer: Hook | None = None
        self.undo_is_idempotent = False
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", self.name):
            raise self.hook.error("Models need a tool's name in Latin letters, digits, _ and -. Use @tool(name=…).")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise self.hook.error("A tool must return its result, not yield it.")
        try:
            self.arguments = Arguments(self.hook.parameters)
        except PydanticUserError as error:
            raise self.hook.error(
                f"A parameter has a type with no JSON Schema. {error.message.splitlines()[0]}"
            ) from None
        self.declare(facts)

    def declare(self, facts: dict[str, Any]) -> None:
        try:
            self.facts = Facts.model_validate(facts)
        except ValidationError as error:
            raise self.hook.error(explain(error)) from None
        for name in (*self.facts.to, *(self.facts.once or ())):
            if name not in self.arguments.names:
                raise self.hook.error(f"It has no argument '{name}'. {suggest(name, self.arguments.names)}")

    @property
    def reads(self) -> bool:
        return self.facts.effect == "read"

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.hook.function(*args, **kwargs)  # type: ignore[no-any-return]

    def verify(self, function: F) -> F:
        """Registers a function that says whether the call took effect. It takes any of the tool's parameters."""
        self.verifier = Hook(function, self.arguments.names)
        return function

    def undo(self, function: Any = None, *, idempotent: bool = False) -> Any:
        """Registers a function that takes the effect back. It takes any of the tool's parameters, and `result`."""
        if function is None:
            return lambda function: self.undo(function, idempotent=idempotent)
        self.undoer, self.undo_is_idempotent = Hook(function, [*self.arguments.names, "result"]), idempotent
        return function


class _Options(TypedDict, total=False):
    name: str
    effect: Effect
    trusted: bool
    secret: bool
    to: dict[str, str]
    idempotent: bool
    once: list[str]
    timeout: float


@overload
def tool(function: Callable[P, R], /, **options: Unpack[_Options]) -> Tool[P, R]: ...
@overload
def tool(**options: Unpack[_Options]) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
def tool(function: Any = None, /, **options: Any) -> Any:
    """Makes a function a tool, as `@tool` or `@tool(effect="read", …)`."""
    return Tool(function, **options) if function else lambda function: Tool(function, **options)
