"""What one operation of a spec takes, as the arguments of a tool."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import unquote

from uzda.toolkits.openapi.settings import Settings
from uzda.toolkits.openapi.spec import Spec
from uzda.tools.schemas import defaults
from uzda.types import Json

FORM = "application/x-www-form-urlencoded"
PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
MAX_DESCRIPTION = 1000
_METHODS = ("get", "head", "post", "put", "patch", "delete", "options")
_JSON = re.compile(r"application/([\w.-]+\+)?json")
# These say who is asking, frame the request, or send it to another operation.
_OUR_HEADERS = re.compile(
    r"(proxy-)?authorization|cookie|host|accept(-encoding)?|content-(type|length|encoding)|transfer-encoding"
    r"|connection|upgrade|expect|idempotency-key|x-(http-)?method(-override)?|x-(original|rewrite)-url"
)


@dataclass(frozen=True)
class Parameter:
    place: str
    """`path`, `query`, `header`, `field` (of the body) or `body`."""
    name: str
    style: str = "form"
    explode: bool = True


def spelled(name: str) -> str:
    """One spelling for the names that some server or other reads alike."""
    return re.sub(r"[_. ]", "-", name.strip().lower())


def listed(spec: Spec) -> Iterator[tuple[str, str, str, Json]]:
    """The id, method, path and path item of each operation."""
    for path in spec.paths:
        item = spec.resolve(spec.root["paths"][path])
        for method in filter(item.__contains__, _METHODS):
            made_up = "_".join([method, *re.findall(r"\w+", path)])
            yield str(item[method].get("operationId") or made_up), method, path, item


class Operation:
    """Raises `ValueError` for one that cannot be offered."""

    def __init__(self, spec: Spec, method: str, path: str, item: Json, settings: Settings) -> None:
        own = item[method]
        self.method, self.path, self.safe = method.upper(), path, method in ("get", "head")
        self._paths = spec.paths
        about = "\n".join(filter(None, [own.get("summary"), own.get("description")]))
        self.description = about[:MAX_DESCRIPTION] or f"{self.method} {path}"
        self.parameters: dict[str, Parameter] = {}
        self.schema: Json = {"properties": {}, "required": []}
        self.media, self.needs_body = "", False
        self.reserved = _credentials(spec, settings)
        self._add_parameters(spec, [*item.get("parameters", ()), *own.get("parameters", ())])
        if "requestBody" in own and not self.safe:
            self._add_body(spec, spec.resolve(own["requestBody"]))
        self.schema = spec.standalone(self.schema)
        for name in defaults(self.schema) if method == "patch" else ():
            if self.parameters[name].place in ("field", "body"):  # sent, it would overwrite what was to be left alone
                self.schema["properties"][name]["default"] = None
        self.defaults = defaults(self.schema)

    @cached_property
    def rivals(self) -> list[re.Pattern[str]]:
        """The spec's paths that spell out something which this one leaves to a value. A server tries them first."""
        own = _fixed(self.path)
        return [
            re.compile("[^/]+".join(map(re.escape, PLACEHOLDER.split(unquote(path).rstrip("/"))[::2])), re.IGNORECASE)
            for path in (self._paths if "{" in self.path else ())
            if len(other := _fixed(path)) == len(own)
            and all(a == b or "{" in a + b for a, b in zip(own, other, strict=True))
            and any(
                "{" in a and len(b.replace("{", "")) > len(a.replace("{", "")) for a, b in zip(own, other, strict=True)
            )
        ]

    def _add(self, parameter: Parameter, schema: Json, required: bool) -> None:
        name = re.sub(r"[^\w.-]+", "_", parameter.name).strip("_") or parameter.place  # providers refuse `ids[]`
        while name in self.parameters:
            name += f"_{parameter.place}"
        self.parameters[name], self.schema["properties"][name] = parameter, schema
        if required:
            self.schema["required"].append(name)

    def _add_parameters(self, spec: Spec, nodes: list[Json]) -> None:
        in_path = PLACEHOLDER.findall(self.path)
        found: Json = {("path", name): {"schema": {"type": "string"}} for name in in_path}
        found |= {(it["in"], it["name"]): it for it in map(spec.resolve, nodes)}
        for (place, name), it in found.items():
            spelling = spelled(name)
            ours = (place, spelling) in self.reserved or (place == "header" and _OUR_HEADERS.fullmatch(spelling))
            if ours or place not in ("path", "query", "header") or (place == "path" and name not in in_path):
                continue
            style, schema = it.get("style", "form" if place == "query" else "simple"), it.get("schema", {})
            if style in ("matrix", "label"):
                raise ValueError(f"The style '{style}' is not supported.")
            if "content" in it:
                style, schema = "json", next(iter(it["content"].values())).get("schema", {})
            if "description" in it:
                schema = schema | {"description": it["description"]}
            parameter = Parameter(place, name, style, it.get("explode", style == "form"))
            self._add(parameter, schema, place == "path" or it.get("required", False))

    def _add_body(self, spec: Spec, body: Json) -> None:
        content = {
            kind.partition(";")[0].replace("*/*", "application/json"): it for kind, it in body["content"].items()
        }
        self.media = next(filter(_JSON.fullmatch, content), FORM)
        if self.media not in content:
            raise ValueError(f"Its body is {', '.join(content)}, and only JSON and forms are sent.")
        schema, self.needs_body = content[self.media].get("schema", {}), body.get("required", False)
        if (fields := _fields(spec, schema)) is None or not fields[0]:
            self._add(Parameter("body", "body"), schema, self.needs_body)
            return
        for name, it in fields[0].items():
            how = content[self.media].get("encoding", {}).get(name, {})
            parameter = Parameter("field", name, how.get("style", "form"), how.get("explode", True))
            self._add(parameter, it, self.needs_body and name in fields[1])


def _fixed(path: str) -> list[str]:
    """Its segments, with `{` for each placeholder."""
    return PLACEHOLDER.sub("{", path).lower().rstrip("/").split("/")


def _fields(spec: Spec, schema: Json) -> tuple[Json, list[str]] | None:
    """The properties of a plain object, and which are required. As arguments, `once` and `to` can name them."""
    schema = spec.resolve(schema)
    if not isinstance(schema, dict) or schema.get("additionalProperties") not in (None, False):
        return None
    if schema.keys() & {"oneOf", "anyOf", "not", "if", "patternProperties"}:
        return None
    schema = spec.writable(schema)
    properties, required = dict(schema.get("properties", {})), list(schema.get("required", ()))
    for part in schema.get("allOf", ()):
        if (inner := _fields(spec, part)) is None:
            return None
        properties |= {
            name: {"allOf": [properties[name], it]} if name in properties else it for name, it in inner[0].items()
        }
        required += inner[1]
    return properties, required


def _credentials(spec: Spec, settings: Settings) -> set[tuple[str, str]]:
    """The places and names that are not the model's to set."""
    schemes = map(spec.resolve, spec.root.get("components", {}).get("securitySchemes", {}).values())
    pairs = [(it["in"], it["name"]) for it in schemes if it.get("type") == "apiKey"]
    pairs += [("header", name) for name in settings.headers] + [("query", it) for it in (*settings.query, "_method")]
    return {(place, spelled(name)) for place, name in pairs}
