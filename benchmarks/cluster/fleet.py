"""A PostgreSQL that flushes as in production, and the processes of Uzda on it."""

import asyncio
import os
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE.parents[1] / "tests"), str(HERE.parent / "speed")]


@contextmanager
def postgres():
    import postgres_server

    if not postgres_server.PROGRAMS:
        sys.exit("PostgreSQL's server programs (initdb, pg_ctl) must be on the PATH.")
    with postgres_server.started("-c max_connections=200") as server:
        yield server


def cpu(pid):
    """Seconds, with those of its children, living or not."""
    total = 0
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = stat.read_text().rpartition(")")[2].split()
            if pid in (int(stat.parent.name), int(fields[1])):
                total += sum(map(int, fields[11:15]))
    return total / os.sysconf("SC_CLK_TCK")


class Fleet:
    def __init__(self, folder, url, **env):
        self.folder, self.url, self.processes = folder, url, []
        self.env = os.environ | {"UZDA_STORE": url, "OPENAI_API_KEY": "none", "XDG_DATA_HOME": str(folder), **env}

    def start(self, *words):
        with open(self.folder / "log", "a") as log:
            command = [sys.executable, "-m", "uzda", *words]
            self.processes.append(subprocess.Popen(command, cwd=self.folder, env=self.env, stderr=log))
        return self.processes[-1]

    async def serve(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.start("serve", ".", "--no-work", "--port", str(port), "--rate", "1000000", "--most", "20000")
        while "Serving" not in (self.folder / "log").read_text():
            await asyncio.sleep(0.1)
        return f"http://127.0.0.1:{port}"

    async def bearer(self, user, *roles):
        from uzda.journal.store import open_store
        from uzda.server import tokens

        self._store = open_store(self.url)
        return {"Authorization": f"Bearer {await tokens.create(self._store, user, roles)}"}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            process.wait()
