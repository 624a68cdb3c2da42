"""A PostgreSQL of our own, in a temporary folder and on a Unix socket only."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

_FOUND = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
PROGRAMS = _FOUND and Path(_FOUND).resolve().parent


class Postgres:
    """Called with a login, it gives a URL. `boss` is the superuser; other roles need their passwords."""

    def __init__(self, folder, options):
        self.folder, self.options, self._made = folder, options, 0
        self._user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
        if self._user:
            shutil.chown(folder, self._user)
        self._run("initdb", "--username=boss", "--auth=trust", "--no-sync", "--no-locale", "--encoding=UTF8")
        Path(folder, "data/pg_hba.conf").write_text("local all boss trust\nlocal all all scram-sha-256\n")

    def __call__(self, login="boss", database="postgres"):
        return f"postgresql://{login}@/{database}?host={self.folder}&port=5432"

    def _run(self, program, *words):
        command = [PROGRAMS / program, "-D", f"{self.folder}/data", *words]
        subprocess.run(command, user=self._user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL, timeout=120)

    def start(self):
        self._run(
            "pg_ctl", "start", "-l", "log", "-o", f"{self.options} -k {self.folder} -p 5432 -c listen_addresses=''"
        )

    def crash(self):
        self._run("pg_ctl", "stop", "-m", "immediate")

    def sql(self, query, url=None):
        import psycopg

        with psycopg.connect(url or self(), autocommit=True, options="-c search_path=uzda,public") as db:
            return found.fetchall() if (found := db.execute(query)).description else None

    def database(self, like="template1"):
        self._made += 1
        self.sql(f"CREATE DATABASE d{self._made} TEMPLATE {like}")
        return self(database=f"d{self._made}")


@contextmanager
def started(options="-F"):
    with tempfile.TemporaryDirectory(prefix="pg") as folder:
        (server := Postgres(folder, options)).start()
        try:
            yield server
        finally:
            server.crash()
