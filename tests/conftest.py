import pytest
from hypothesis import HealthCheck, settings
from support import ModelServer, Shop

settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    """Every test has its own store, and no way to a real provider."""
    monkeypatch.setenv("UZDA_STORE", str(tmp_path / "store"))
    for name in ("UZDA_MODEL", "OPENAI_API_KEY", "OPENAI_BASE_URL", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "store"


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
