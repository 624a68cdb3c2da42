import pytest
from support import agent


@pytest.fixture
def docs(tmp_path, monkeypatch):
    """Writes documents under ./docs."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "docs").mkdir()

    def put(name, content):
        (path := tmp_path / "docs" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return put


@pytest.fixture
def librarian(docs):
    """An agent on keywords alone, unless told otherwise."""
    return lambda *script, fields={}, **settings: agent(
        *script, knowledge={"paths": ["docs"], "embedder": "none"} | settings, **fields
    )
