"""A PostgreSQL of our own, in a temporary folder and on a Unix socket only."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

_FOUND = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
PROGRAMS = _FOUND and Path(_FOUND).resolve().parent


@contextmanager
def started():
    """Yields a function from a login to its URL. `boss` is the superuser; other roles need their passwords."""
    user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory(prefix="pg") as folder:

        def run(program, *words):
            command = [PROGRAMS / program, "-D", f"{folder}/data", *words]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL, timeout=60)

        if user:
            shutil.chown(folder, user)
        run("initdb", "--username=boss", "--auth=trust", "--no-sync", "--no-locale", "--encoding=UTF8")
        Path(folder, "data/pg_hba.conf").write_text("local all boss trust\nlocal all all scram-sha-256\n")
        try:
            run("pg_ctl", "start", "-l", "log", "-o", f"-F -k {folder} -p 5432 -c listen_addresses=''")
            yield lambda login: f"postgresql://{login}@/postgres?host={folder}&port=5432"
        finally:
            run("pg_ctl", "stop", "-m", "immediate")
