"""What the sections of a contract are built from: a strict base class, and the kinds of value."""

import ast
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, model_validator

from uzda.contract.conditions import Expr, Template
from uzda.contract.shapes import Misfit, Shape
from uzda.types import Json, suggest

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def _expression(value: Json) -> Expr:
    if isinstance(value, dict | list):
        raise ValueError("Expected an expression. Put it in quotes, as YAML gives `[`, `{` and `: ` a meaning.")
    expr = Expr(str(value))
    if isinstance(expr.tree, ast.Tuple) and not expr.text.lstrip().startswith("("):
        raise ValueError(f"`{expr.text}` has a stray comma. Write 1.5 and 1000, not 1,5 and 1,000.")
    return expr


def _template(value: Json) -> Template:
    if not isinstance(value, str):
        raise ValueError("Expected text. Put it in quotes if it starts with `{` or holds `: `.")
    return Template(value)


def seconds(value: Json) -> float:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw]?)", str(value))
    if not found or not float(found[1]):
        raise ValueError(f"'{value}' is not a length of time. Write it as 90s, 30m, 72h, 1d or 2w.")
    return float(found[1]) * _UNITS[found[2] or "s"]


def _not_boolean(value: Json) -> Json:
    if isinstance(value, bool):
        raise ValueError("Expected a number.")
    return value


def _vouch(value: Json) -> Json:
    if not isinstance(value, bool) and not (isinstance(value, list) and all(isinstance(it, str) for it in value)):
        raise ValueError("Expected true, or a list of the arguments that `when` has checked.")
    return value


def is_pattern(name: str) -> bool:
    return bool(set(name) & set("*?["))


def short(widen: Callable[[str], Json], accepted: Any) -> BeforeValidator:
    """Lets one string stand for the longer form that `widen` makes of it."""
    return BeforeValidator(lambda it: widen(it) if isinstance(it, str) else it, json_schema_input_type=accepted)


def switch(section: Any) -> BeforeValidator:
    """Lets `true` stand for a section with its defaults."""
    return BeforeValidator(
        lambda it: None if it is False else {} if it is True or it is None else it,
        json_schema_input_type=section | bool | None,
    )


Condition = Annotated[Expr, PlainValidator(_expression, json_schema_input_type=str | bool | float | None)]
Text = Annotated[Template, PlainValidator(_template, json_schema_input_type=str)]
Seconds = Annotated[float, PlainValidator(seconds, json_schema_input_type=str | float)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_not_boolean)]
Money = Annotated[Decimal, Field(ge=0)]
Words = Annotated[str, Field(pattern=r"\S")]
Strings = Annotated[list[Words], short(lambda one: [one], str | list[str])]
Vouch = Annotated[bool | list[str], PlainValidator(_vouch, json_schema_input_type=bool | list[str])]
Fields = Annotated[Shape, PlainValidator(lambda spec: Shape(spec), json_schema_input_type=dict[str, Any])]
Output = Annotated[
    Shape | None,
    PlainValidator(
        lambda spec: None if spec in ("text", "string", None) else Shape(spec),
        json_schema_input_type=dict[str, Any] | Literal["text", "string"],
    ),
]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Json) -> Json:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                stray = data[key] is None and " " in str(key)
                hint = "Put text with a comma in quotes." if stray else suggest(key, cls.model_fields)
                raise Misfit(key, f"Unknown key '{key}'. {hint}")
        return data


def matching(pattern: str, hint: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(hint)  # without the text, which may be a secret
        return text

    return AfterValidator(check)


Variable = Annotated[
    str, matching(r"[A-Z_][A-Z0-9_]*", "Expected the name of an environment variable, and not its value.")
]
