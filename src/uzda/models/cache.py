"""Where downloaded models and looked-up prices are kept, and the thread that brings them."""

import os
import re
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
HUB_REPO = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("UZDA_CACHE") or user_cache_path("uzda")).expanduser()


def on_daemon(work: Callable[[], T]) -> Future[T]:
    """Not the loop's executor, which would make Ctrl-C wait for a download."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()  # so that one cancelled run does not cancel the work for the others

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
