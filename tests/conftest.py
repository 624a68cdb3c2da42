import gc
import inspect
import os
import re
import signal
import subprocess
from importlib.util import find_spec
from pathlib import Path

import postgres_server
import pytest
from bot_api import TOKEN, BotApi
from hypothesis import HealthCheck, settings
from support import UZDA, ModelServer, Shop

from uzda.models import traffic

PROVIDERS = "OPENAI ANTHROPIC GIGACHAT OLLAMA YC_ YANDEX GOOGLE GEMINI DEEPSEEK OPENROUTER VLLM AZURE".split()  # noqa: SIM905
CONFORMANCE = (
    "journal/",
    "run/",
    "memory/",
    "knowledge/test_indexing",
    "knowledge/test_search",
    "privacy/",
    "metrics/test_stats",
    "triggers/",
    "server/test_api",
    "server/channels/",
)
"""These run over both stores."""

signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` has it ignored, by our children too
settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption(
        "--everywhere", action="store_true", help="Run all tests, and not only CONFORMANCE, on PostgreSQL too."
    )


def pytest_generate_tests(metafunc):
    """A test that names the `store` fixture looks into SQLite's folder."""
    name = metafunc.definition.path.relative_to(Path(__file__).parent).as_posix()
    if name.startswith("workers/"):
        metafunc.parametrize("backend", ["postgresql"], indirect=True)
    elif name.startswith(CONFORMANCE) or metafunc.config.option.everywhere:
        alone = "store" in inspect.signature(metafunc.function).parameters or metafunc.definition.get_closest_marker(
            "sqlite"
        )
        metafunc.parametrize("backend", ["sqlite"] if alone else ["sqlite", "postgresql"], indirect=True)


@pytest.fixture(scope="session")
def cluster():
    """A PostgreSQL with pgvector, whose database `ready` has an empty store."""
    if not (postgres_server.PROGRAMS and find_spec("psycopg") and find_spec("procrastinate")):
        pytest.skip("needs PostgreSQL's server programs (initdb, pg_ctl), and the postgres extra")
    with postgres_server.started("-F -c full_page_writes=off") as server:
        if not server.sql("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"):
            pytest.skip("needs a PostgreSQL with pgvector")
        server.sql("CREATE DATABASE ready")
        subprocess.run(
            [*UZDA, "runs"], env=os.environ | {"UZDA_STORE": server(database="ready")}, check=True, capture_output=True
        )
        yield server


@pytest.fixture
def backend(request):
    """The address of the test's own database, if it has one."""
    if getattr(request, "param", "sqlite") == "sqlite":
        yield None
        return
    cluster = request.getfixturevalue("cluster")
    yield (url := cluster.database("ready"))
    gc.collect()
    cluster.sql(f"DROP DATABASE {re.search('@/([^?]+)', url)[1]} WITH (FORCE)")


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch, backend):
    """Every test has its own store, and no way to a real provider."""
    monkeypatch.setenv("UZDA_STORE", backend or str(tmp_path / "store"))
    if backend:
        monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    for name in list(os.environ):
        if name.startswith((*PROVIDERS, "UZDA_MODEL", "NO_COLOR")):
            monkeypatch.delenv(name)
    monkeypatch.setattr(traffic, "_shared", {})  # a later mock may get the port of one that failed
    return tmp_path / "store"


@pytest.fixture
def bot(monkeypatch):
    monkeypatch.setenv("TELEGRAM_BOT_TOKEN", TOKEN)
    with BotApi() as made:
        yield made


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
def server(monkeypatch):
    with ModelServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "sk-test-key")
        monkeypatch.setenv("UZDA_MODEL", "openai:test")
        yield server
