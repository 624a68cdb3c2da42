import os
from contextlib import ExitStack

import pytest
from models.providers import KEY, PLACES, PROTOCOLS, Provider

from uzda import Agent, tool
from uzda.models import traffic


@pytest.fixture
def serve(monkeypatch):
    """Starts the mock of a provider and points its variables there. Pauses between tries are short."""
    for name in [name for name in os.environ if name.upper().endswith("_PROXY")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(traffic, "FIRST_PAUSE", 0.001)
    servers = []

    def start(name, tls=None):
        servers.append(server := stack.enter_context(Provider(name, tls)))
        url, key, _, _ = PLACES[name]
        for variable, value in {url: server.url, key: KEY, "YC_FOLDER_ID": "b1g"}.items():
            monkeypatch.setenv(variable, value)
        return server

    with ExitStack() as stack:
        yield start
    for server in servers:
        if server.faults:
            raise server.faults[0]


@pytest.fixture(params=PLACES)
def provider(request, serve):
    return serve(request.param)


@pytest.fixture(params=PROTOCOLS)
def protocol(request, serve):
    """For what all providers of one protocol do alike."""
    return serve(request.param)


@pytest.fixture
def ran():
    return []


@pytest.fixture
def hire(ran):
    """Makes an agent with one tool, on a chain of models: each a mock, or settings."""

    @tool(effect="read")
    def stock(sku: int = 0):
        """Count an item."""
        ran.append(sku)
        return {"город": "Тверь", "note": "東京"}

    def make(*chain, **fields):
        models = [{"name": f"{it.name}:test"} if isinstance(it, Provider) else it for it in chain]
        return Agent(**{"name": "clerk", "role": "Clerk.", "goal": "Help.", "tools": [stock], "model": models} | fields)

    return make
