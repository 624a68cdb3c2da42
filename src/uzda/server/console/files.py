"""Serves the console's files as they are. They hold no data, so they need no token."""

from hashlib import sha256
from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response

router = APIRouter()
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_FILES = {it.name: it for it in Path(__file__).with_name("static").iterdir() if it.suffix in _TYPES}
_HEADERS = {
    "cache-control": "no-cache",
    "referrer-policy": "no-referrer",
    "cross-origin-opener-policy": "same-origin",
    # A run's graph is shown as a `data:` image, in which nothing can run.
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'",
}


@router.get("/")
async def page(request: Request) -> Response:
    return await file(request, "index.html")


@router.get("/static/{name}")
async def file(request: Request, name: str) -> Response:
    if not (path := _FILES.get(name)):
        raise HTTPException(404, "There is no such file.")
    body = path.read_bytes()
    headers = _HEADERS | {"etag": f'"{sha256(body).hexdigest()[:20]}"'}
    if request.headers.get("if-none-match") == headers["etag"]:
        return Response(status_code=304, headers=headers)
    return Response(body, headers=headers, media_type=_TYPES[path.suffix])
