"""What the API takes and gives, for validation and for `/openapi.json`."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any, Literal

from fastapi import HTTPException, Response
from fastapi import Request as HttpRequest
from fastapi.routing import APIRoute
from pydantic import AfterValidator, Base64Bytes, BaseModel, ConfigDict, Field

from uzda.data import BAD_JSON, clean, decode, plain
from uzda.types import Json, RequestKind, Status


def _storable(value: dict[str, Any]) -> dict[str, Any]:
    level: list[Any] = [value]
    for _ in range(32):
        inner = (it.values() if isinstance(it, dict) else it for it in level if isinstance(it, dict | list))
        level = [one for it in inner for one in it]
    if level or not isinstance(stored := plain(value), dict):
        raise ValueError("It must be UTF-8, and nested 32 deep at most")
    return stored


Data = Annotated[dict[str, Any], AfterValidator(_storable)]


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class File(_Body):
    name: str = Field(min_length=1, max_length=255)
    data: Base64Bytes


class Message(_Body):
    text: str = ""
    inputs: Data | None = None
    files: list[File] = Field([], max_length=100)
    untrusted: bool = Field(False, description="True for text that the caller did not write, such as an e-mail.")


class Start(Message):
    team: str | None = None


class Decision(_Body):
    verdict: Literal["approved", "rejected", "answered"]
    text: str = Field("", max_length=1_000_000, description="The answer, or the reason for a no.")
    args: Data | None = Field(None, description="With an approval: the arguments to change.")


class Rating(_Body):
    score: int = Field(ge=1, le=5, strict=True)


class Request(BaseModel):
    id: str
    run: str
    kind: RequestKind
    by: str | None
    tool: str | None
    args: dict[str, Any] | None
    why: str
    preview: str | None
    expires: str | None


class Run(BaseModel):
    """An operator also gets `decisions` and `usage`, and the requests for operators."""

    run: str
    agent: str
    user: str | None
    status: Status
    at: float = Field(description="When it began, as a Unix time.")
    text: str = Field(description="The start of its first message.")
    output: Any
    error: str | None
    requests: list[Request]


class Runs(BaseModel):
    runs: list[Run]
    next: str | None = Field(description="Give it as `after` for the next page.")


class Inbox(BaseModel):
    requests: list[Request]
    next: str | None = Field(description="Give it as `after` for the next page, even if this one is empty.")


class Problem(BaseModel):
    detail: str


class _ExactRequest(HttpRequest):
    async def json(self) -> Json:
        try:
            return decode(await self.body())
        except BAD_JSON as error:
            raise HTTPException(422, f"The body is not JSON, or is out of range: {clean(str(error))}.") from None


class ExactRoute(APIRoute):
    """FastAPI reads a body's fractions as floats, which would round an edited amount."""

    def get_route_handler(self) -> Callable[[HttpRequest], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def exactly(request: HttpRequest) -> Response:
            return await handle(_ExactRequest(request.scope, request.receive))

        return exactly
