import signal
import subprocess

import pytest
from server.conftest import Server
from support import UZDA, eventually


class Fleet:
    """Servers that do no work, and workers, on one database."""

    def __init__(self, folder):
        self.folder, self.servers, self.workers = folder, [], []

    def server(self, *options, **fields):
        self.servers.append(made := Server(self.folder))
        return made.start("--no-work", *options, **fields)

    def worker(self, *options, folder=None):
        with (log := self.folder / f"worker-{len(self.workers)}").open("w") as file:
            self.workers.append(
                made := subprocess.Popen([*UZDA, "worker", folder or self.folder, *options], stderr=file)
            )
        made.log = log.read_text
        eventually(lambda: "Working" in made.log())
        return made


@pytest.fixture
def fleet(tmp_path, backend):
    yield (made := Fleet(tmp_path / "shop"))
    for server in made.servers:
        for client in server.clients:
            client.close()
    for process in (*made.workers, *(it.process for it in made.servers)):
        process.send_signal(signal.SIGKILL)
        process.wait()
    for it in (*made.workers, *made.servers):
        assert "Traceback" not in it.log(), it.log()
