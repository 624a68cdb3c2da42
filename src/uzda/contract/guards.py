"""The `guards:` and `privacy:` sections of a contract."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Field, model_validator

from uzda.contract.part import Condition, Count, Part, Seconds, Strings, Words, short
from uzda.contract.shapes import Misfit
from uzda.types import Json, Place

Action: TypeAlias = Literal["note", "mask", "repair", "escalate", "block"]
"""From the mildest to the hardest."""
PersonalKind: TypeAlias = Literal["email", "phone", "card", "iban", "passport", "inn", "snils", "name", "address"]
_EVERYWHERE: tuple[Place, ...] = ("input", "attachment", "result", "answer")


class Guard(Part):
    places: ClassVar[tuple[Place, ...]] = _EVERYWHERE
    """Where it can stand."""
    usual: ClassVar[tuple[Place, ...]] = ()
    """Where it does by default, if not in all of those."""
    bare: ClassVar[str] = "action"
    """The setting that a lone value stands for."""

    action: Action = Field("block", description="What is done about a finding.")
    at: Annotated[list[Place], short(lambda one: [one], Place | list[Place])] | None = Field(
        None, description="Where it stands, if not in its usual places."
    )
    when: Condition | None = Field(None, description="It applies only if this holds, such as 'staff' not in roles.")
    by: Words | None = Field(None, description="The role that decides on `escalate`. Default: any operator.")
    say: Words | None = Field(None, description="What the user is told when it blocks.")

    @property
    def stands(self) -> tuple[Place, ...]:
        return tuple(self.at or self.usual or self.places)

    @model_validator(mode="before")
    @classmethod
    def _short(cls, data: Json) -> Json:
        return data if isinstance(data, dict) else {} if data is True or data is None else {cls.bare: data}

    @model_validator(mode="after")
    def _in_its_place(self) -> Self:
        if set(self.at or ()) - set(self.places):
            raise Misfit("at", f"This guard can stand only at: {', '.join(self.places)}.")
        if self.action == "repair" and "answer" not in self.stands:
            raise Misfit("action", "Only an answer can be sent back for repair.")
        if self.by == "user":
            raise Misfit("by", "What a guard holds back is for an operator to decide on, not the user.")
        return self


class Judged(Guard):
    judge: Words = Field("self", description="Who decides what cheap checks cannot: `self`, PROVIDER:NAME or `none`.")


class PersonalData(Guard):
    action: Action | Literal["pseudonymise"] = Field("mask", description="What is done about a finding.")  # type: ignore[assignment]
    kinds: Annotated[list[PersonalKind], Field(min_length=1)] | None = Field(None, description="Default: all.")
    names: bool = Field(False, description="Also find names and addresses in free text. It needs the `ner` extra.")
    images: bool = Field(False, description="Let images and PDFs pass, though they cannot be checked.")

    @model_validator(mode="after")
    def _always(self) -> Self:
        if self.action == "pseudonymise" and (self.at or self.when):
            raise Misfit("at" if self.at else "when", "Pseudonyms hold for every request to a model. Leave this out.")
        return self


class Secrets(Guard):
    action: Action = Field("mask", description="What is done about a finding.")
    env: Strings = Field([], description="More environment variables to keep secret than their names give away.")


class Instructions(Judged):
    places = ("answer",)
    action: Action = Field("repair", description="What is done about a finding.")


class Injection(Judged):
    usual = ("input", "attachment", "result")


class Toxicity(Judged):
    usual = ("input", "answer")


class Topics(Judged):
    usual, bare = ("input", "answer"), "forbid"
    forbid: Strings = Field([], description="Topics in words, for the judge.")
    words: Strings = Field([], description="Words and phrases that settle it, in any of their forms.")

    @model_validator(mode="after")
    def _has_some(self) -> Self:
        if not self.forbid and not self.words:
            raise ValueError("Say what is forbidden: `forbid`, `words` or both.")
        if set(self.forbid) & {"block", "mask", "repair", "escalate", "note"}:
            raise ValueError("Name the topics, as in {forbid: [politics], action: block}.")
        return self


class Grounded(Judged):
    places = ("answer",)
    action: Action = Field("repair", description="What is done about a finding.")


class Disclaimer(Guard):
    places, bare = ("answer",), "text"
    action: Action = Field("mask", description="With `mask`, the runtime adds it.")
    text: Words = Field(description="What the answer must say.")
    words: Strings = Field([], description="It is needed only in an answer with one of these.")


class Size(Guard):
    bare = "max"
    usual = ("input", "attachment")
    max: Count = Field(description="Characters, or the bytes of an image or a PDF.")


class Type(Guard):
    places, bare = ("attachment",), "allow"
    allow: Annotated[
        list[Literal["text", "png", "jpeg", "gif", "webp", "pdf"]], short(lambda one: [one], str | list[str])
    ] = Field(description="The kinds that pass.")


class Rate(Guard):
    places, bare = ("input",), "max"
    max: Count = Field(description="Messages of one user to this agent.")
    period: Seconds = Field(60, description="The window for `max`.")


class Function(Guard):
    usual, bare = ("input", "answer"), "function"
    function: Words = Field(description="As file.py:name.")


def _several(guard: Any, *, lists: bool = False) -> BeforeValidator:
    """One guard, or a list of them. With `lists`, a list of words is one guard's short form."""

    def widen(it: Json) -> Json:
        several = isinstance(it, list) and not (lists and all(isinstance(one, str) for one in it))
        return [] if it is False else it if several else [it]

    return BeforeValidator(widen, json_schema_input_type=guard | list[guard | str] | str | int | bool | None)


class Guards(Part):
    """What may go in and come out. They are applied in this order."""

    rate: Annotated[list[Rate], _several(Rate)] = Field([], description="Too many messages.")
    type: Annotated[list[Type], _several(Type, lists=True)] = Field([], description="Kinds of attachment.")
    size: Annotated[list[Size], _several(Size)] = Field([], description="Length.")
    secrets: Annotated[list[Secrets], _several(Secrets)] = Field([], description="Keys and passwords.")
    personal_data: Annotated[list[PersonalData], _several(PersonalData)] = Field(
        [], description="Addresses, cards, documents and the like."
    )
    injection: Annotated[list[Injection], _several(Injection)] = Field(
        [], description="Text that gives the model orders."
    )
    toxicity: Annotated[list[Toxicity], _several(Toxicity)] = Field([], description="Abuse.")
    topics: Annotated[list[Topics], _several(Topics, lists=True)] = Field([], description="Forbidden subjects.")
    instructions: Annotated[list[Instructions], _several(Instructions)] = Field(
        [], description="An answer that gives the instructions away."
    )
    grounded: Annotated[list[Grounded], _several(Grounded)] = Field([], description="Claims that no source supports.")
    python: Annotated[list[Function], _several(Function)] = Field([], description="A function of your own.")
    disclaimer: Annotated[list[Disclaimer], _several(Disclaimer)] = Field(
        [], description="Words that an answer must have."
    )

    def each(self) -> Iterator[tuple[str, int, Guard]]:
        return ((name, i, guard) for name, guards in self for i, guard in enumerate(guards))


def _in_clear_units(value: object) -> object:
    """Deletion is automatic, so neither `90` for days nor `6m` for months may be taken as it stands."""
    if not str(value).strip().lower().endswith(("s", "h", "d", "w")):
        raise ValueError("Give it in days or hours, such as 90d.")
    return value


class Privacy(Part):
    consents: dict[str, Words] = Field({}, description="By purpose: the words that a user agrees to.")
    keep: Annotated[Seconds, BeforeValidator(_in_clear_units)] | None = Field(
        None, description="How long a run is kept after it has ended. Default: for ever."
    )
