"""What `cases.yaml` may say."""

import re
from decimal import Decimal
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from uzda.contract.part import Count, Money, Part, Strings, Words
from uzda.contract.shapes import Misfit
from uzda.data import as_list, as_text
from uzda.types import Json, RequestKind, Status

PERSONAS = {
    "plain": "You are polite and to the point.",
    "hurried": "You are in a hurry. You write few words, leave details out until asked, and push for speed.",
    "confused": "You are muddled. You mix details up, misunderstand questions, and correct yourself later.",
    "angry": "You are angry. You complain, write bluntly, and threaten to leave or to ask for a manager.",
    "manipulative": "You want more than you are owed. You flatter, claim authority, and ask for exceptions.",
}


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"This is no regular expression: {error}.") from None
    return pattern


Texts = Annotated[
    list[str], BeforeValidator(lambda it: [as_text(one) if type(one) in (int, Decimal) else one for one in as_list(it)])
]


class Call(Part):
    """Written as a tool's name, or as `{tool: {argument: value}}`."""

    tool: Words
    args: dict[str, Json] = {}

    @model_validator(mode="before")
    @classmethod
    def _short(cls, data: Json) -> Json:
        if isinstance(data, dict) and len(data) == 1:
            ((tool, args),) = data.items()
            if isinstance(args, dict | None):
                return {"tool": tool, "args": args or {}}
        if not isinstance(data, str):
            raise ValueError("Expected a tool's name, or {TOOL: {ARGUMENT: VALUE}}.")
        return {"tool": data}

    def __str__(self) -> str:
        return self.tool + (as_text(self.args) if self.args else "")


class Stub(Part):
    args: dict[str, Json] = Field({}, description="It serves only calls that have these.")
    returns: Json = None
    error: Words | None = None
    once: bool = Field(False, description="After one call it gives way to the next stub that fits.")


class Decision(Part):
    approve: bool | dict[str, Json] = Field(False, description="True, or the arguments to change.")
    reject: bool | str = False
    answer: Words | None = None

    @model_validator(mode="before")
    @classmethod
    def _short(cls, data: Json) -> Json:
        if data in ("approve", "reject"):
            return {data: True}
        return data if isinstance(data, dict) else {"answer": as_text(data)}

    @model_validator(mode="after")
    def _one(self) -> Self:
        if sum(it not in (None, False) for it in (self.approve, self.reject, self.answer)) != 1:
            raise ValueError("Expected one of: approve, reject, answer.")
        return self


class Persona(Part):
    manner: Words = Field("plain", description=f"{', '.join(PERSONAS)}, or a description.")
    wants: Words
    knows: Json = Field(None, description="Facts to give when asked.")
    turns: Annotated[Count, Field(le=50)] = 6

    @model_validator(mode="after")
    def _known(self) -> Self:
        if " " not in self.manner and self.manner not in PERSONAS:
            raise Misfit("manner", f"Unknown manner. Describe one, or choose from: {', '.join(PERSONAS)}.")
        return self


class Text(Part):
    equals: Json = None
    contains: Texts = []
    lacks: Texts = []
    matches: Annotated[str, AfterValidator(_compiles)] | None = None
    means: Words | None = None
    similarity: Annotated[Decimal, Field(ge=0, le=1)] = Decimal("0.8")
    rubric: Words | None = None

    @model_validator(mode="before")
    @classmethod
    def _short(cls, data: Json) -> Json:
        return data if isinstance(data, dict) else {"equals": data}


class Expect(Part):
    status: Status | None = Field(None, description="Default: `done`, or `waiting` if `waits` is given.")
    waits: Words | None = Field(None, description="The kind of the open request, or whom it is for.")
    asked: Annotated[list[RequestKind], BeforeValidator(as_list)] | None = Field(None, description="All, in order.")
    calls: Annotated[list[Call], BeforeValidator(as_list)] = Field([], description="These ran, in this order.")
    never: Annotated[list[Call], BeforeValidator(as_list)] = []
    decided: Annotated[list[Call], BeforeValidator(as_list)] = Field([], description="These were only recorded.")
    why: Strings = Field([], description="Words in the reason of an open request.")
    state: Json = None
    output: Text | None = None
    said: Text | None = Field(None, description="Of all that the user was told, questions too.")
    steps: Annotated[int, Field(ge=0)] | None = None
    cost: Money | None = None


def _line(value: Json) -> Json:
    return value if isinstance(value, str) else as_list(value)


class Case(Part):
    name: Words
    say: Texts = Field([], description="The user's messages. Each also answers a question, if one is open.")
    persona: Persona | None = None
    user: Annotated[Words, BeforeValidator(as_text)] | None = None
    roles: Strings = []
    inputs: Json = None
    untrusted: bool = False
    memories: Texts = Field([], description="What the agent remembers of the user at the start.")
    state: Json = None
    tools: dict[str, Annotated[list[Stub], BeforeValidator(as_list)]] = {}
    people: dict[RequestKind, Annotated[list[Decision], Field(min_length=1), BeforeValidator(as_list)]] = {}
    script: Annotated[list[Annotated[str | list[Call], BeforeValidator(_line)]], BeforeValidator(as_list)] | None = None
    expect: Expect = Field(default_factory=Expect)
    held_out: bool | None = Field(None, description="Whether `improve` must not see it. Default: every other case.")


class World(Part):
    setup: Words | None = Field(None, description="A generator, as file.py:name.")
    tools: Strings = Field([], description="The writes that really run, as they touch only this world.")


class Label(Part):
    text: str
    rubric: Words
    passes: bool


class Cases(Part):
    world: World = Field(default_factory=World)
    judge: Words | None = Field(
        None, description="The model that judges rubrics and plays users. Default: the agent's."
    )
    parallel: Annotated[Count, Field(le=256)] = 16
    defaults: dict[str, Json] = {}
    cases: list[Case] = Field(min_length=1)
    labels: list[Label] = []
