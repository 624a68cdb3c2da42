"""Tools that run shell and Python under bubblewrap, and never without it."""

import shutil
from contextlib import ExitStack
from typing import Any

from uzda.toolkits import Site
from uzda.toolkits.sandbox.process import Outcome, supervise
from uzda.toolkits.sandbox.settings import Settings
from uzda.toolkits.sandbox.walls import SCRIPT, Walls
from uzda.toolkits.workspace.bounds import Bounds
from uzda.toolkits.workspace.tree import refusing
from uzda.tools.tool import Tool, tool
from uzda.types import Effect


def tools(settings: Settings, site: Site) -> list[Tool[Any, Any]]:
    bounds = Bounds(settings, site)
    if not (bwrap := shutil.which("bwrap")):
        raise site.error("The sandbox needs Linux and bubblewrap, and there is no `bwrap`. Install `bubblewrap`.")

    def run(program: str, script: str) -> Outcome:
        with ExitStack() as closing:
            with refusing():
                walls = Walls(settings, bounds, script, closing)
            return supervise(bwrap, walls, program, settings)

    # A command can delete files for good, which is more than a `write` may do.
    effect: Effect = "read" if settings.read_only else "critical"
    sandboxed = tool(effect=effect, timeout=settings.seconds + 30)

    def run_shell(command: str) -> Outcome:
        """Run a bash command in the workspace. There is no network, and only its files outlast the call."""
        return run(f"bash {SCRIPT}", command)

    def run_python(code: str) -> Outcome:
        """Run Python in the workspace; print what you need. There is no network, and only files outlast the call."""
        return run(f"python3 -uB - <{SCRIPT}", code)

    return [sandboxed(run_shell), sandboxed(run_python)]
