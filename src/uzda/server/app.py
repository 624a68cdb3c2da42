"""Puts the server together, and runs it until it is told to stop."""

import asyncio
import socket
from collections.abc import Collection
from contextlib import nullcontext
from importlib.metadata import version
from typing import Any

import prometheus_client as prometheus
import uvicorn
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from uzda.server import console
from uzda.server.channels import firing
from uzda.server.door import Door
from uzda.server.floor import Floor, busy
from uzda.server.oidc import Provider
from uzda.server.protocols import a2a, mounts
from uzda.server.routes import router
from uzda.server.shift import shift
from uzda.server.views import refusal
from uzda.types import UsageError, UzdaError


def application(floor: Floor, provider: Provider | None, names: Collection[str]) -> Door:
    app = FastAPI(title="Uzda", version=version("uzda"), docs_url=None, redoc_url=None, redirect_slashes=False)
    app.include_router(router)
    app.include_router(a2a.router)
    app.include_router(firing.router)
    app.include_router(console.router)
    app.include_router(mounts.router)
    _add_checks(app, floor)
    for kind in (UzdaError, RequestValidationError):
        app.add_exception_handler(kind, _problem)
    return Door(app, floor, provider, [it.lower() for it in names])


async def _problem(request: Request, error: Exception) -> Response:
    status, text = refusal(error, 422)
    return JSONResponse({"detail": text}, status, {"Retry-After": "1"} if status != 422 else None)


def _add_checks(app: FastAPI, floor: Floor) -> None:
    registry = prometheus.CollectorRegistry()
    prometheus.ProcessCollector(registry=registry)
    prometheus.Gauge("uzda_runs_at_work", "Runs at work.", registry=registry).set_function(lambda: len(floor.jobs))
    stops = prometheus.Counter("uzda_stops", "How runs came to a stop.", ["agent", "status"], registry=registry)
    floor.on_end = lambda result: stops.labels(result.agent, result.status).inc()

    @app.get("/healthz")
    async def alive() -> str:
        return "ok"

    @app.get("/readyz")
    async def ready() -> str:
        if floor.closes:
            raise busy("The server is shutting down.", 5, 503)
        await floor.store.runs(limit=1)
        return "ok"

    @app.get("/metrics", include_in_schema=False)
    async def figures(request: Request) -> Response:
        if not {"operator", "monitor"} & {*request.scope["caller"].roles}:
            raise HTTPException(403, "This needs the role `monitor` or `operator`.")
        return Response(prometheus.generate_latest(registry), media_type=prometheus.CONTENT_TYPE_LATEST)


class _Server(uvicorn.Server):
    def capture_signals(self) -> Any:
        return nullcontext()


def listen(host: str, port: int) -> socket.socket:
    try:
        on = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=4096)
    except OSError as error:
        raise UsageError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    on.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply's body waits 40 ms for an acknowledgement
    return on


async def serve(floor: Floor, door: Door, on: socket.socket) -> None:
    """A signal ends new work at once. Those who wait or watch are served until their runs are over."""
    # Clients and proxies keep a connection for up to a minute. If we closed it first, a request on its way would fail.
    times: dict[str, Any] = {"timeout_keep_alive": 75, "timeout_graceful_shutdown": 2}
    server = _Server(uvicorn.Config(door, lifespan="off", ws="none", log_level="warning", **times))
    serving = asyncio.create_task(server.serve([on]))
    try:
        await shift(floor)
    finally:
        server.should_exit = True
        await serving
