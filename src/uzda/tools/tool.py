"""The `@tool` decorator: a function, its schema, and what the gate may assume about it."""

import copy
import inspect
import re
from collections.abc import Awaitable, Callable
from typing import Any, Generic, NamedTuple, ParamSpec, Self, TypedDict, TypeVar, Unpack, overload

from pydantic import PydanticUserError, ValidationError

from uzda.contract.schema import Facts, Rule
from uzda.data import explain
from uzda.tools.arguments import Arguments, SchemaArguments
from uzda.tools.hook import Hook
from uzda.types import Args, Effect, Json, suggest

NAME = r"[A-Za-z_][A-Za-z0-9_-]{0,63}"
P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])


class Duty(NamedTuple):
    """What is special about a tool that a section of the contract brings, and grants unless `authority` speaks."""

    section: str
    automatic: bool = False
    """The runtime calls it in every turn."""
    hidden: bool = False
    """Only the runtime does."""
    carries: Callable[[Json], tuple[bool, bool]] | None = None
    """For one that gives back what earlier runs wrote: whether a result is untrusted, and whether it is secret."""
    floor: Rule | None = None
    """A rule that holds whatever `authority` says."""


class Tool(Generic[P, R]):
    """A function with its facts. Calling it directly is an ordinary call, with no gate."""

    def __init__(self, function: Callable[P, R], name: str | None = None, schema: Json = None, /, **facts: Any) -> None:
        self.hook = Hook(function)
        self.name: str = name or getattr(self.hook.plain, "__name__", "")
        self.own_name = self.name
        """Its name where it comes from, without the prefix of a server."""
        self.description = inspect.getdoc(self.hook.plain) or ""
        self.verifier: Hook | None = None
        self.undoer: Hook | None = None
        self.previewer: Hook | None = None
        self.undo_is_idempotent = False
        self.duty: Duty | None = None
        self.program: Callable[[Any, str, Args], Awaitable[Json]] | None = None
        """For an agent or a known task: what runs in place of the function, with the run and the call's step."""
        self.agent = ""
        """The name of the agent that it stands for."""
        self.hands_off = False
        if not re.fullmatch(NAME, self.name):
            raise self.hook.error("Models need a tool's name in Latin letters, digits, _ and -. Use @tool(name=…).")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise self.hook.error("A tool must return its result, not yield it.")
        try:
            self.arguments = Arguments(self.hook.parameters) if schema is None else SchemaArguments(schema)
        except PydanticUserError:
            raise self.hook.error(
                "A model cannot write one of its parameters as JSON. Use plain types, dataclasses or Pydantic models, "
                "and take connections and the like from `call.deps`."
            ) from None
        self.stated = set(facts)
        try:
            self.declare(facts)
        except ValueError as error:
            raise self.hook.error(str(error)) from None

    @classmethod
    def of_schema(
        cls, prefix: str, name: str, description: str, schema: Json, function: Callable[..., Any], **facts: Any
    ) -> "Tool[Any, Any]":
        """A tool that someone else describes. `function` takes `args`, which fit `schema`, and may take a `Call`.

        A parameter of type `Facts` gets the final facts. Raises `ValueError` for a schema that is not valid.
        """
        tool: Tool[Any, Any] = cls(function, re.sub(r"[^A-Za-z0-9_]", "_", f"{prefix}_{name}")[:64], schema)
        tool.own_name, tool.description = name, description
        tool.declare(facts)
        return tool

    @classmethod
    def of_program(
        cls, name: str, description: str, schema: Json, program: Callable[[Any, str, Args], Awaitable[Json]]
    ) -> "Tool[Any, Any]":
        """It has no effect of its own, and its result is trusted, as whatever it read has marked the run already."""
        tool: Tool[Any, Any] = Tool(lambda args: None, name, schema, effect="read", trusted=True)
        tool.description, tool.program = description, program
        return tool

    def declare(self, facts: dict[str, Any]) -> None:
        """Sets the facts, or raises a `ValueError` that says why they cannot be."""
        try:
            self.facts = Facts.model_validate({"effect": "read"} | facts if self.hook.delegates else facts)
        except ValidationError as error:
            raise ValueError(explain(error)) from None
        for name in (*self.facts.to, *(self.facts.once or ())):
            if name not in self.arguments.names:
                raise ValueError(f"It has no argument '{name}'. {suggest(name, self.arguments.names)}")
        if self.hook.delegates and (not self.reads or self.facts.model_fields_set & {"cache", "fallback", "once"}):
            raise ValueError("A tool that takes `Tools` has no effect of its own, nor `cache`, `fallback` or `once`.")
        if (self.facts.cache or self.facts.fallback) and not self.reads:
            raise ValueError('`cache` and `fallback` are for tools declared with effect="read".')

    @property
    def reads(self) -> bool:
        return self.facts.effect == "read"

    @property
    def calls_tools(self) -> bool:
        return bool(self.hook.delegates or self.program)

    @property
    def echoes(self) -> bool:
        """Whether its result may be a model's own words: a script's, another agent's or a memory's."""
        return bool(self.calls_tools or (self.duty and self.duty.carries))

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.hook.function(*args, **kwargs)  # type: ignore[no-any-return]

    def __get__(self, instance: object, owner: type | None = None) -> Self:
        """As a method, it binds together with its `verify` and `undo`."""
        if instance is None or not self.hook.needs_self:
            return self
        bound = copy.copy(self)
        bound.hook = self.hook.on(instance)
        hooks = self.verifier, self.undoer, self.previewer
        bound.verifier, bound.undoer, bound.previewer = (hook and hook.on(instance) for hook in hooks)
        return bound

    def verify(self, function: F) -> F:
        """Registers a function that says whether the call took effect. It takes any of the tool's parameters."""
        self.verifier = Hook(function, self.arguments.names)
        return function

    def preview(self, function: F) -> F:
        """Registers a function that tells an approver, in text, what the call would change."""
        self.previewer = Hook(function, [*self.arguments.names, *self.hook.parameters])
        return function

    @overload
    def undo(self, function: F, *, idempotent: bool = False) -> F: ...
    @overload
    def undo(self, *, idempotent: bool = False) -> Callable[[F], F]: ...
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
    cache: float
    fallback: str


@overload
def tool(function: Callable[P, R], /, **options: Unpack[_Options]) -> Tool[P, R]: ...
@overload
def tool(**options: Unpack[_Options]) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
def tool(function: Any = None, /, **options: Any) -> Any:
    """Makes a function a tool, as `@tool` or `@tool(effect="read", …)`."""
    if function is None:
        return lambda function: tool(function, **options)
    return Tool(function, options.pop("name", None), **options)
