import os

import pytest
from bot_api import TOKEN, BotApi
from hypothesis import HealthCheck, settings
from support import ModelServer, Shop

from uzda.models import traffic

PROVIDERS = "OPENAI ANTHROPIC GIGACHAT OLLAMA YC_ YANDEX GOOGLE GEMINI DEEPSEEK OPENROUTER VLLM AZURE".split()  # noqa: SIM905

settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    """Every test has its own store, and no way to a real provider."""
    monkeypatch.setenv("UZDA_STORE", str(tmp_path / "store"))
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
