"""The web console: its files, and the few routes that it needs beside the API."""

from fastapi import APIRouter

from uzda.server.console import files, routes

router = APIRouter(include_in_schema=False)
router.include_router(files.router)
router.include_router(routes.router, prefix="/console")
